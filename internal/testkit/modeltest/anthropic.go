package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/lineval/lineval/internal/testkit/wirecheck"
)

// noSamplingSince is the API version that refuses temperature, top_p and top_k.
const noSamplingSince = "2026-10-21"

// anthropicFormat is Anthropic's Messages.
type anthropicFormat struct{}

func (anthropicFormat) read(r *Request) {
	for _, tool := range objects(r.Body["tools"]) {
		r.Tools = append(r.Tools, cmp.Or(str(tool, "name"), str(tool, "type")))
		r.blocks = append(r.blocks, block{"tools", tool})
	}
	for i, part := range partsOf(r.Body["system"]) {
		// Claude Code's first block changes with each request, and is no part of the prompt.
		if i > 0 || !strings.HasPrefix(str(part, "text"), "x-anthropic-billing-header") {
			r.blocks = append(r.blocks, block{"system", part})
		}
	}
	if r.Body["system"] != nil {
		r.addMessage("system", r.Body["system"])
	}
	for _, message := range objects(r.Body["messages"]) {
		role := str(message, "role")
		for _, part := range partsOf(message["content"]) {
			if part["type"] == "tool_result" {
				r.addResult(str(part, "tool_use_id"), part["content"])
			}
			r.blocks = append(r.blocks, block{role, part})
		}
		if role != "user" || textOf(message["content"]) != "" {
			r.addMessage(role, message["content"])
		}
	}
}

// breakpointsAt counts the cache markers of a block. One at the top level marks the last block.
func (r *Request) breakpointsAt(i int) (count int) {
	marked := append(objects(r.blocks[i].fields["content"]), r.blocks[i].fields)
	if i == len(r.blocks)-1 {
		marked = append(marked, r.Body)
	}
	for _, fields := range marked {
		if fields["cache_control"] != nil {
			count++
		}
	}
	return count
}

func (anthropicFormat) check(s *Server, r *Request) error {
	version := r.Header.Get("Anthropic-Version")
	switch {
	case version == "":
		return errors.New("anthropic-version: header is required")
	case r.Body["max_tokens"] == nil:
		return errors.New("max_tokens: field required")
	case version >= noSamplingSince && cmp.Or(r.Body["temperature"], r.Body["top_p"], r.Body["top_k"]) != nil:
		return errors.New("temperature, top_p, top_k: extra inputs are not permitted")
	case r.Body["seed"] != nil || r.Body["stream_options"] != nil:
		return errors.New("seed, stream_options: extra inputs are not permitted")
	}
	breakpoints := 0
	for i, b := range r.blocks {
		breakpoints += r.breakpointsAt(i)
		if b.role == "tools" && b.fields["type"] == nil && str(b.fields, "input_schema", "type") != "object" {
			return fmt.Errorf("tools.%d.input_schema.type: input should be 'object'", i)
		}
		if b.role == "system" && b.fields["type"] == "text" && r.Body["system"] != "" && strings.TrimSpace(str(b.fields, "text")) == "" {
			return errors.New("system: text content blocks must contain non-whitespace text")
		}
	}
	if breakpoints > wirecheck.MaxBreakpoints {
		return fmt.Errorf("a maximum of %d blocks with cache_control may be provided. Found %d", wirecheck.MaxBreakpoints, breakpoints)
	}
	if err := wirecheck.Check(r.Format, r.field("messages")); err != nil || s.rules.AnySignature {
		return err
	}
	_, err := readThinking(r.blocks)
	return err
}

func (anthropicFormat) overflow(tokens, window int) apiError {
	return apiError{status: http.StatusBadRequest, message: fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)}
}

var anthropicErrorTypes = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 403: "permission_error", 404: "not_found_error",
	413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
}

func (anthropicFormat) errorBody(e apiError) object {
	return object{"type": "error", "error": object{"type": cmp.Or(anthropicErrorTypes[e.status], "api_error"), "message": e.message}}
}

func (f anthropicFormat) errorEvent(e apiError) event { return typed("error", f.errorBody(e)) }

func (anthropicFormat) reply(_ *Server, r *Request, response Response, usage Usage) (object, []event) {
	counts := object{
		"input_tokens": usage.Input - usage.CacheRead - usage.CacheWrite, "output_tokens": usage.Output,
		"cache_read_input_tokens": usage.CacheRead, "cache_creation_input_tokens": usage.CacheWrite,
	}
	body := object{
		"id": fmt.Sprintf("msg_%d", r.Index), "type": "message", "role": "assistant", "model": r.Model,
		"content": []object{}, "stop_reason": nil, "stop_sequence": nil, "usage": with(counts, object{"output_tokens": min(usage.Output, 1)}),
	}
	events := []event{typed("message_start", object{"message": body}), typed("ping", nil)}
	content := []object{}
	add := func(whole, unfinished object, deltas []object) {
		index := len(content)
		content = append(content, whole)
		events = append(events, typed("content_block_start", object{"index": index, "content_block": with(whole, unfinished)}))
		for _, delta := range deltas {
			events = append(events, typed("content_block_delta", object{"index": index, "delta": delta}))
		}
		events = append(events, typed("content_block_stop", object{"index": index}))
	}
	if response.Reasoning != "" {
		history, _ := readThinking(r.blocks) // a server that doesn't check still signs
		signature := history.sign(response.Reasoning)
		add(object{"type": "thinking", "thinking": response.Reasoning, "signature": signature}, object{"thinking": "", "signature": ""},
			append(deltasOf("thinking_delta", "thinking", response.Reasoning), object{"type": "signature_delta", "signature": signature}))
	}
	if response.Text != "" {
		add(object{"type": "text", "text": response.Text}, object{"text": ""}, deltasOf("text_delta", "text", response.Text))
	}
	for _, call := range response.Calls {
		// Malformed arguments can only be streamed.
		var input any = object{}
		if json.Valid([]byte(call.Arguments)) {
			input = json.RawMessage(call.Arguments)
		}
		add(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": input}, object{"input": object{}},
			deltasOf("input_json_delta", "partial_json", call.Arguments))
	}
	ending := object{"stop_reason": response.finishReason("end_turn", "tool_use", "max_tokens"), "stop_sequence": nil}
	events = append(events, typed("message_delta", object{"delta": ending, "usage": object{"output_tokens": usage.Output}}), typed("message_stop", nil))
	return with(with(body, ending), object{"content": content, "usage": counts}), events
}

func deltasOf(kind, field, text string) (deltas []object) {
	for _, piece := range pieces(text) {
		deltas = append(deltas, object{"type": kind, field: piece})
	}
	return deltas
}
