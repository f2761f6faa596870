package modeltest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func callOnce(Request) Response {
	return Response{Reasoning: "hm", Calls: []ToolCall{{Name: "read", Arguments: `{"path":"a"}`}}}
}

func post(t *testing.T, s *Server, path string, body object) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+path, bytes.NewReader(marshal(with(object{"model": "m", "max_tokens": 9}, body))))
	require.NoError(t, err)
	request.Header.Set("Anthropic-Version", "2023-06-01")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(data)
}

func decode(t *testing.T, reply string) (body object) {
	require.NoError(t, json.Unmarshal([]byte(reply), &body))
	require.Nil(t, body["error"])
	return body
}

func user(content any) object { return object{"role": "user", "content": content} }

func marked(text string) object {
	return user([]object{{"type": "text", "text": text, "cache_control": object{"type": "ephemeral"}}})
}

// step adds Anthropic's reply to a history, with the result of its call.
func step(t *testing.T, s *Server, history []object) []object {
	content := objects(decode(t, post(t, s, "/messages", object{"messages": history}))["content"])
	return append(slices.Clone(history), object{"role": "assistant", "content": content},
		user([]object{{"type": "tool_result", "tool_use_id": content[1]["id"], "content": "ok"}}))
}

func withoutThinking(history []object, steps ...int) []object {
	history = slices.Clone(history)
	for _, n := range steps {
		history[2*n-1] = with(history[2*n-1], object{"content": history[2*n-1]["content"].([]object)[1:]})
	}
	return history
}

func TestSignaturesCoverWhatCameBefore(t *testing.T) {
	s := NewStrict(t, Rules{}, callOnce)
	history := step(t, s, step(t, s, step(t, s, []object{user("go")})))
	edited := append([]object{user("stop")}, history[1:]...)
	afterEdit := step(t, s, withoutThinking(edited, 1, 2, 3))
	afterOmission := step(t, s, withoutThinking(history, 1))
	for name, c := range map[string]struct {
		body  object
		holds bool
	}{
		"unchanged":           {object{"messages": history}, true},
		"a cache marker":      {object{"messages": append([]object{marked("go")}, history[1:]...)}, true},
		"the oldest omitted":  {object{"messages": withoutThinking(history, 1)}, true},
		"the newest omitted":  {object{"messages": withoutThinking(history, 3)}, true},
		"made after an edit":  {object{"messages": afterEdit}, true},
		"one in the middle":   {object{"messages": withoutThinking(history, 2)}, false},
		"the oldest restored": {object{"messages": slices.Concat(history, afterOmission[len(history):])}, false},
		"an edit":             {object{"messages": edited}, false},
		"a system prompt":     {object{"messages": history, "system": "be brief"}, false},
		"a tool":              {object{"messages": history, "tools": []object{{"name": "f", "input_schema": object{"type": "object"}}}}, false},
	} {
		reply := post(t, s, "/messages", c.body)
		assert.Equal(t, c.holds, strings.Contains(reply, "stop_reason"), name)
		assert.Equal(t, !c.holds, strings.Contains(reply, "bound to a different conversation"), name)
	}
}

func TestBillsByPrefix(t *testing.T) {
	long := strings.Repeat(" word", 1999)
	s := NewStrict(t, Rules{}, func(Request) Response { return Response{Text: "ok"} })
	far := slices.Concat([]object{user(long)}, slices.Repeat([]object{user("a")}, lookBack), []object{marked("b")})
	for _, c := range []struct {
		path     string
		messages []object
		want     Usage
	}{
		{"/chat/completions", []object{user("short")}, Usage{2, 0, 0, 2}},
		{"/chat/completions", []object{user(long)}, Usage{2000, 0, 2000, 2}},
		{"/chat/completions", []object{user(long), user("a")}, Usage{2002, 2000, 2, 2}},
		{"/chat/completions", []object{user("a"), user(long)}, Usage{2002, 0, 2002, 2}},
		{"/messages", []object{user(long)}, Usage{2000, 0, 0, 2}},
		{"/messages", []object{marked(long), user("a")}, Usage{2002, 0, 2000, 2}},
		{"/messages", []object{user(long), marked("c")}, Usage{2002, 2000, 2, 2}},
		{"/messages", far, Usage{2042, 0, 2042, 2}},
	} {
		post(t, s, c.path, object{"messages": c.messages})
		assert.Equal(t, c.want, s.Billed()[len(s.Billed())-1])
	}
	assert.Equal(t, object{"input_tokens": 2.0, "cache_read_input_tokens": 2000.0, "cache_creation_input_tokens": 0.0, "output_tokens": 2.0},
		decode(t, post(t, s, "/messages", object{"messages": []object{marked(long), user("a")}}))["usage"])
}

func TestRefusals(t *testing.T) {
	s := NewStrict(t, Rules{Window: 50, DeepSeek: true}, callOnce)
	hi, long := []object{user("hi")}, []object{user(strings.Repeat(" word", 99))}
	items := objects(decode(t, post(t, s, "/responses", object{"input": "hi"}))["output"])
	output := object{"type": "function_call_output", "call_id": items[1]["call_id"], "output": "ok"}
	message := objects(decode(t, post(t, s, "/chat/completions", object{"messages": hi}))["choices"])[0]["message"].(object)
	result := object{"role": "tool", "tool_call_id": "call_1_0", "content": "ok"}
	for _, c := range []struct {
		path string
		body object
		says string
	}{
		{"/chat/completions", object{"messages": long}, `"code":"context_length_exceeded"`},
		{"/chat/completions", object{"messages": []object{hi[0], message}}, "must be followed by tool messages"},
		{"/chat/completions", object{"messages": []object{hi[0], with(message, object{"reasoning_content": nil}), result}}, "must be passed back"},
		{"/responses", object{"input": long, "stream": true}, "event: response.failed"},
		{"/responses", object{"input": []object{hi[0], items[1], output}}, "required 'reasoning' item"},
		{"/responses", object{"input": []object{hi[0], with(items[0], object{"encrypted_content": nil}), items[1], output}, "store": false}, "not persisted"},
		{"/messages", object{"messages": long}, `"type":"invalid_request_error"},"type":"error"`},
		{"/messages", object{"messages": slices.Repeat([]object{marked("a")}, 4), "system": marked("b")["content"]}, "Found 5"},
		{"/messages", object{"messages": hi, "max_tokens": nil}, "max_tokens"},
	} {
		assert.Contains(t, post(t, s, c.path, c.body), c.says)
	}
	assert.Len(t, s.Refusals(), 9)
	assert.Len(t, s.Requests(), 2)
}
