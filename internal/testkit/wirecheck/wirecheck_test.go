package wirecheck_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/wirecheck"
)

// pieces are the messages that the cases below list by name.
var pieces = map[string]string{
	"user":      `{"role":"user","content":"hi"}`,
	"assistant": `{"role":"assistant","content":"hello"}`,
	"system":    `{"role":"system","content":"be brief"}`,
	"null":      `{"role":"assistant","content":null}`,
	"empty":     `{"role":"user","content":""}`,

	"calls": `{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}},
		{"id":"b","type":"function","function":{"name":"f","arguments":"{}"}}]}`,
	"dotted":  `{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"fs.read","arguments":"{}"}}]}`,
	"noCalls": `{"role":"assistant","content":"x","tool_calls":[]}`,
	"toolA":   `{"role":"tool","tool_call_id":"a","content":""}`,
	"toolB":   `{"role":"tool","tool_call_id":"b","content":"ok"}`,

	"rs1":       `{"type":"reasoning","id":"rs_1","summary":[]}`,
	"rs2":       `{"type":"reasoning","id":"rs_2","summary":[]}`,
	"fc1":       `{"type":"function_call","id":"fc_1","call_id":"a","name":"f","arguments":"{}"}`,
	"fcNoID":    `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`,
	"output":    `{"type":"function_call_output","call_id":"a","output":"ok"}`,
	"wrongText": `{"role":"assistant","content":[{"type":"input_text","text":"x"}]}`,

	"use":         `{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"s"},{"type":"tool_use","id":"a","name":"f","input":{}}]}`,
	"serverUse":   `{"role":"assistant","content":[{"type":"server_tool_use","id":"s","name":"web_search","input":{}}]}`,
	"result":      `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":""}]}`,
	"blankResult": `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":""}]}]}`,
	"blank":       `{"role":"user","content":[{"type":"text","text":" \n"}]}`,
	"unsigned":    `{"role":"assistant","content":[{"type":"thinking","thinking":"hm"}]}`,
	"marked":      `{"role":"user","content":[{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}]}`,
}

func list(names string) []byte {
	var messages []string
	for _, name := range strings.Fields(names) {
		messages = append(messages, pieces[name])
	}
	return []byte("[" + strings.Join(messages, ",") + "]")
}

func TestCheck(t *testing.T) {
	for _, c := range []struct{ format, messages, refusal string }{
		{"openai", "system user calls toolB toolA user assistant", ""},
		{"openai", "", "at least one"},
		{"openai", "user calls toolA", "messages.1: an assistant message"},
		{"openai", "user calls toolA user toolB", "messages.1: an assistant message"},
		{"openai", "user toolA", "messages.1: messages with role 'tool'"},
		{"openai", "user calls toolA toolA toolB", "messages.3"},
		{"openai", "user null", "got null"},
		{"openai", "user noCalls", "non-empty array"},
		{"openai", "user dotted toolA", "fs.read"},
		{"openai", "user use result", `invalid type "tool_use"`},

		{"responses", "system user rs1 fc1 output rs2 assistant user", ""},
		{"responses", "user fc1", "input.1: no tool output"},
		{"responses", "user output fc1", "input.1: no tool call"},
		{"responses", "user rs1 user", "required following item"},
		{"responses", "user rs1", "required following item"},
		{"responses", "user fc1 output fc1 output", "duplicate item"},
		{"responses", "user wrongText", `expected "output_text"`},
		{"responses", "user toolA", "invalid role"},

		{"anthropic", "user user assistant use result user system assistant", ""},
		{"anthropic", "marked marked marked marked", ""},
		{"anthropic", "marked marked marked marked marked", "maximum of 4"},
		{"anthropic", "assistant user", "first message"},
		{"anthropic", "result", "messages.0: unexpected `tool_use_id`"},
		{"anthropic", "user use", "messages.1: `tool_use` ids were found"},
		{"anthropic", "user use user result", "messages.1: `tool_use` ids were found"},
		{"anthropic", "user use system result", "messages.1: `tool_use` ids were found"},
		{"anthropic", "user use result result", "unexpected `tool_use_id`"},
		{"anthropic", "user use result use result", "must be unique"},
		{"anthropic", "user serverUse use result user", "server tool is pending"},
		{"anthropic", "user use blankResult", "non-whitespace"},
		{"anthropic", "blank", "non-whitespace"},
		{"anthropic", "empty", "non-empty content"},
		{"anthropic", "user unsigned user", "signature"},
	} {
		err := wirecheck.Check(c.format, list(c.messages))
		if c.refusal == "" {
			assert.NoError(t, err, "%s: %s", c.format, c.messages)
		} else {
			assert.ErrorContains(t, err, c.refusal, "%s: %s", c.format, c.messages)
		}
	}
}

func TestCheckMistral(t *testing.T) {
	assert.NoError(t, wirecheck.CheckMistral(list("user calls toolA toolB assistant user")))
	assert.ErrorContains(t, wirecheck.CheckMistral(list("user calls toolA toolB user")), "'user' after role 'tool'")
	assert.ErrorContains(t, wirecheck.CheckMistral(list("user assistant")), "last role")
}

func TestAnIDNeedsItsReasoningItem(t *testing.T) {
	links := wirecheck.ReasoningLinks{}
	require.NoError(t, links.Learn(list("user rs1 fc1 output")))
	assert.NoError(t, links.Check(list("user rs1 fc1 output")))
	assert.NoError(t, links.Check(list("user fcNoID output")))
	assert.ErrorContains(t, links.Check(list("user fc1 output")), "required 'reasoning' item: 'rs_1'")
	assert.ErrorContains(t, links.Check(list("user rs1 rs2 fc1 output")), "'rs_2' of type 'reasoning'")
}
