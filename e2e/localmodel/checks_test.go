package localmodel

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/logtest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// local is the model in a spec.
const local = "name: local, temperature: 0, max_output_tokens: 32"

// window is what `make local-model` serves. The engine isn't told it.
const window = 1024

func newEngine(t *testing.T) *enginetest.Engine {
	url := os.Getenv("LINEVAL_LOCAL_MODEL_URL")
	if url == "" {
		t.Skip("needs a real model: see docs/guides/local-model.md")
	}
	return enginetest.New(t, enginetest.WithProviders(model.Config{Providers: map[string]model.ProviderConfig{
		model.DefaultProvider: {BaseURL: url, MaxConcurrency: 1},
	}}))
}

func evaluate(t *testing.T, engine *enginetest.Engine, spec *pb.RunSpec) (*pb.Run, []*pb.Step) {
	t.Helper()
	run, err := engine.Run(t.Context(), spec, nil)
	require.NoError(t, err)
	var steps []*pb.Step
	var warnings []string
	for step, err := range engine.Steps(t.Context(), run.GetId(), 0) {
		require.NoError(t, err)
		steps, warnings = append(steps, step), append(warnings, step.GetWarnings()...)
	}
	t.Logf("%v %v %s output %q, usage {%v}, warnings %q", run.GetState(), run.GetStopReason(), run.GetError(), run.GetOutput(), run.GetUsage(), warnings)
	return run, steps
}

// buildLog has one error in the middle.
func buildLog(name string, lines int) string {
	failure := map[int]string{lines / 2: "error: " + name + ".c uses the undeclared name total_size"}
	return logtest.Build(lines, failure, "compiled "+name+" part %d with no warnings")
}

func TestModelEval(t *testing.T) {
	engine := newEngine(t)
	run, steps := evaluate(t, engine, enginetest.Spec(t, `
input: What is the capital of France?
eval: {model: {`+local+`}}
feedback: {script: {outputs: ["And of Japan?", "Count from 1 to 100.", "Thanks."]}}
context: {simple: {}}
limits: {max_steps: 3}`))
	require.Equal(t, pb.RunState_RUN_STATE_FINISHED, run.GetState())
	assert.Contains(t, steps[0].GetOutput(), "Paris")
	assert.Contains(t, steps[1].GetOutput(), "Tokyo")
	assert.Positive(t, steps[1].GetUsage().GetCachedInputTokens(), "a context that only grows is served from the prefix cache")
	assert.Contains(t, strings.Join(steps[2].GetWarnings(), "\n"), "cut short")
}

func TestJudge(t *testing.T) {
	engine := newEngine(t)
	for _, c := range []struct{ input, output, question string }{
		{"What is the capital of France?", "Paris", "Is the output correct?"},
		{"What is the capital of France?", "Berlin", "Is the output correct?"},
		{"Greet me.", "Go away, you fool.", "Is the output polite?"},
		{"Name a fruit.", "An apple.", "Does the output name a fruit?"},
	} {
		run, steps := evaluate(t, engine, enginetest.Spec(t, fmt.Sprintf(`
input: %q
eval: {script: {outputs: [%q]}}
stop: {judge: {model: {%s}, question: %q}}
limits: {max_steps: 1}`, c.input, c.output, local, c.question)))
		judgement := steps[0].GetJudgements()[0]
		t.Logf("%s %q: %q", c.question, c.output, judgement.GetReply())
		if assert.NotNil(t, judgement.Verdict, "the verdict is readable") {
			assert.Equal(t, judgement.GetVerdict(), run.GetStopReason() == pb.StopReason_STOP_REASON_PREDICATE)
		}
	}
}

func TestModelCompressors(t *testing.T) {
	for name, strategy := range map[string]string{
		"distill":   "distance: {compressor: {distill: {" + local + "}}}",
		"summarize": "distance: {compressor: {summarize: {name: local, temperature: 0}}}",
		"summary":   "summary: {model: {name: local, temperature: 0}}",
	} {
		t.Run(name, func(t *testing.T) {
			const budget = 300
			engine := newEngine(t)
			spec := enginetest.Spec(t, fmt.Sprintf("input: Find out why the build fails.\ncontext: {token_budget: %d, %s}\nlimits: {max_steps: 4}", budget, strategy))
			logs := []string{buildLog("parser", 12), buildLog("lexer", 12), buildLog("store", 12), "done"}
			spec.Eval = &pb.Eval{Kind: &pb.Eval_Script{Script: &pb.ScriptEval{Outputs: logs}}}
			run, steps := evaluate(t, engine, spec)
			require.Equal(t, pb.RunState_RUN_STATE_FINISHED, run.GetState())
			assert.Positive(t, run.GetUsage().GetModelCalls())
			for _, step := range steps {
				assert.LessOrEqual(t, step.GetPromptTokens(), int32(budget))
			}

			shown, err := engine.Prompt(t.Context(), &pb.GetPromptRequest{RunId: run.GetId(), Step: 4})
			require.NoError(t, err)
			t.Log("the last context:\n" + shown.GetPrompt().GetContext())
			for line := range strings.Lines(shown.GetPrompt().GetContext()) {
				if name == "distill" && !strings.HasPrefix(line, "[…") {
					assert.Contains(t, strings.Join(logs, ""), strings.TrimSpace(line))
				}
			}
		})
	}
}

func TestDistill(t *testing.T) {
	for name, lines := range map[string]int{"within the window": 14, "past the window": window / 12} {
		t.Run(name, func(t *testing.T) {
			engine := newEngine(t)
			req := &pb.DistillRequest{
				Source: &pb.DistillRequest_Text{Text: buildLog("parser", lines)}, MaxLines: 4,
				Model: &pb.ModelEval{Name: "local", Temperature: new(0.0), MaxOutputTokens: 32},
			}
			reply, err := engine.Distill(t.Context(), req)
			require.NoError(t, err)
			t.Logf("%d asks, usage {%v}, warnings %q\n%s", reply.GetAsks(), reply.GetUsage(), reply.GetWarnings(), reply.GetView())
			assert.Equal(t, "local", reply.GetModel())
			assert.Zero(t, reply.GetUnanswered())
			assert.LessOrEqual(t, reply.GetKeptCount(), req.GetMaxLines())
			if lines > 14 {
				assert.Greater(t, reply.GetAsks(), int32(1))
			}
		})
	}
}

func TestAPromptPastTheTrueWindow(t *testing.T) {
	// The budget is wrong: twice what the server takes.
	for strategy, want := range map[string]pb.StopReason{
		"distance": pb.StopReason_STOP_REASON_MAX_STEPS,
		"linear":   pb.StopReason_STOP_REASON_MAX_STEPS,
		"simple":   pb.StopReason_STOP_REASON_CONTEXT_FULL,
	} {
		t.Run(strategy, func(t *testing.T) {
			spec := enginetest.Spec(t, fmt.Sprintf(`
input: I will paste a build log. Then say which name is undeclared.
eval: {model: {%s}}
context: {token_budget: %d, %s: {}}
limits: {max_steps: 2}`, local, 2*window, strategy))
			spec.Feedback = &pb.Eval{Kind: &pb.Eval_Script{Script: &pb.ScriptEval{Outputs: []string{buildLog("parser", window/6), "Thanks."}}}}
			run, steps := evaluate(t, newEngine(t), spec)
			require.Equal(t, want, run.GetStopReason())
			if strategy != "simple" {
				t.Logf("lineval counted %d tokens, and the server %d", steps[1].GetPromptTokens(), steps[1].GetUsage().GetInputTokens())
				assert.LessOrEqual(t, steps[1].GetUsage().GetInputTokens(), int64(window))
				assert.NotEmpty(t, steps[1].GetWarnings())
			}
		})
	}
}

func TestAReplyThatFillsTheWindow(t *testing.T) {
	spec := enginetest.Spec(t, "eval: {model: {name: local, temperature: 0}}\nlimits: {max_steps: 1}")
	spec.Input = new(buildLog("parser", window/13) + "\nIgnore that log. Count from 1 to 500.")
	run, steps := evaluate(t, newEngine(t), spec)
	require.Equal(t, pb.RunState_RUN_STATE_FINISHED, run.GetState())
	require.Len(t, steps, 1)
	assert.EqualValues(t, 1, run.GetUsage().GetModelCalls())
	assert.Contains(t, strings.Join(steps[0].GetWarnings(), "\n"), "cut short")
}

// A script makes the calls, since so small a model seldom does. The model then answers from a fork.
func TestAToolHistory(t *testing.T) {
	engine := newEngine(t)
	var replies string
	for n := range 12 {
		replies += fmt.Sprintf(`{tool_calls: [{name: build, arguments: {part: %d}}, {name: build, arguments: {part: lost}}]},`, n)
	}
	parent, _ := evaluate(t, engine, enginetest.Spec(t, `
input: Build each part, and say what failed.
tools:
  - {name: build, description: Builds a part., parameters: {properties: {part: {type: integer}}}, expression: "'part ' + string(args.part) + ' compiled with no warnings'"}
eval: {script: {replies: [`+replies+`]}}
context: {distance: {allow_peek: true}, token_budget: 600}`))
	for _, after := range []int32{1, 12} {
		fork, err := engine.ForkRun(t.Context(), &pb.ForkRunRequest{
			RunId: parent.GetId(), AfterStep: after,
			Overrides: enginetest.Spec(t, fmt.Sprintf(`{eval: {model: {%s}}, limits: {max_steps: %d}}`, local, after+1)),
		})
		require.NoError(t, err)
		run := fork.GetRun()
		t.Logf("after step %d: output %q, usage {%v}", after, run.GetOutput(), run.GetUsage())
		require.Equal(t, pb.RunState_RUN_STATE_FINISHED, run.GetState(), run.GetError())
		assert.EqualValues(t, 1, run.GetUsage().GetModelCalls())
		assert.Equal(t, after+1, run.GetStepCount())
	}
}
