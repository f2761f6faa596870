package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestRunsEndAsTheirSpecsSay(t *testing.T) {
	e := start(t)
	const double = `input: 1, eval: {expression: "int(previous) * 2"}`
	for _, c := range []struct {
		name, spec, reason, output string
		steps                      int
	}{
		{"one step", double + `, limits: {max_steps: 1}`, "MAX_STEPS", "2", 1},
		{"two steps", double + `, limits: {max_steps: 2}`, "MAX_STEPS", "4", 2},
		{"100 steps by default", `eval: {expression: step}`, "MAX_STEPS", "100", 100},
		{"the predicate wins over a limit", `eval: {script: {outputs: [a, b, DONE]}}, stop: {contains: DONE}, limits: {max_steps: 3}`, "PREDICATE", "DONE", 3},
		{"a script ends", `eval: {script: {outputs: [a, b]}}`, "SCRIPT_ENDED", "b", 2},
		{"a script in a var", `eval: {script: {outputs_var: s}}, vars: {s: '["a", 12345678901234567890]'}`, "SCRIPT_ENDED", "12345678901234567890", 2},
		{"an output outlives the feedback's script", `eval: {expression: step}, feedback: {script: {outputs: [ok]}}`, "SCRIPT_ENDED", "2", 2},
		{"the input holds", double + `, stop: {equals: 1}, check_input: true`, "PREDICATE", "1", 0},
		{"the input isn't checked unasked", double + `, stop: {expression: "int(output) < 3"}`, "PREDICATE", "2", 1},
		{"the input doesn't hold", double + `, stop: {equals: 8}, check_input: true`, "PREDICATE", "8", 3},
		{"equals trims", `eval: {script: {outputs: [a b, " b\n"]}}, stop: {equals: b}`, "PREDICATE", " b\n", 2},
		{"matches", double + `, stop: {matches: '^\d{3}$'}`, "PREDICATE", "128", 7},
		{"converged", `input: 9, eval: {expression: "int(previous) / 2"}, stop: {converged: }`, "PREDICATE", "0", 5},
		{"converged numbers", `eval: {script: {outputs: [1, 1.5, 1.6, 2]}}, stop: {converged: {tolerance: 0.1}}`, "PREDICATE", "1.6", 3},
		{"converged text", `eval: {script: {outputs: [cat, hello world, hello world!, x]}}, stop: {converged: {similarity: 0.9}}`, "PREDICATE", "hello world!", 3},
		{"cycle", `eval: {script: {outputs: [a, b, c, b, d]}}, stop: {cycle: }`, "PREDICATE", "b", 4},
		{"json schema", `eval: {script: {outputs: [no, '{"n":"1"}', '{"n":1}', x]}}, stop: {json_schema: {properties: {n: {type: integer}}}}`, "PREDICATE", `{"n":1}`, 3},
		{"all, any and negate", double + `, stop: {all: {of: [{negate: {contains: 1}}, {any: {of: [{equals: 16}, {equals: 32}]}}]}}`, "PREDICATE", "32", 5},
		{"in feedback", `eval: {expression: step}, feedback: {expression: "output == '3' ? 'ok' : 'no'"}, stop: {any: {of: [{equals: ok}]}, in_feedback: true}`, "PREDICATE", "3", 3},
		{"the answer", `eval: {script: {outputs: ["<1>", "so <2>."]}}, answer_pattern: '<(.)>', stop: {expression: "answer == '2' && exit_code == null"}`, "PREDICATE", "so <2>.", 2},
		{"vars", `eval: {expression: "vars.a + input"}, input: y, vars: {a: x}, limits: {max_steps: 1}`, "MAX_STEPS", "xy", 1},
		{"a full context", `input: abc, eval: {expression: "'0123456789'"}, context: {simple: , token_budget: 30, tokenizer: chars}`, "CONTEXT_FULL", "0123456789", 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			run := e.in(t).run("{" + c.spec + "}")
			require.Equal(t, finished, run.GetState(), run.GetError())
			assert.Equal(t, "STOP_REASON_"+c.reason, run.GetStopReason().String())
			assert.NotEmpty(t, run.GetStopDetail())
			assert.Equal(t, c.output, run.GetOutput())
			assert.EqualValues(t, c.steps, run.GetStepCount())
			assert.Len(t, e.in(t).steps(run.GetId()), c.steps)
			text, err := e.Text(t.Context(), run.GetOutputHandle())
			require.NoError(t, err)
			assert.Equal(t, c.output, text)
		})
	}
}

func TestEachStrategyShowsItsContext(t *testing.T) {
	e := start(t)
	for _, c := range []struct {
		spec, context string
		messages      []string
	}{
		{`context: {linear: }`, "b", []string{"user: b"}},
		{`context: {simple: }`, "a\nb", []string{"user: in\na\nb"}},
		{`context: {distance: , token_budget: 1000}`, "a\nb", []string{"user: in\na\nb"}},
		{`feedback: {expression: "output + '!'"}`, "b\nb!", []string{"user: in", "assistant: b", "user: b!"}},
		{`feedback: {expression: "context.size()"}, context: {simple: }`, "a\n0\nb\n3", []string{"user: in", "assistant: a", "user: 0", "assistant: b", "user: 3"}},
	} {
		t.Run(c.spec, func(t *testing.T) {
			run := e.in(t).run(`{input: in, eval: {script: {outputs: [a, b, c]}}, ` + c.spec + `}`)
			assert.Empty(t, e.in(t).prompt(run.GetId(), 1).GetPrompt().GetContext())
			third := e.in(t).prompt(run.GetId(), 3)
			assert.Equal(t, c.context, third.GetPrompt().GetContext())
			assert.Equal(t, c.messages, chat(third.GetPrompt().GetMessages()))
			var shown []string
			for _, item := range third.GetItems() {
				shown = append(shown, item.GetData())
			}
			assert.Equal(t, c.context, strings.Join(shown, "\n"))
		})
	}
}

func TestABadSpecIsRefusedByFieldBeforeAnythingRuns(t *testing.T) {
	e, fake := startWithModel(t, say("x"))
	const model = `eval: {model: {name: m}}, `
	deep := strings.Repeat("{negate: ", 32) + "{cycle: }" + strings.Repeat("}", 32)
	for spec, field := range map[string]string{
		`input: x`:                   "eval",
		`eval: `:                     "eval",
		`eval: {expression: "1 +"}`:  "eval.expression",
		`eval: {expression: output}`: "eval.expression",
		`eval: {model: }`:            "eval.model.name",
		`eval: {model: {name: m, provider: nowhere}}`:            "eval.model.provider",
		`eval: {model: {name: m, prompt: "{{inptu}}"}}`:          "eval.model.prompt",
		`eval: {script: {outputs_var: gone}}`:                    "eval.script.outputs_var",
		`eval: {command: }`:                                      "eval.command.argv",
		model + `feedback: `:                                     "feedback",
		model + `stop: `:                                         "stop",
		model + `stop: {matches: "("}`:                           "stop.matches",
		model + `stop: {expression: output}`:                     "stop.expression",
		model + `stop: {any: {of: [{cycle: }, {}]}}`:             "stop.any.of[1]",
		model + `stop: {all: }`:                                  "stop.all.of",
		model + `stop: {converged: {similarity: 2}}`:             "stop.converged.similarity",
		model + `stop: {json_schema: {type: 5}}`:                 "stop.json_schema",
		model + `stop: {json_schema: {$ref: "other.json"}}`:      "stop.json_schema",
		model + `stop: {judge: {question: q}}`:                   "stop.judge.model",
		model + `stop: {judge: {model: , question: q}}`:          "stop.judge.model.name",
		model + `stop: {contains: x, in_feedback: true}`:         "stop.in_feedback",
		model + `stop: ` + deep:                                  "stop" + strings.Repeat(".negate", 32),
		model + `answer_pattern: "["`:                            "answer_pattern",
		model + `limits: {max_steps: 1000001}`:                   "limits.max_steps",
		model + `limits: {max_tokens: -1}`:                       "limits.max_tokens",
		model + `limits: {max_cost_usd: 1}`:                      "limits.max_cost_usd",
		model + `context: {distance: }`:                          "context.token_budget",
		model + `context: {distance: , token_budget: 2}`:         "context.token_budget",
		model + `context: {tokenizer: words}`:                    "context.tokenizer",
		model + `labels: {a: ` + strings.Repeat("x", 9000) + `}`: "labels",
	} {
		_, err := e.try("", "{"+spec+"}", false)
		require.Error(t, err, spec)
		typed := refused(t, err, codes.InvalidArgument)
		assert.Equal(t, "spec."+field, typed.Field, spec)
		assert.Contains(t, typed.Message, field)
	}
	_, err := e.Evaluate(t.Context(), &pb.EvaluateRequest{})
	assert.Equal(t, "spec", refused(t, err, codes.InvalidArgument).Field)
	_, err = e.try("a\nb", `eval: {expression: step}`, false)
	assert.Equal(t, "run_id", refused(t, err, codes.InvalidArgument).Field)

	assert.Empty(t, fake.Requests())
	list, err := e.ListRuns(t.Context(), &pb.ListRunsRequest{})
	require.NoError(t, err)
	assert.Empty(t, list.GetRuns())
}

func TestAnExpressionThatFailsKeepsTheStepsBeforeIt(t *testing.T) {
	e := start(t)
	run := e.run(`eval: {expression: "6 / (3 - step)"}`)
	assert.Equal(t, failed, run.GetState())
	assert.Equal(t, "EXPRESSION_FAILED", run.GetErrorReason())
	assert.Contains(t, run.GetError(), "step 3")
	assert.Equal(t, []string{"3", "6"}, e.outputs(run.GetId()))
	assert.Equal(t, "6", e.prompt(run.GetId(), 3).GetPrompt().GetPrevious())
}

func TestLimitsOnOneOutputFailTheRun(t *testing.T) {
	e := start(t)
	for expression, limit := range map[string]string{
		`lists.range(5000).map(a, lists.range(5000).size()).size()`: "cost limit",
		`input.replace('x', input)`:                                 "limit",
	} {
		run := e.run(fmt.Sprintf(`{input: %s, eval: {expression: %q}}`, strings.Repeat("x", 4200), expression))
		assert.Equal(t, failed, run.GetState(), expression)
		assert.Contains(t, run.GetError(), limit)
	}
}

func TestGetRunFillsInTheDefaults(t *testing.T) {
	e := start(t)
	run := e.run(`{input: x, eval: {script: {outputs: [a]}}, labels: {k: v}}`)
	resp, err := e.GetRun(t.Context(), &pb.GetRunRequest{RunId: run.GetId()})
	require.NoError(t, err)
	spec := resp.GetSpec()
	assert.EqualValues(t, 100, spec.GetLimits().GetMaxSteps())
	assert.NotNil(t, spec.GetContext().GetLinear())
	assert.Equal(t, "o200k_base", spec.GetContext().GetTokenizer())
	assert.Equal(t, "x", spec.GetInput())
	assert.Equal(t, map[string]string{"k": "v"}, spec.GetLabels())

	_, err = e.GetRun(t.Context(), &pb.GetRunRequest{RunId: "nope"})
	assert.Equal(t, "RUN_NOT_FOUND", refused(t, err, codes.NotFound).Reason)
	for _, req := range []*pb.GetPromptRequest{{Step: 2}, {Step: 1 << 30}, {Step: 1, Role: feedback}} {
		req.RunId = run.GetId()
		_, err = e.GetPrompt(t.Context(), req)
		_ = refused(t, err, codes.NotFound)
	}
}
