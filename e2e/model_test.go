package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestGetPromptIsWhatTheModelReceivedAlsoAfterARestart(t *testing.T) {
	for name, strategy := range map[string]string{
		"linear": `linear: `, "distance": `distance: `, "window": `window: `, "mask": `mask: `,
		"summary":   `summary: {model: {name: small}}`,
		"summarize": `distance: {compressor: {summarize: {name: small}}}`,
		"distill":   `distance: {compressor: {distill: {name: small}}, pinned_steps: [2]}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, fake := startWithModel(t, func(req modeltest.Request) modeltest.Response {
				if req.Model == "small" {
					return modeltest.Response{Text: "1"}
				}
				return ramble(req)
			})
			run := e.run(`{input: Fix the loader., limits: {max_steps: 12}, context: {` + strategy + `, token_budget: 400},
				eval: {model: {name: writer, system: Be brief.}},
				feedback: {model: {name: critic, prompt: "{{transcript}}\nJudge {{output}}"}}}`)
			require.Equal(t, finished, run.GetState(), run.GetError())
			calls := len(fake.Requests())
			assert.EqualValues(t, calls, run.GetUsage().GetModelCalls())

			e.Restart(enginetest.WithModel(fake))
			steps, seen := e.steps(run.GetId()), map[string]int{}
			for _, req := range fake.Requests() {
				role, asked := map[string]pb.Role{"writer": pb.Role_ROLE_OUTPUT, "critic": feedback}[req.Model]
				if !asked {
					continue
				}
				seen[req.Model]++
				prompt := e.prompt(run.GetId(), seen[req.Model], role).GetPrompt()
				require.Equal(t, chat(req.Messages), chat(prompt.GetMessages()), "%s of step %d", role, seen[req.Model])
				assert.LessOrEqual(t, prompt.GetTokenCount(), int32(400))
				if role != feedback {
					assert.Equal(t, prompt.GetTokenCount(), steps[prompt.GetStep()-1].GetPromptTokens())
				}
			}
			assert.Equal(t, map[string]int{"writer": 12, "critic": 12}, seen)
			assert.Len(t, fake.Requests(), calls, "reading a prompt asks no model")
		})
	}
}

func TestDataIsNeverReadAsATemplate(t *testing.T) {
	e, fake := startWithModel(t, say("{{input}}"))
	e.run(`{input: "{# x {{step}}", eval: {model: {name: m, prompt: "Q: {{input}} {{previous}}"}}, limits: {max_steps: 2}}`)
	assert.Equal(t, []string{"user: Q: {# x {{step}} {{input}}"}, chat(fake.Requests()[1].Messages))
}

func TestReasoningIsKeptApart(t *testing.T) {
	e, fake := startWithModel(t, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: "4", Reasoning: "DONE?"}
	})
	run := e.run(`{input: q, eval: {model: {name: m}}, stop: {contains: DONE}, context: {simple: }, limits: {max_steps: 2}}`)
	assert.Equal(t, pb.StopReason_STOP_REASON_MAX_STEPS, run.GetStopReason())
	assert.Equal(t, "DONE?", e.steps(run.GetId())[0].GetReasoning())
	assert.Equal(t, []string{"user: q\n4"}, chat(fake.Requests()[1].Messages))
}

func TestAJudgeStopsTheRunOnlyWithAReadableVerdict(t *testing.T) {
	replies := []string{"Lovely weather.", "No, not yet.", "**Yes** - it is."}
	e, fake := startWithModel(t, func(req modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: replies[req.Index%3]}
	})
	const judge = `{judge: {model: {name: j}, question: "Is {{step}} enough?"}}`
	run := e.run(`{input: the task, eval: {expression: "'draft ' + string(step)"}, stop: ` + judge + `}`)
	assert.Equal(t, pb.StopReason_STOP_REASON_PREDICATE, run.GetStopReason())
	steps := e.steps(run.GetId())
	require.Len(t, steps, 3)
	assert.Nil(t, steps[0].GetJudgements()[0].Verdict)
	assert.Contains(t, steps[0].GetWarnings()[0], "Lovely weather.")
	assert.Equal(t, new(false), steps[1].GetJudgements()[0].Verdict)
	assert.EqualValues(t, 3, run.GetUsage().GetModelCalls())
	for _, shown := range []string{"the task", "draft 2", "Is 2 enough?"} {
		assert.Contains(t, fake.Requests()[1].Messages[0].GetContent(), shown)
	}

	negated := e.run(`{eval: {expression: step}, check_input: true, stop: {negate: ` + judge + `}}`)
	assert.EqualValues(t, 1, negated.GetStepCount(), "the unreadable verdict on the input is no `no`")
	assert.Len(t, negated.GetWarnings(), 1)
}

func TestNoAnswerFinishesTheRunWithNoEmptyStep(t *testing.T) {
	e, _ := startWithModel(t, func(req modeltest.Request) modeltest.Response {
		if req.Index == 0 {
			return modeltest.Response{Text: "first"}
		}
		return modeltest.Response{RawBody: `{"choices":[{"message":{"content":null,"refusal":"I can't."}}]}`}
	})
	run := e.run(`{input: q, eval: {model: {name: m}}}`)
	assert.Equal(t, pb.StopReason_STOP_REASON_NO_ANSWER, run.GetStopReason())
	assert.Contains(t, run.GetStopDetail(), "I can't.")
	assert.Equal(t, []string{"first"}, e.outputs(run.GetId()))
	assert.EqualValues(t, 2, run.GetUsage().GetModelCalls())

	run = e.run(`{eval: {expression: step}, feedback: {model: {name: m}}}`)
	assert.Equal(t, pb.StopReason_STOP_REASON_NO_ANSWER, run.GetStopReason())
	assert.Equal(t, []string{"1"}, e.outputs(run.GetId()))
}

func TestTheTokenLimitCountsEveryCall(t *testing.T) {
	e, _ := startWithModel(t, say("x"))
	run := e.run(`{input: q, eval: {model: {name: m}}, feedback: {model: {name: m}}, limits: {max_tokens: 60}}`)
	assert.Equal(t, pb.StopReason_STOP_REASON_MAX_TOKENS, run.GetStopReason())
	assert.EqualValues(t, 2, run.GetStepCount())
	assert.EqualValues(t, 20, e.steps(run.GetId())[1].GetUsage().GetInputTokens())
}

func TestTheTimeoutInterruptsACallAndCanBeRaised(t *testing.T) {
	var hang atomic.Bool
	hang.Store(true)
	e, _ := startWithModel(t, func(modeltest.Request) modeltest.Response { return modeltest.Response{Text: "x", Hang: hang.Load()} })
	run := e.run(`{input: q, eval: {model: {name: m}}, limits: {timeout: 100ms, max_steps: 2}}`)
	assert.Equal(t, finished, run.GetState())
	assert.Equal(t, pb.StopReason_STOP_REASON_TIMEOUT, run.GetStopReason())
	hang.Store(false)
	assert.EqualValues(t, 2, e.resume(run.GetId(), &pb.Limits{Timeout: durationpb.New(time.Hour)}).GetStepCount())
}

func TestAPermanentErrorFailsAtOnceAndTheRunResumes(t *testing.T) {
	for name, refusal := range map[string]modeltest.Response{
		"bad key":  {Status: 401, Text: "bad key " + modeltest.Key},
		"no quota": {Status: 429, RawBody: `{"error":{"message":"out of credit","code":"insufficient_quota"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			e, fake := startWithModel(t, func(req modeltest.Request) modeltest.Response {
				if req.Index == 1 {
					return refusal
				}
				return modeltest.Response{Text: fmt.Sprint(req.Index)}
			})
			run := e.run(`{eval: {expression: step}, feedback: {model: {name: m}}, limits: {max_steps: 3}}`)
			assert.Equal(t, failed, run.GetState())
			assert.Len(t, fake.Requests(), 2)
			assert.NotEmpty(t, run.GetErrorReason())
			assert.NotContains(t, run.GetError(), modeltest.Key)

			run = e.resume(run.GetId(), nil)
			assert.Equal(t, finished, run.GetState())
			assert.Empty(t, run.GetError())
			assert.Equal(t, []string{"1", "2", "3"}, e.outputs(run.GetId()))
		})
	}
}

func TestCancelInterruptsAWaitForARetry(t *testing.T) {
	e, fake := startWithModel(t, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Status: 429, Header: http.Header{"Retry-After": {"100"}}}
	})
	result := make(chan *pb.Run)
	go func() {
		run, _ := e.try("slow", `{input: q, eval: {model: {name: m}}}`, false)
		result <- run
	}()
	enginetest.Eventually(t, func() bool { return len(fake.Requests()) == 1 })
	assert.Equal(t, cancelled, e.cancel("slow").GetState())
	assert.Equal(t, cancelled, (<-result).GetState())
	assert.Len(t, fake.Requests(), 1)
}

func tooLongAbove(limit int) func(modeltest.Request) modeltest.Response {
	return func(req modeltest.Request) modeltest.Response {
		if len(strings.Join(chat(req.Messages), "")) > limit {
			return modeltest.Response{Status: 400, RawBody: `{"error":{"message":"maximum context length","code":"context_length_exceeded"}}`}
		}
		return ramble(req)
	}
}

func TestAPromptThatTheProviderRefusesIsCompressedFurther(t *testing.T) {
	e, fake := startWithModel(t, tooLongAbove(700))
	run := e.run(`{input: q, eval: {model: {name: m}}, context: {distance: , token_budget: 5000}, limits: {max_steps: 20}}`)
	require.Equal(t, pb.StopReason_STOP_REASON_MAX_STEPS, run.GetStopReason(), run.GetError())
	step, refusals := 0, 0
	for _, req := range fake.Requests() {
		if tooLongAbove(700)(req).Status != 0 {
			refusals++
			continue
		}
		step++
		assert.Equal(t, chat(req.Messages), chat(e.prompt(run.GetId(), step).GetPrompt().GetMessages()))
	}
	assert.Contains(t, []int{1, 2, 3}, refusals, "the lower budget is remembered")

	simple := e.run(`{input: q, eval: {model: {name: m}}, context: {simple: }}`)
	assert.Equal(t, pb.StopReason_STOP_REASON_CONTEXT_FULL, simple.GetStopReason())

	long := strings.Repeat("word ", 400)
	hopeless := e.run(`{input: ` + long + `, eval: {model: {name: m}}, context: {distance: , token_budget: 5000}}`)
	assert.Equal(t, "CONTEXT_TOO_LONG", hopeless.GetErrorReason())

	judged := e.run(`{eval: {script: {outputs: [` + long + `]}}, stop: {judge: {model: {name: j}, question: q}}}`)
	assert.Contains(t, e.steps(judged.GetId())[0].GetWarnings()[0], "too long")
}

func TestASummarizerThatIsDownFallsBack(t *testing.T) {
	e, _ := startWithModel(t, func(req modeltest.Request) modeltest.Response {
		if req.Model == "small" {
			return modeltest.Response{Status: 500, Text: "summarizer exploded"}
		}
		return ramble(req)
	})
	run := e.run(`{input: q, eval: {model: {name: m}}, limits: {max_steps: 10},
		context: {distance: {compressor: {summarize: {name: small}}}, token_budget: 300}}`)
	require.Equal(t, finished, run.GetState(), run.GetError())
	var warnings []string
	for _, step := range e.steps(run.GetId()) {
		warnings = append(warnings, step.GetWarnings()...)
		assert.LessOrEqual(t, step.GetPromptTokens(), int32(300))
	}
	assert.NotEmpty(t, warnings)
	last := e.prompt(run.GetId(), 10)
	assert.NotContains(t, last.GetPrompt().GetContext(), "exploded")
	assert.Equal(t, e.outputs(run.GetId())[0], last.GetItems()[0].GetRawData())
}

func TestAPeekStepGetsFoldedTextAndSkipsFeedbackAndStop(t *testing.T) {
	e := start(t)
	outputs := "[the first output" + strings.Repeat(", "+strings.Repeat("filler ", 40), 12) + ", PEEK step 1 output, PEEK step 99, last]"
	id := e.run(`{input: q, eval: {script: {outputs: ` + outputs + `}}, feedback: {expression: "'checked'"}, stop: {contains: PEEK},
		context: {distance: {allow_peek: true}, token_budget: 300}}`).GetId()
	steps := e.steps(id)
	require.Len(t, steps, 16)
	assert.Contains(t, steps[13].GetFeedback(), "the first output")
	assert.NotContains(t, []string{"", "checked"}, steps[14].GetFeedback())
	assert.Equal(t, "checked", steps[15].GetFeedback())
	assert.Contains(t, e.prompt(id, 15).GetPrompt().GetPrevious(), "the first output")
}
