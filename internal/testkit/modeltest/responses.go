package modeltest

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/lineval/lineval/internal/testkit/wirecheck"
)

// responsesFormat is OpenAI's Responses. Its errors have Chat's shape.
type responsesFormat struct{ chatFormat }

func (responsesFormat) read(r *Request) {
	for _, tool := range objects(r.Body["tools"]) {
		if kind := str(tool, "type"); kind == "function" || kind == "custom" {
			r.Tools = append(r.Tools, str(tool, "name"))
		}
		r.blocks = append(r.blocks, block{"tools", tool})
	}
	items := inputOf(r)
	if instructions := str(r.Body, "instructions"); instructions != "" {
		items = append([]object{{"role": "system", "content": instructions}}, items...)
	}
	for _, item := range items {
		if role := str(item, "role"); role != "" {
			r.addMessage(role, item["content"])
		} else if item["output"] != nil {
			r.addResult(str(item, "call_id"), item["output"])
		}
		r.blocks = append(r.blocks, block{fields: item})
	}
}

func inputOf(r *Request) []object {
	if text, ok := r.Body["input"].(string); ok {
		return []object{{"role": "user", "content": text}}
	}
	return objects(r.Body["input"])
}

func (responsesFormat) check(s *Server, r *Request) error {
	if r.Body["previous_response_id"] != nil || r.Body["conversation"] != nil {
		return nil // the history would be on the server
	}
	items := inputOf(r)
	for i, item := range items {
		id, kind, encrypted := str(item, "id"), str(item, "type"), str(item, "encrypted_content")
		if r.Body["store"] == false && (kind == "item_reference" || kind == "reasoning" && encrypted == "") {
			return fmt.Errorf("input.%d: item with id '%s' not found. Items are not persisted when `store` is set to false", i, id)
		}
		if kind == "reasoning" && encrypted == partialEncryption {
			return fmt.Errorf("input.%d: the encrypted content for item %s could not be verified", i, id)
		}
	}
	input := marshal(items)
	return cmp.Or(wirecheck.Check(r.Format, input), s.links.Check(input))
}

// partialEncryption is a reasoning item's encrypted_content until the item is done.
const partialEncryption = "partial"

func (responsesFormat) overflow(int, int) apiError {
	return apiError{status: http.StatusBadRequest, code: "context_length_exceeded", inStream: true,
		message: "Your input exceeds the context window of this model. Please adjust your input and try again."}
}

func (responsesFormat) errorEvent(e apiError) event {
	return typed("response.failed", object{"sequence_number": 0, "response": object{
		"id": "resp_failed", "object": "response", "created_at": created, "status": "failed", "output": []object{},
		"error": object{"code": cmp.Or(e.code, "server_error"), "message": e.message},
	}})
}

func (responsesFormat) reply(s *Server, r *Request, response Response, usage Usage) (object, []event) {
	id := cmp.Or(response.ID, fmt.Sprint(r.Index))
	body := object{
		"id": "resp_" + id, "object": "response", "created_at": created, "model": r.Model, "status": "in_progress",
		"output": []object{}, "error": nil, "incomplete_details": nil, "parallel_tool_calls": true, "tool_choice": "auto", "tools": []object{},
	}
	w := responseWriter{output: []object{}}
	w.emit("created", object{"response": body})
	w.emit("in_progress", object{"response": body})
	if response.Reasoning != "" {
		w.reasoning("rs_"+id, response.Reasoning)
	}
	if response.Text != "" || len(response.Calls) == 0 {
		w.message("msg_"+id, response.Text)
	}
	for i, call := range response.Calls {
		w.call(fmt.Sprintf("fc_%s_%d", id, i), call)
	}
	_ = s.links.Learn(marshal(w.output)) // the output is never empty

	status := response.finishReason("completed", "completed", "incomplete")
	body["status"], body["output"], body["usage"] = status, w.output, object{
		"input_tokens": usage.Input, "output_tokens": usage.Output, "total_tokens": usage.Input + usage.Output,
		"input_tokens_details":  object{"cached_tokens": usage.CacheRead, "cache_write_tokens": usage.CacheWrite},
		"output_tokens_details": object{"reasoning_tokens": 0},
	}
	if response.Truncated {
		body["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	w.emit(status, object{"response": body})
	return body, w.events
}

// responseWriter builds a reply's output items and their events together.
type responseWriter struct {
	output []object
	events []event
}

func (w *responseWriter) emit(name string, fields object) {
	w.events = append(w.events, typed("response."+name, with(fields, object{"sequence_number": len(w.events)})))
}

// open announces an item, with unfinished in place of its content, and returns the fields
// by which its events refer to it.
func (w *responseWriter) open(item, unfinished object) object {
	w.emit("output_item.added", object{"output_index": len(w.output), "item": with(item, unfinished)})
	return object{"output_index": len(w.output), "item_id": item["id"]}
}

func (w *responseWriter) text(name string, ref object, field, text string) {
	for _, piece := range pieces(text) {
		w.emit(name+".delta", with(ref, object{"delta": piece}))
	}
	w.emit(name+".done", with(ref, object{field: text}))
}

func (w *responseWriter) close(item object) {
	w.emit("output_item.done", object{"output_index": len(w.output), "item": item})
	w.output = append(w.output, item)
}

func (w *responseWriter) reasoning(id, text string) {
	part := object{"type": "summary_text", "text": text}
	item := object{"type": "reasoning", "id": id, "summary": []object{part}, "encrypted_content": "encrypted-" + id}
	ref := with(w.open(item, object{"summary": []object{}, "encrypted_content": partialEncryption}), object{"summary_index": 0})
	w.emit("reasoning_summary_part.added", with(ref, object{"part": with(part, object{"text": ""})}))
	w.text("reasoning_summary_text", ref, "text", text)
	w.emit("reasoning_summary_part.done", with(ref, object{"part": part}))
	w.close(item)
}

func (w *responseWriter) message(id, text string) {
	part := object{"type": "output_text", "text": text, "annotations": []object{}}
	item := object{"type": "message", "id": id, "role": "assistant", "status": "completed", "content": []object{part}}
	ref := with(w.open(item, object{"status": "in_progress", "content": []object{}}), object{"content_index": 0})
	w.emit("content_part.added", with(ref, object{"part": with(part, object{"text": ""})}))
	w.text("output_text", with(ref, object{"logprobs": []object{}}), "text", text)
	w.emit("content_part.done", with(ref, object{"part": part}))
	w.close(item)
}

func (w *responseWriter) call(id string, call ToolCall) {
	item := object{"type": "function_call", "id": id, "call_id": call.ID, "name": call.Name, "arguments": call.Arguments, "status": "completed"}
	ref := w.open(item, object{"status": "in_progress", "arguments": ""})
	w.text("function_call_arguments", with(ref, object{"name": call.Name}), "arguments", call.Arguments)
	w.close(item)
}
