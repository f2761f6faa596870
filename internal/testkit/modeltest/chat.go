package modeltest

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/lineval/lineval/internal/testkit/wirecheck"
)

// created is the time of every reply.
const created = 1_700_000_000

// chatFormat is OpenAI's Chat Completions.
type chatFormat struct{}

func (chatFormat) read(r *Request) {
	for _, tool := range objects(r.Body["tools"]) {
		r.Tools = append(r.Tools, str(tool, str(tool, "type"), "name"))
		r.blocks = append(r.blocks, block{"tools", tool})
	}
	for _, message := range objects(r.Body["messages"]) {
		if role := str(message, "role"); role == "tool" {
			r.addResult(str(message, "tool_call_id"), message["content"])
		} else {
			r.addMessage(role, message["content"])
		}
		r.blocks = append(r.blocks, block{fields: message})
	}
}

func (chatFormat) check(s *Server, r *Request) error {
	if r.Body["stream_options"] != nil && !r.Stream {
		return errors.New("the 'stream_options' parameter is only allowed when 'stream' is enabled")
	}
	for i, message := range objects(r.Body["messages"]) {
		for _, call := range objects(message["tool_calls"]) {
			id := str(call, "id")
			reasoning, first := s.reasoned[id]
			if first && s.rules.DeepSeek && message["reasoning_content"] != reasoning {
				return fmt.Errorf("messages.%d: the `reasoning_content` in the thinking mode must be passed back to the API", i)
			}
			if first && s.rules.Gemini && str(call, "extra_content", "google", "thought_signature") != "signed-"+id {
				return fmt.Errorf("messages.%d: function call is missing a thought_signature", i)
			}
		}
	}
	if s.rules.Mistral {
		return wirecheck.CheckMistral(r.field("messages"))
	}
	return wirecheck.Check(r.Format, r.field("messages"))
}

func (chatFormat) overflow(tokens, window int) apiError {
	return apiError{status: http.StatusBadRequest, code: "context_length_exceeded", message: fmt.Sprintf(
		"This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)}
}

func (chatFormat) errorBody(e apiError) object {
	fields := object{"message": e.message, "type": "invalid_request_error", "param": nil, "code": nil}
	if e.status >= http.StatusInternalServerError {
		fields["type"] = "server_error"
	}
	if e.code != "" {
		fields["code"] = e.code
	}
	return object{"error": fields}
}

func (f chatFormat) errorEvent(e apiError) event { return event{data: marshal(f.errorBody(e))} }

func (chatFormat) reply(s *Server, r *Request, response Response, usage Usage) (object, []event) {
	message, deltas := chatMessage(s, response)
	finish := response.finishReason("stop", "tool_calls", "length")
	head := object{"id": fmt.Sprintf("chatcmpl-%d", r.Index), "object": "chat.completion", "created": created, "model": r.Model}
	body := with(head, object{"choices": []object{{"index": 0, "message": message, "finish_reason": finish}}})

	var events []event
	head["object"] = "chat.completion.chunk"
	chunk := func(fields object) { events = append(events, event{data: marshal(with(head, fields))}) }
	for _, delta := range deltas {
		chunk(object{"choices": []object{{"index": 0, "delta": delta, "finish_reason": nil}}})
	}
	chunk(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}})
	if usage != (Usage{}) {
		body["usage"] = object{
			"prompt_tokens": usage.Input, "completion_tokens": usage.Output, "total_tokens": usage.Input + usage.Output,
			"prompt_tokens_details": object{"cached_tokens": usage.CacheRead, "cache_write_tokens": usage.CacheWrite},
		}
		if at(r.Body, "stream_options", "include_usage") == true {
			chunk(object{"choices": []object{}, "usage": body["usage"]})
		}
	}
	return body, append(events, event{data: []byte("[DONE]")})
}

func chatMessage(s *Server, response Response) (message object, deltas []object) {
	message = object{"role": "assistant", "content": ""}
	if response.Text == "" && len(response.Calls) > 0 {
		message["content"] = nil
	}
	if response.Reasoning != "" || s.rules.DeepSeek {
		message["reasoning_content"] = ""
	}
	deltas = []object{with(message, nil)}
	for _, field := range [][2]string{{"reasoning_content", response.Reasoning}, {"content", response.Text}} {
		for _, piece := range pieces(field[1]) {
			message[field[0]] = field[1]
			deltas = append(deltas, object{field[0]: piece})
		}
	}
	var calls []object
	for i, call := range response.Calls {
		whole := object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}}
		if i == 0 {
			s.reasoned[call.ID] = response.Reasoning
		}
		if i == 0 && s.rules.Gemini {
			whole["extra_content"] = object{"google": object{"thought_signature": "signed-" + call.ID}}
		}
		calls = append(calls, whole)
		message["tool_calls"] = calls
		deltas = append(deltas, object{"tool_calls": []object{with(whole, object{"index": i, "function": object{"name": call.Name, "arguments": ""}})}})
		for _, piece := range pieces(call.Arguments) {
			deltas = append(deltas, object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
	return message, deltas
}

func (r Response) finishReason(answered, called, truncated string) string {
	switch {
	case r.Truncated:
		return truncated
	case len(r.Calls) > 0:
		return called
	}
	return answered
}
