package wire_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model/wire"
)

func assemble(format chat.Format, events string) (string, error) {
	assembler := wire.NewAssembler(format)
	for data := range strings.Lines(events) {
		assembler.Add(strings.TrimSpace(data))
	}
	return assembler.Body()
}

func chunks(deltas ...string) string {
	return `{"choices":[{"index":0,"delta":` + strings.Join(deltas, "}]}\n"+`{"choices":[{"index":0,"delta":`) + "}]}\n[DONE]"
}

var streams = map[string]struct {
	format       chat.Format
	events, want string
}{
	"fields repeated in each delta, and a split surrogate pair": {chat.OpenAI,
		chunks(`{"role":"assistant","channel":"final","content":"a\ud83d","n":9007199254740993}`, `{"role":"assistant","channel":"final","content":"\ude00a","n":null}`, `{"content":null}`),
		`[{"role":"assistant","channel":"final","content":"a\ud83d\ude00a","n":9007199254740993}]`},
	"the same text twice": {chat.OpenAI, chunks(`{"content":"a"}`, `{"content":"a"}`), `[{"content":"aa","role":"assistant"}]`},
	"interleaved calls": {chat.OpenAI,
		chunks(`{"role":"assistant","tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"f","arguments":"["}},{"index":1,"id":"b","function":{"name":"g"}}]}`,
			`{"tool_calls":[{"index":0,"id":"","function":{"name":"f","arguments":"]"}}]}`),
		`[{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"[]"}},{"id":"b","function":{"name":"g","arguments":"{}"},"type":"function"}]}]`},
	"Gemini's calls, with no index": {chat.OpenAI,
		chunks(`{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"s"}}}]}`,
			`{"tool_calls":[{"id":"b","type":"function","function":{"name":"f","arguments":"{}"}}]}`),
		`[{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"s"}}},{"id":"b","type":"function","function":{"name":"f","arguments":"{}"}}]}]`},
	"OpenRouter's reasoning": {chat.OpenAI,
		chunks(`{"role":"assistant","reasoning_details":[{"type":"reasoning.text","text":"a","format":"x","index":0}]}`,
			`{"reasoning_details":[{"type":"reasoning.text","text":"b","format":"x","signature":"s","index":0},{"type":"reasoning.encrypted","data":"d","index":0}],"tool_calls":[]}`),
		`[{"role":"assistant","reasoning_details":[{"type":"reasoning.text","text":"ab","format":"x","index":0,"signature":"s"},{"type":"reasoning.encrypted","data":"d","index":0}]}]`},
	"Mistral's reasoning": {chat.OpenAI,
		chunks(`{"role":"assistant","content":""}`, `{"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]}]}`,
			`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"b"}]}]}`, `{"content":"c"}`, `{"content":"d"}`, `{"content":""}`),
		`[{"role":"assistant","content":[{"type":"thinking","thinking":[{"type":"text","text":"ab"}]},{"type":"text","text":"cd"}]}]`},
	"a second choice": {chat.OpenAI, `{"choices":[{"index":1,"delta":{"content":"b"}}]}` + "\n" + chunks(`{"role":"assistant","content":"a"}`),
		`[{"role":"assistant","content":"a"}]`},

	"finished items, and reasoning that nothing follows": {chat.Responses, `
		{"type":"response.output_item.done","output_index":1,"item":{"type":"message","role":"assistant","phase":"commentary","content":[]}}
		{"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","encrypted_content":"whole"}}
		{"type":"response.output_item.done","output_index":2,"item":{"type":"reasoning"}}
		{"type":"response.incomplete","response":{"error":null,"output":[{"type":"reasoning","encrypted_content":"part"}]}}`,
		`[{"type":"reasoning","encrypted_content":"whole"},{"type":"message","role":"assistant","phase":"commentary","content":[]}]`},

	"citations, unknown and blank blocks, and a call that was cut short": {chat.Anthropic, `
		{"type":"message_start","message":{"role":"assistant","content":[]}}
		{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"d"}}
		{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}
		{"type":"content_block_delta","index":1,"delta":{"type":"citations_delta","citation":{"type":"c","n":1}}}
		{"type":"content_block_delta","index":1,"delta":{"type":"citations_delta","citation":{"type":"c","n":2}}}
		{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"a"}}
		{"type":"content_block_start","index":2,"content_block":{"type":"text","text":"\n"}}
		{"type":"content_block_start","index":3,"content_block":{"type":"new_result","content":[{"type":"x","n":1},{"type":"x","n":2}]}}
		{"type":"content_block_start","index":4,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}
		{"type":"content_block_delta","index":4,"delta":{"type":"input_json_delta","partial_json":"{\"a"}}
		{"type":"message_stop"}`,
		`[{"role":"assistant","content":[{"type":"redacted_thinking","data":"d"},{"type":"text","text":"a","citations":[{"type":"c","n":1},{"type":"c","n":2}]},` +
			`{"type":"new_result","content":[{"type":"x","n":1},{"type":"x","n":2}]},{"type":"tool_use","id":"a","name":"f","input":{"INVALID_JSON":"{\"a"}}]}]`},
}

func TestAStreamBecomesTheMessagesToSendBack(t *testing.T) {
	for name, c := range streams {
		body, err := assemble(c.format, c.events)
		require.NoError(t, err, name)
		reply, err := wire.Read(c.format, body)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, string(c.format.Write(reply.Messages)), name)

		_, err = assemble(c.format, c.events[:strings.LastIndexByte(c.events, '\n')])
		assert.ErrorIs(t, err, wire.ErrUnfinished, name)
	}
}

func TestCallsWithoutIDsGetDistinctOnes(t *testing.T) {
	const call = `{"index":0,"id":"","function":{"name":"f","arguments":{"a":1}}}`
	body, err := assemble(chat.OpenAI, chunks(`{"tool_calls":[`+call+`]}`, `{"tool_calls":[`+strings.Replace(call, "0", "1", 1)+`]}`))
	require.NoError(t, err)
	reply, err := wire.Read(chat.OpenAI, body)
	require.NoError(t, err)
	calls := chat.PartsOf(chat.ToolCall, reply.Messages...)
	require.Len(t, calls, 2)
	assert.Len(t, calls[0].ID, 9)
	assert.NotEqual(t, calls[0].ID, calls[1].ID)
	assert.Contains(t, reply.Messages[0].Raw, `"arguments":"{\"a\":1}"`)
}

func TestErrorEvents(t *testing.T) {
	for event, format := range map[string]chat.Format{
		`{"error":{"message":"no"}}`:                                       chat.OpenAI,
		`{"object":"error","message":"no"}`:                                chat.OpenAI,
		`{"type":"error","code":"x","message":"no"}`:                       chat.Responses,
		`{"type":"response.failed","response":{"error":{"message":"no"}}}`: chat.Responses,
		`{"type":"error","error":{"type":"api_error","message":"no"}}`:     chat.Anthropic,
	} {
		body, err := assemble(format, event)
		require.NoError(t, err)
		assert.Equal(t, "no", wire.ReadError(wire.ErrorIn(body)).Message, event)
	}
	assert.Empty(t, wire.ErrorIn(`{"error":null,"choices":[{"message":{"content":"{\"error\":1}"}}]}`))
}

func TestEndlessNestingIsAnError(t *testing.T) {
	nested := strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)
	_, err := wire.Read(chat.OpenAI, `{"choices":[{"message":{"content":"a","b":`+nested+`}}]}`)
	assert.Error(t, err)
	body, err := assemble(chat.OpenAI, chunks(`{"b":`+nested+`}`))
	require.NoError(t, err)
	assert.NotEmpty(t, wire.ErrorIn(body))
}

func FuzzAssembler(f *testing.F) {
	for _, c := range streams {
		f.Add(c.events)
	}
	f.Fuzz(func(t *testing.T, events string) {
		for _, format := range chat.Formats {
			body, err := assemble(format, events)
			if err != nil {
				continue
			}
			require.True(t, json.Valid([]byte(body)), body)
			if reply, err := wire.Read(format, body); err == nil {
				require.True(t, json.Valid(format.Write(reply.Messages)), body)
			}
		}
	})
}

// Whatever a provider answers, a reply that is taken can be sent back to it.
func FuzzReply(f *testing.F) {
	for _, c := range streams {
		body, _ := assemble(c.format, c.events)
		f.Add(body)
	}
	f.Add(`{"error": {"message": "prompt is too long", "code": 400}, "usage": {"input_tokens": 5, "prompt_tokens": -1}}`)
	f.Fuzz(func(t *testing.T, body string) {
		wire.ReadError(body)
		for _, format := range chat.Formats {
			usage := wire.Usage(format, body)
			require.GreaterOrEqual(t, min(usage.GetInputTokens(), usage.GetCachedInputTokens(), usage.GetOutputTokens()), int64(0))
			if reply, err := wire.Read(format, body); err == nil {
				_, err := format.Read(format.Write(reply.Messages))
				require.NoError(t, err)
			}
		}
	})
}
