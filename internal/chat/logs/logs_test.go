package logs_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/chat/logs"
	"github.com/lineval/lineval/internal/testkit/wirecheck"
)

func history(format chat.Format) []string {
	call := chat.Message{Role: chat.Assistant, Parts: []chat.Part{{Kind: chat.ToolCall, ID: "c1", Name: "ls", Text: `{}`}}}
	var raws []string
	for _, m := range format.Convert([]chat.Message{chat.NewText(chat.User, "List."), call, chat.NewResult("c1", "a.go", false)}) {
		raws = append(raws, m.Raw)
	}
	return raws
}

func TestEveryShapeOfFileGivesTheSameConversation(t *testing.T) {
	for _, format := range chat.Formats {
		raws := history(format)
		list := "[" + strings.Join(raws, ",") + "]"
		for name, text := range map[string]string{
			"an array":       "[\n " + strings.Join(raws, ",\n ") + "\n]",
			"a line each":    "\uFEFF" + strings.Join(raws, "\r\n\r\n"),
			"a request":      `{"model": "m", "system": null, "messages": ` + list + `}`,
			"its input":      `[{"input": ` + list + `}]`,
			"a list of them": "[" + list + "]",
			"each request":   `{"messages": [` + raws[0] + "]}\n" + `{"messages": ` + list + "}\n",
		} {
			read, err := logs.Read([]byte(text))
			require.NoError(t, err, name)
			require.Len(t, read, 1, name)
			assert.Equal(t, format, read[0].Format, name)
			assert.JSONEq(t, list, string(format.Write(read[0].Messages)), name)
			assert.Empty(t, read[0].System, name)
		}
	}
}

func TestARequestBringsItsSystemPromptToolsAndModel(t *testing.T) {
	read, err := logs.Read([]byte(`{"model": "m", "system": "Be brief.", "tools": [{"name": "ls", "input_schema": {}}], "messages": [{"role": "user", "content": "a"}]}
{"messages": [{"role": "user", "content": "b"}]}`))
	require.NoError(t, err)
	require.Len(t, read, 2)
	read[0].Messages = nil
	assert.Equal(t, logs.Log{Format: chat.Anthropic, Model: "m", System: `"Be brief."`, Tools: []string{`{"name": "ls", "input_schema": {}}`}}, read[0])
}

const claudeCode = `{"type":"summary","summary":"Listing"}
{"type":"user","uuid":"1","message":{"role":"user","content":"List both."}}
{"type":"assistant","uuid":"2","message":{"id":"m1","model":"m","content":[{"type":"text","text":"\n\n"}]}}
{"type":"assistant","uuid":"3","message":{"id":"m1","model":"m","content":[{"type":"thinking","thinking":"Hm.","signature":"s"}]}}
{"type":"assistant","uuid":"4","message":{"id":"m1","model":"m","content":[{"type":"tool_use","id":"a","name":"ls","input":{}}]}}
{"type":"user","uuid":"5","message":{"content":[{"type":"tool_result","tool_use_id":"a","content":"a.go"}]}}
{"type":"user","uuid":"5","message":{"content":[{"type":"tool_result","tool_use_id":"a","content":"a.go"}]}}
{"type":"user","uuid":"s1","isSidechain":true,"agentId":"x","message":{"content":"A subagent's task."}}
{"type":"progress","data":{"message":{}}}
{"type":"assistant","uuid":"6","message":{"id":"m1","model":"m","content":[{"type":"tool_use","id":"b","name":"ls","input":{}}]}}
{"type":"user","uuid":"7","message":{"content":"Stop."}}
{"type":"assistant","uuid":"8","message":{"id":"m2","model":"<synthetic>","content":[{"type":"text","text":"API Error"}]}}
{"type":"system","subtype":"compact_boundary"}
{"type":"user","uuid":"9","message":{"content":"The summary."}}
`

func TestClaudeCodesLinesBecomeTheMessagesThatItSent(t *testing.T) {
	read, err := logs.Read([]byte(claudeCode))
	require.NoError(t, err)
	require.Len(t, read, 3)
	list := chat.Anthropic.Write(read[0].Messages)
	assert.JSONEq(t, `[
		{"role":"user","content":[{"type":"text","text":"List both."}]},
		{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"s"},
			{"type":"tool_use","id":"a","name":"ls","input":{}},{"type":"tool_use","id":"b","name":"ls","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"a.go"},
			{"type":"tool_result","tool_use_id":"b","content":"[… the log has no result]","is_error":true},{"type":"text","text":"Stop."}]}]`, string(list))
	assert.NoError(t, wirecheck.Check(wirecheck.Anthropic, list))
	assert.Equal(t, []string{"m", "A subagent's task.", "The summary."}, []string{read[0].Model, read[1].Messages[0].Text(), read[2].Messages[0].Text()})
}

func TestAnUnreadableLineIsNamed(t *testing.T) {
	const user = `{"role": "user", "content": "a"}`
	for text, want := range map[string]string{
		"":                                       "holds no messages",
		"[]":                                     "holds no messages",
		user + "\nnot JSON\n":                    "line 2: isn't JSON",
		user + "\n\n" + user[:20]:                "line 3: the JSON that starts here is cut off",
		user + "\n" + user[:16] + "\n" + user:    "line 2: isn't JSON",
		"[\n" + user + ",\n" + user + ",\n]":     "line 4: isn't JSON",
		"[\n" + user + ",\n3]":                   "line 3: messages[1]: must be an object",
		user + "\n" + `{"content": "a"}`:         "line 2: messages[1].role",
		`{"messages": []}` + "\n" + `{"id": 1}`:  `line 2: has no list in "messages"`,
		claudeCode + `{"type":"user","uuid":""}`: "line 15: message.content must be",
		"{\n\"messages\": [\n" + user + ",\n" + history(chat.OpenAI)[2] + "]}": `line 4: messages[1].tool_call_id: "c1" is no call`,
	} {
		_, err := logs.Read([]byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(claudeCode))
	for _, format := range chat.Formats {
		f.Add([]byte(`{"messages": [` + strings.Join(history(format), ",") + "]}"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		read, err := logs.Read(data)
		require.Equal(t, err == nil, len(read) > 0)
		for _, l := range read {
			again, err := l.Format.Read(l.Format.Write(l.Messages))
			require.NoError(t, err)
			require.NoError(t, chat.Check(again))
		}
	})
}
