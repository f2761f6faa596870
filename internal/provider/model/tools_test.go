package model_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var shell = chat.Tool{Name: "shell", Description: "Run a command.", Parameters: `{"type":"object","properties":{"cmd":{"type":"string"}}}`}

var apis = []string{model.APIChat, model.APIResponses, model.APIAnthropic}

func speaking(api string) func(*config) { return func(c *config) { c.API = api } }

// eachAPI runs a test for each API, streamed and not.
func eachAPI(t *testing.T, test func(t *testing.T, api func(*config))) {
	for _, api := range apis {
		for _, unstreamed := range []bool{false, true} {
			t.Run(fmt.Sprint(api, " unstreamed=", unstreamed), func(t *testing.T) {
				test(t, func(c *config) { c.API, c.Unstreamed = api, unstreamed })
			})
		}
	}
}

// calling makes more calls in each reply than Anthropic looks back over for a cached prefix.
func calling(r request) response {
	reply := response{Reasoning: fmt.Sprint("think <", r.Index, ">"), Calls: make([]modeltest.ToolCall, 12)}
	for i := range reply.Calls {
		reply.Calls[i] = modeltest.ToolCall{Name: "shell", Arguments: fmt.Sprintf(`{"cmd":"écho %d","id":9007199254740993}`, i)}
	}
	return reply
}

// step makes a call, and adds its reply and results to the request.
func step(t *testing.T, client model.Client, r *model.Request) model.Reply {
	reply, err := client.Complete(t.Context(), *r)
	require.NoError(t, err)
	r.Messages = append(r.Messages, reply.Messages...)
	for _, call := range reply.Calls() {
		r.Messages = append(r.Messages, chat.NewResult(call.ID, "ok", false))
	}
	return reply
}

func task() *model.Request {
	return &model.Request{Model: plain, Tools: []chat.Tool{shell}, Messages: []chat.Message{
		chat.NewText(chat.System, strings.Repeat("Be brief. ", 400)), chat.NewText(chat.User, "Fix it."),
	}}
}

func TestAToolLoopPassesAStrictProviderAndKeepsItsCache(t *testing.T) {
	eachAPI(t, func(t *testing.T, api func(*config)) {
		server := modeltest.NewStrict(t, modeltest.Rules{DeepSeek: true, Gemini: true, Mistral: true}, calling)
		providers, r := clientOf(t, server, api), task()
		var before int64
		for i := range 5 {
			reply := step(t, providers, r)
			require.Len(t, reply.Calls(), 12)
			assert.Equal(t, `{"cmd":"écho 11","id":9007199254740993}`, reply.Calls()[11].Text)
			assert.Equal(t, fmt.Sprint("think <", i, ">"), reply.Reasoning)
			assert.Empty(t, reply.NoAnswer)
			assert.Empty(t, reply.Warnings)
			assert.Equal(t, providers.Describe(plain).Format, reply.Messages[0].Format)

			billed, used := server.Billed()[i], reply.Usage
			assert.EqualValues(t, []int64{int64(billed.Input), int64(billed.Output), before, int64(billed.Input) - before},
				[]int64{used.GetInputTokens(), used.GetOutputTokens(), used.GetCachedInputTokens(), used.GetCacheWriteTokens()})
			before = used.GetInputTokens()
		}
		assert.Empty(t, server.Refusals())
		last := string(server.Requests()[4].Raw)
		for _, m := range r.Messages[:len(r.Messages)-25] {
			assert.Contains(t, last, m.Raw, "a reply goes back as it came")
		}
	})
}

func TestOverflowIsTypedInEveryAPI(t *testing.T) {
	eachAPI(t, func(t *testing.T, api func(*config)) {
		server := modeltest.NewStrict(t, modeltest.Rules{Window: 100}, calling)
		_, err := clientOf(t, server, api).Complete(t.Context(), *task())
		assert.Equal(t, model.ReasonContextTooLong, fault.Of(err).Reason)
		assert.Len(t, server.Refusals(), 1)
	})
	reply, err := complete(t, response{RawBody: `{"content":[],"stop_reason":"model_context_window_exceeded","usage":{"input_tokens":9}}`},
		"hi", speaking(model.APIAnthropic))
	assert.Equal(t, model.ReasonContextTooLong, fault.Of(err).Reason)
	assert.EqualValues(t, 9, reply.Usage.GetInputTokens())
}

func TestAVoidedSignatureIsTypedAndStrippingCuresIt(t *testing.T) {
	server := modeltest.NewStrict(t, modeltest.Rules{}, calling)
	providers, r := clientOf(t, server, speaking(model.APIAnthropic)), task()
	step(t, providers, r)
	r.Messages[1] = chat.NewText(chat.User, "Fix it now.")
	_, err := providers.Complete(t.Context(), *r)
	assert.Equal(t, model.ReasonSignatureVoided, fault.Of(err).Reason)
	r.Messages[2], _ = r.Messages[2].WithoutReasoning()
	step(t, providers, r)
	assert.Len(t, server.Refusals(), 1)
}

func TestSettingsInEachAPI(t *testing.T) {
	r := task()
	r.Model = &pb.ModelEval{Name: "m", Temperature: new(0.0), MaxOutputTokens: 7,
		ExtraBody: extraBody(t, map[string]any{"tools": []any{map[string]any{"type": "web_search"}}, "store": true})}
	for _, c := range []struct{ api, choice, fields, want string }{
		{model.APIChat, "shell", "tool_choice,max_tokens", `{"type":"function","function":{"name":"shell"}},7`},
		{model.APIChat, "required", "tool_choice,temperature", `"required",0`},
		{model.APIResponses, "shell", "tool_choice,max_output_tokens", `{"name":"shell","type":"function"},7`},
		{model.APIResponses, "none", "tool_choice,store,tools.#.type", `"none",true,["function","web_search"]`},
		{model.APIAnthropic, "shell", "tool_choice,max_tokens", `{"name":"shell","type":"tool"},7`},
		{model.APIAnthropic, "required", "tool_choice,system.#,messages.#", `{"type":"any"},1,1`},
	} {
		providers, server := start(t, calling, speaking(c.api))
		r.ToolChoice = c.choice
		_, err := providers.Complete(t.Context(), *r)
		require.NoError(t, err)
		assert.Equal(t, "["+c.want+"]", gjson.GetBytes(server.Requests()[0].Raw, "["+c.fields+"]").Raw)
	}
}

func TestWhatAnAPICannotTakeIsRefusedByField(t *testing.T) {
	providers, server := start(t, calling, speaking(model.APIAnthropic))
	for field, r := range map[string]model.Request{
		"seed":              ask(&pb.ModelEval{Name: "m", Seed: new(int32(1))}, "hi"),
		"extra_body.system": ask(&pb.ModelEval{Name: "m", ExtraBody: extraBody(t, map[string]any{"system": "x"})}, "hi"),
		"tool_choice":       {Model: plain, Tools: []chat.Tool{shell}, ToolChoice: "other"},
		"tools":             {Model: plain, Tools: []chat.Tool{{Name: "f", Parameters: "{"}}},
	} {
		_, err := providers.Complete(t.Context(), r)
		require.Error(t, err)
		assert.Equal(t, field, fault.Of(err).Field)
	}
	assert.Empty(t, server.Requests())
}

func TestAnthropicsBreakpoints(t *testing.T) {
	marked, err := chat.Anthropic.Read([]byte(`[{"role":"user","content":[{"type":"text","text":"hi","cache_control":{"type":"ephemeral","ttl":"1h"}}]}]`))
	require.NoError(t, err)
	for name, c := range map[string]struct {
		request model.Request
		off     bool
		want    int
	}{
		"a task":             {*task(), false, 2},
		"turned off":         {*task(), true, 0},
		"a lone question":    {ask(plain, "hi"), false, 0},
		"the caller's own":   {model.Request{Model: plain, Tools: []chat.Tool{shell}, Messages: append(task().Messages, marked...)}, false, 1},
		"only a system text": {model.Request{Model: plain, Messages: task().Messages[:1]}, false, 1},
	} {
		server := modeltest.NewStrict(t, modeltest.Rules{}, inTurn(response{Text: "ok"}))
		providers := clientOf(t, server, speaking(model.APIAnthropic), func(p *config) { p.BaseURL, p.NoCacheBreakpoints = server.Root, c.off })
		_, err := providers.Complete(t.Context(), c.request)
		require.NoError(t, err, name)
		sent := server.Requests()[0]
		assert.Equal(t, c.want, strings.Count(string(sent.Raw), "cache_control"), name)
		assert.Equal(t, []string{modeltest.Key, ""}, []string{sent.Header.Get("X-Api-Key"), sent.Header.Get("Authorization")})
	}
}
