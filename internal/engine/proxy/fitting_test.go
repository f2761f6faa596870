package proxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/provider/model/wire"
	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestUnderTheBudgetWithNoPeekOrWhenObservingTheBodyIsUnchanged(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		for steps, change := range map[int]func(*proxy.Options){4: noPeek, 14: func(o *proxy.Options) { o.Observe = true }} {
			fake := modeltest.NewStrict(t, modeltest.Rules{}, longTask.Reply)
			s := newSite(t, fake.Root, change)
			a := s.agent(format)
			a.Marks, a.Fields = true, map[string]string{"metadata": " {\n\"b\" : 1.0, \"a\":\"\\u00e9\"}  "}
			for range steps {
				body := a.Body()
				require.NoError(t, a.Steps(t.Context(), 1))
				assert.Equal(t, body, string(lastRequest(fake).Raw))
			}
			assert.Equal(t, steps == 14, len(s.compactions(s.onlyRun())) > 0)
		}
	})
}

func TestJSONIsNotRewritten(t *testing.T) {
	const input = `{"z":9007199254740993,"a":1.50,"n":3}`
	task := agenttest.Task{Calls: 12, Call: func(int) (string, string) { return "read", input }}
	fake := modeltest.NewStrict(t, modeltest.Rules{}, task.Reply)
	a := newSite(t, fake.Root).agent(chat.Anthropic)
	a.Fields = map[string]string{"unknown": `{"y":12345678901234567890,"b":null}`}
	require.NoError(t, a.Steps(t.Context(), 100))
	sent := string(lastRequest(fake).Raw)
	assert.Contains(t, sent, "<quoted_history>")
	assert.Contains(t, sent, a.Messages[len(a.Messages)-3])
	assert.Contains(t, sent, input)
	assert.Contains(t, sent, `"unknown":{"y":12345678901234567890,"b":null}`)
	assert.Equal(t, gjson.Get(a.Body(), "@keys").Raw, gjson.Get(sent, "@keys").Raw)
}

func TestMovingCacheMarksKeepOneRunAndAWarmCache(t *testing.T) {
	fake := modeltest.NewStrict(t, modeltest.Rules{MinCachedTokens: 100}, agenttest.Task{Calls: 30, PeekBefore: []int{9}, PeekBeside: []int{17}}.Reply)
	s := newSite(t, fake.Root)
	a := s.agent(chat.Anthropic)
	a.Marks = true
	require.NoError(t, a.Steps(t.Context(), 100))
	compactions, billed := s.compactions(s.onlyRun()), fake.Billed()
	assert.Equal(t, compactions, agenttest.Edits(fake.Requests()))
	for i, r := range fake.Requests()[1:] {
		marks := strings.Count(string(r.Raw), `"cache_control"`)
		assert.Contains(t, []int{1, 2}, marks)
		assert.Equal(t, marks, strings.Count(string(r.Raw), `"cache_control":{"type":"ephemeral","ttl":"1h"}`))
		if i > 0 && !slices.Contains(compactions, i+1) {
			assert.Equal(t, billed[i].CacheRead+billed[i].CacheWrite, billed[i+1].CacheRead, "request %d", i+1)
		}
	}
}

func TestSignedReasoningArrivesByteForByteOrNotAtAll(t *testing.T) {
	for format, blocks := range map[chat.Format][]string{
		chat.Anthropic: {`{"signature":"s%d==","type":"thinking","thinking":""}`, `{"type":"thinking","thinking":"caf\u00e9 \/ %d","signature":"t"}`},
		chat.Responses: {`{"summary":[],"encrypted_content":"gAAA\/%d==","type":"reasoning"}`},
	} {
		fake := modeltest.New(t, agenttest.Task{Calls: 100}.Reply)
		a := newSite(t, fake.Root).agent(format)
		var written []string
		for n := range 14 {
			at := len(a.Messages)
			require.NoError(t, a.Steps(t.Context(), 1))
			var own []string
			for _, block := range blocks {
				own = append(own, fmt.Sprintf(block, n))
			}
			if written = append(written, own...); format == chat.Anthropic {
				a.Messages[at] = strings.Replace(a.Messages[at], `"content":[`, `"content":[`+strings.Join(own, ",")+",", 1)
			} else {
				a.Messages = slices.Insert(a.Messages, at, own...)
			}
		}
		arrived := 0
		for _, r := range fake.Requests() {
			for _, block := range gjson.GetBytes(r.Raw, `[input,messages.#.content].@flatten:{"deep":true}`).Array() {
				if kind := block.Get("type").Str; kind == "thinking" || kind == "reasoning" {
					assert.Contains(t, written, block.Raw)
					arrived++
				}
			}
		}
		assert.Greater(t, arrived, 13)
	}
}

func TestAVoidedSignatureIsStrippedOnceAndRememberedForTheModel(t *testing.T) {
	for _, stream := range []bool{false, true} {
		fake := modeltest.NewStrict(t, modeltest.Rules{}, longTask.Reply)
		s := newSite(t, fake.Root)
		for _, request := range []string{"One.", "Two."} {
			a := agenttest.New(s.URL, chat.Anthropic, request)
			a.Stream = stream
			require.NoError(t, a.Steps(t.Context(), 100))
		}
		require.Len(t, fake.Refusals(), 1)
		assert.Contains(t, fake.Refusals()[0], "bound to a different conversation")
		assert.Contains(t, s.log.String(), "refused the signed reasoning")
	}
}

func TestAnOverflowIsCompressedFurther(t *testing.T) {
	eachWay(t, func(t *testing.T, format chat.Format, stream bool) {
		fake := modeltest.NewStrict(t, modeltest.Rules{Window: 3000}, plainTask.Reply)
		s := newSite(t, fake.Root, func(o *proxy.Options) { o.Context.TokenBudget = 100_000 })
		a := s.agent(format)
		a.Stream = stream
		require.NoError(t, a.Steps(t.Context(), 9))
		s.restart()
		require.NoError(t, a.Steps(t.Context(), 100))
		assert.Contains(t, a.Reply, agenttest.Done)
		assert.Len(t, fake.Refusals(), 1)
		assert.EqualValues(t, 17, s.onlyRun().GetStepCount())
	})
}

func TestAnOverflowThatCantBeMendedReachesTheClient(t *testing.T) {
	fake := modeltest.NewStrict(t, modeltest.Rules{Window: 5}, says("no"))
	s := newSite(t, fake.Root)
	_, err := s.agent(chat.Anthropic).Ask(t.Context())
	assert.ErrorContains(t, err, "prompt is too long")
	assert.Len(t, fake.Refusals(), 1)
	assert.Empty(t, s.runs())
}

func TestTheProvidersCountTightensTheBudgetAtTheNextCompaction(t *testing.T) {
	for ratio, most := range map[float64]int{1.5: budget, 3: budget * 3 / 2} {
		fake := modeltest.NewStrict(t, modeltest.Rules{TokenRatio: ratio}, longTask.Reply)
		s := newSite(t, fake.Root, noPeek)
		require.NoError(t, s.agent(chat.OpenAI).Steps(t.Context(), 100))
		first := s.compactions(s.onlyRun())[0]
		assert.Greater(t, fake.Billed()[first-1].Input, most)
		largest := 0
		for _, used := range fake.Billed()[first:] {
			largest = max(largest, used.Input)
		}
		assert.LessOrEqual(t, largest, most)
		assert.Greater(t, largest, most*2/3, "a ratio counts as 2 at most")
	}
}

func TestPeekIsOfferedOnlyWhereTheModelIsFreeToCallIt(t *testing.T) {
	fake := modeltest.New(t, says("Hi."))
	s := newSite(t, fake.Root)
	for fields, offered := range map[[2]string]bool{
		{"n", "1"}: true, {"tool_choice", `"auto"`}: true, {"tool_choice", `{"type":"auto"}`}: true,
		{"n", "2"}: false, {"tool_choice", `"required"`}: false, {"tool_choice", `{"type":"any"}`}: false,
		{"tool_choice", `{"type":"function","function":{"name":"read"}}`}: false,
	} {
		a := s.agent(chat.OpenAI)
		a.Fields = map[string]string{fields[0]: fields[1]}
		require.NoError(t, a.Steps(t.Context(), 1))
		assert.Equal(t, offered, slices.Contains(lastRequest(fake).Tools, "lineval_peek"), fields)
	}
	for _, tools := range [][]string{nil, {"lineval_peek"}} {
		a := s.agent(chat.OpenAI)
		a.Tools = tools
		require.NoError(t, a.Steps(t.Context(), 1))
		assert.Equal(t, tools, lastRequest(fake).Tools)
	}
}

func TestTheClientGetsOneReplyWithTheLastCallsInputUsage(t *testing.T) {
	eachWay(t, func(t *testing.T, format chat.Format, stream bool) {
		fake := modeltest.NewStrict(t, modeltest.Rules{}, agenttest.Task{Calls: 9, PeekBefore: []int{4}, Thinks: true}.Reply)
		a := newSite(t, fake.Root).agent(format)
		a.Stream = stream
		require.NoError(t, a.Steps(t.Context(), 3))
		reply, err := a.Ask(t.Context())
		require.NoError(t, err)
		require.Len(t, fake.Billed(), 5)
		assert.Regexp(t, `^Let me look that up\.\s*Now number 4\.$`, reply.Text)
		assert.Len(t, chat.PartsOf(chat.ToolCall, reply.Messages...), 1)
		assert.EqualValues(t, fake.Billed()[4].Input, wire.Usage(format, a.Reply).GetInputTokens())
	})
}

func TestAModelThatOnlyPeeksIsStopped(t *testing.T) {
	eachWay(t, func(t *testing.T, format chat.Format, stream bool) {
		fake := modeltest.NewStrict(t, modeltest.Rules{}, func(modeltest.Request) modeltest.Response {
			return modeltest.Response{Text: "Hm.", Calls: []modeltest.ToolCall{{Name: "lineval_peek", Arguments: `{"id":"1"}`}}}
		})
		a := newSite(t, fake.Root).agent(format)
		a.Stream = stream
		done, err := a.Step(t.Context())
		require.NoError(t, err)
		assert.True(t, done)
		assert.NotRegexp(t, `"tool_use"|"tool_calls"|lineval_peek`, a.Reply)
		assert.Len(t, fake.Requests(), 9)
		assert.Contains(t, fmt.Sprint(lastRequest(fake).Body["tool_choice"]), "none")

		a.Add(chat.NewText(chat.User, "Go on."))
		require.NoError(t, a.Steps(t.Context(), 1))
		assert.Empty(t, fake.Refusals())
	})
}

func TestALongAnswerToAPeekIsReadWhole(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		for before := 9; before < 13; before++ {
			fake := modeltest.NewStrict(t, modeltest.Rules{Window: budget}, func(r modeltest.Request) modeltest.Response {
				reply := agenttest.Task{Calls: 20, PeekBefore: []int{before}}.Reply(r)
				if reply.Calls[0].Name == "lineval_peek" {
					reply.Calls[0].Arguments = `{"id":"6"}`
				}
				return reply
			})
			require.NoError(t, newSite(t, fake.Root).agent(format).Steps(t.Context(), before))
			assert.Contains(t, agenttest.PeekAnswers(fake.Requests())[before], strings.TrimSpace(agenttest.Output(2)))
		}
	})
}

func TestAFailureAfterAPeekIsTheFormatsError(t *testing.T) {
	eachWay(t, func(t *testing.T, format chat.Format, stream bool) {
		fake := modeltest.NewStrict(t, modeltest.Rules{}, func(r modeltest.Request) modeltest.Response {
			if r.Index == 1 {
				return modeltest.Response{Status: 529, Text: "Overloaded"}
			}
			return agenttest.Task{Calls: 3, PeekBefore: []int{1}, Thinks: true}.Reply(r)
		})
		s := newSite(t, fake.Root)
		a := s.agent(format)
		a.Stream = stream
		_, err := a.Ask(t.Context())
		require.ErrorContains(t, err, "Overloaded")
		assert.Equal(t, stream, strings.HasPrefix(err.Error(), "200"))
		require.NoError(t, a.Steps(t.Context(), 100))
		assert.Empty(t, fake.Refusals())
		assert.EqualValues(t, 5, s.onlyRun().GetStepCount())
	})
}

// billOf is what the provider charged for input, in plain tokens.
func billOf(fake *modeltest.Server) (bill float64) {
	for _, used := range fake.Billed() {
		bill += float64(used.Input-used.CacheRead-used.CacheWrite) + 0.1*float64(used.CacheRead) + 1.25*float64(used.CacheWrite)
	}
	return bill
}

func TestSavingsAgreeWithWhatTheProviderBillsEachWay(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		for name, task := range map[string]agenttest.Task{"loss": {Calls: 9, PeekBefore: []int{8}}, "gain": {Calls: 60}} {
			run := func(observe bool) (*pb.Savings, float64) {
				fake := modeltest.NewStrict(t, modeltest.Rules{TokenRatio: 1.2, MinCachedTokens: 10}, task.Reply)
				s := newSite(t, fake.Root, func(o *proxy.Options) { o.Observe = observe })
				a := s.agent(format)
				a.Marks = true
				require.NoError(t, a.Steps(t.Context(), 100))
				return s.onlyRun().GetSavings(), billOf(fake)
			}
			savings, billedFitted := run(false)
			observed, billedWhole := run(true)
			fitted, whole, _ := usage.Bills(savings)
			assert.InEpsilon(t, billedFitted, fitted, 1e-9, name)
			assert.InEpsilon(t, billedWhole, whole, 0.06, name)
			assert.Equal(t, name == "loss", fitted > whole)

			fitted, whole, _ = usage.Bills(observed)
			assert.InEpsilon(t, billedWhole, whole, 1e-9, name)
			if name == "gain" {
				assert.InEpsilon(t, billedFitted, fitted, 0.1, name)
			}
		}
	})
}

func TestUsageThatIsNotReportedIsSaidToBeEstimated(t *testing.T) {
	s := newSite(t, modeltest.New(t, plainTask.Reply).Root, func(o *proxy.Options) {
		o.Recorder.Cost = func(_ string, used *pb.Usage) *float64 { return new(float64(used.GetInputTokens())) }
	})
	require.NoError(t, s.agent(chat.OpenAI).Steps(t.Context(), 100))
	run := s.onlyRun()
	assert.EqualValues(t, 17, run.GetSavings().GetUnreportedCalls())
	assert.Greater(t, run.GetSavings().GetWhole().GetCostUsd(), run.GetUsage().GetCostUsd())
	assert.Positive(t, run.GetSavings().GetWhole().GetCachedInputTokens())
}

func TestWhatCantBeReadOrFittedIsForwardedUnchanged(t *testing.T) {
	var got string
	upstream := serve(t, func(w http.ResponseWriter, r *http.Request) {
		got = readAll(t, r)
		fmt.Fprint(w, `{"output":[],"choices":[{"message":{"content":"hi"}}]}`)
	})
	s := newSite(t, upstream)
	user := `{"role":"user","content":"hi"}`
	for body, why := range map[string]string{
		``:                                 "isn't a JSON object",
		`{"messages":[` + user + `,]}`:     "isn't a JSON object",
		`{"messages":[` + user + `]} x`:    "isn't a JSON object",
		"{\"messages\":[],\"a\":\"\xff\"}": "UTF-8",
		`{"messages":"hi"}`:                "isn't a list",
		`{"messages":[],"messages":[]}`:    "a field twice",
		`{"prompt":"hi"}`:                  "it has no messages",
		`{"messages":[` + user + `,{"role":"robot"}]}`:                                       "messages[1].role",
		`{"messages":[` + user + `,{"role":"tool","tool_call_id":"x","content":""}]}`:        "don't pair at messages[1]",
		`{"a":` + strings.Repeat("[", 1e6) + `}`:                                             "nests more than 128 deep",
		`{"messages":[` + strings.Repeat(user+",", 100_000) + user + `]}`:                    "more than 100000 messages",
		`{"tools":[` + strings.Repeat("{},", 10_000) + `{}],"messages":[` + user + `]}`:      "more than 10000 tools",
		`{"messages":[{"role":"user","content":[` + strings.Repeat(`"a",`, 2000) + `"a"]}]}`: "more than 2000 parts",
		`{"messages":[{"role":"user","content":"` + strings.Repeat("word ", 5000) + `"}]}`:   "budget",
		`{"input":"hi","previous_response_id":"resp_1"}`:                                     "previous_response_id",
		`{"input":[` + user + `,{"type":"item_reference","id":"rs_1"}]}`:                     "item_reference",
	} {
		a := s.agent(chat.OpenAI)
		if strings.HasPrefix(body, `{"input"`) {
			a.Format = chat.Responses
		}
		res := send(t, a.Request(t.Context(), body))
		assert.Equal(t, http.StatusOK, res.status)
		assert.True(t, body == got, why)
		assert.Contains(t, res.header.Get(proxy.NoticeHeader), "forwarded unchanged")
		assert.Contains(t, res.header.Get(proxy.NoticeHeader), why)
		assert.Contains(t, s.log.String(), why)
	}
	assert.Contains(t, s.steps(s.onlyRun())[0].Record.GetStep().GetWarnings()[0], "sent whole")
}
