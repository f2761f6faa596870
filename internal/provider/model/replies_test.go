package model_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/text/tokens"
)

func complete(t *testing.T, r response, prompt string, changes ...func(*config)) (model.Reply, error) {
	providers, _ := start(t, inTurn(r), changes...)
	return providers.Complete(t.Context(), ask(plain, prompt))
}

func TestShapesOfReply(t *testing.T) {
	for choice, want := range map[string]struct{ text, reasoning, noAnswer, warning string }{
		`"message":{"content":" 4\n"}`:                                                                                    {text: " 4\n"},
		`"message":{"content":"4","reasoning_content":"DONE?"}`:                                                           {text: "4", reasoning: "DONE?"},
		`"message":{"content":"4","reasoning":"DONE?"}`:                                                                   {text: "4", reasoning: "DONE?"},
		`"message":{"content":"4","reasoning":null},"error":null`:                                                         {text: "4"},
		`"message":{"content":"\n<think>\nDONE?\n</think>\n\n4"}`:                                                         {text: "4", reasoning: "DONE?"},
		`"message":{"content":"DONE?</think>4"}`:                                                                          {text: "4", reasoning: "DONE?"},
		`"message":{"content":"Use <think>x</think> tags"}`:                                                               {text: "Use <think>x</think> tags"},
		`"message":{"content":"s.split('</think>')"}`:                                                                     {text: "s.split('</think>')"},
		`"message":{"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}`:                                   {text: "ab"},
		`"message":{"content":"a\ud800` + "\xff" + `"}`:                                                                   {text: "a\ufffd\ufffd"},
		`"index":"0","message":{"content":"4"}`:                                                                           {text: "4"},
		`"message":{"content":"4"},"finish_reason":"length"`:                                                              {text: "4", warning: "cut short"},
		`"message":{"content":"<think>DONE?"},"finish_reason":"length"`:                                                   {reasoning: "DONE?", noAnswer: "max_output_tokens"},
		`"message":{"content":null,"refusal":"I can't."}`:                                                                 {noAnswer: "refused: I can't."},
		`"message":{"content":null},"finish_reason":"content_filter"`:                                                     {noAnswer: "content filter"},
		`"message":{"tool_calls":[{"type":"function"}]}`:                                                                  {noAnswer: "called a tool"},
		`"message":{"content":"4","tool_calls":[{"id":"a","type":"function"}]}`:                                           {text: "4", warning: "called a tool"},
		`"message":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"4"}]}`: {text: "4", reasoning: "hm"},
		`"message":{"content":""}`:                                                                                        {noAnswer: "empty"},
	} {
		reply, err := complete(t, response{RawBody: `{"created":1.5,"choices":[{` + choice + `}]}`}, "hi")
		require.NoError(t, err, choice)
		assert.Equal(t, want.text, reply.Text, choice)
		assert.Equal(t, want.reasoning, reply.Reasoning, choice)
		for got, want := range map[*string]string{&reply.NoAnswer: want.noAnswer, new(strings.Join(reply.Warnings, "")): want.warning} {
			assert.Equal(t, want == "", *got == "", choice)
			assert.Contains(t, *got, want, choice)
		}
	}
}

func TestThinkTagsCanBeKept(t *testing.T) {
	reply, err := complete(t, response{Text: "End it with </think> and go on"}, "hi", func(c *config) { c.KeepThinkTags = true })
	require.NoError(t, err)
	assert.Equal(t, []string{"End it with </think> and go on", ""}, []string{reply.Text, reply.Reasoning})
}

func TestUsageAndCost(t *testing.T) {
	priced := func(c *config) {
		c.Models = map[string]model.Settings{"*": {InputPrice: new(2.0), CachedInputPrice: new(0.5), OutputPrice: new(10.0)}}
	}
	for usage, want := range map[string][4]float64{
		`{"prompt_tokens":100,"completion_tokens":10,"prompt_tokens_details":{"cached_tokens":40}}`:      {100, 10, 40, 240e-6},
		`{"prompt_tokens":100,"completion_tokens":10,"total_tokens":130}`:                                {100, 30, 0, 500e-6},
		`{"prompt_tokens":100,"completion_tokens":10,"prompt_tokens_details":{"cache_write_tokens":40}}`: {100, 10, 0, 320e-6},
		`{"prompt_tokens":-5,"completion_tokens":0}`:                                                     {8, 2, 0, 36e-6},
		`null`: {8, 2, 0, 36e-6},
	} {
		reply, err := complete(t, response{RawBody: `{"choices":[{"message":{"content":"two words"}}],"usage":` + usage + `}`}, "hi", priced)
		require.NoError(t, err)
		u := reply.Usage
		assert.Equal(t, want, [4]float64{float64(u.GetInputTokens()), float64(u.GetOutputTokens()), float64(u.GetCachedInputTokens()), u.GetCostUsd()}, usage)
		assert.EqualValues(t, 1, u.GetModelCalls())
	}
	reply, err := complete(t, response{Text: "ok"}, "hi")
	require.NoError(t, err)
	assert.Nil(t, reply.Usage.CostUsd)
}

func TestAnOutputMayBe16MiB(t *testing.T) {
	if testing.Short() {
		t.Skip("decodes 32 MiB")
	}
	for _, over := range []int{0, 1} {
		t.Run(fmt.Sprint(over), func(t *testing.T) {
			t.Parallel()
			body := `{"usage":{"completion_tokens":1},"choices":[{"message":{"content":"` + strings.Repeat("a", limit.MaxOutputBytes+over) + `"}}]}`
			reply, err := complete(t, response{RawBody: body}, "hi")
			if over == 0 {
				assert.Equal(t, limit.MaxOutputBytes, len(reply.Text))
			} else {
				assert.ErrorContains(t, err, "limit of 16 MiB")
			}
		})
	}
}

func TestSilentCuts(t *testing.T) {
	prompt := strings.Repeat("x1=f(2); go run ./cmd\n", 500)
	counter, _ := tokens.Get("")
	count := counter.Count(prompt)
	require.InDelta(t, 5500, count, 600)
	window := func(size int) func(*config) {
		return func(c *config) { c.Models = map[string]model.Settings{"m": {Window: size}} }
	}
	const fine, warned, refused = "fine", "warned", "refused"
	for name, c := range map[string]struct {
		reported, cached int
		change           func(*config)
		want             string
	}{
		"all read":                 {count, 0, window(0), fine},
		"a denser tokenizer":       {count * 8 / 10, 0, window(0), fine},
		"a small fixed count":      {10, 0, window(0), fine},
		"an estimate from bytes":   {len(prompt) / 4, 0, window(0), fine},
		"an estimate from words":   {2000, 0, window(0), fine},
		"a cache counted apart":    {1024, count - 1024, window(0), fine},
		"cut at a usual window":    {1024, 0, window(0), refused},
		"cut just below one":       {511, 0, window(0), refused},
		"old messages dropped":     {2400, 0, window(3000), refused},
		"low, with no other sign":  {1500, 0, window(0), warned},
		"low, within a big window": {1024, 0, window(128_000), warned},
		"the check turned off":     {1024, 0, func(c *config) { c.SkipCutCheck = true }, fine},
	} {
		reply, err := complete(t, response{RawBody: fmt.Sprintf(`{"choices":[{"message":{"content":"ok"}}],
			"usage":{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`, c.reported, c.cached)}, prompt, c.change)
		got := fine
		if fault.Is(err, model.ReasonContextTooLong) {
			got = refused
		} else if len(reply.Warnings) > 0 {
			got = warned
		}
		assert.Equal(t, c.want, got, name)
		assert.EqualValues(t, c.reported, reply.Usage.GetInputTokens(), name)
	}
}
