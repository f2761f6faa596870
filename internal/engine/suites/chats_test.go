package suites_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func (f *fixture) evaluate(yaml, data string, options client.SuiteOptions) (whole []*pb.SampleResult, err error) {
	spec := parse(f.t, yaml)
	spec.Dataset.Path, spec.Dataset.Content, options.ID = "data.jsonl", []byte(data), "s"
	options.Warn = func(w *pb.SuiteWarning) { f.t.Errorf("warned: %v", w) }
	if _, err := f.EvaluateSuite(f.t.Context(), spec, &options); err != nil {
		return nil, err
	}
	for result, err := range f.WholeResults(f.t.Context(), "s") {
		require.NoError(f.t, err)
		whole = append(whole, result)
	}
	return whole, nil
}

// recite answers with all that it was sent. As the judge, it counts the user's turns.
func recite(r modeltest.Request) modeltest.Response {
	if r.Model == "j" {
		return modeltest.Response{Text: fmt.Sprintf("[[%d]]", len(regexp.MustCompile(`\nQ\d`).FindAllString(lastMessage(r), -1)))}
	}
	var said []string
	for _, m := range r.Messages {
		if m.GetRole() != "assistant" {
			said = append(said, m.GetContent())
		}
	}
	return modeltest.Response{Text: "A " + strings.Join(said, " ")}
}

const eachTurn = "scorers: [judge: {model: {name: j}, question: Good, range: [0, 9], each_turn: true}]\n"

func TestASamplesTurnsAreAnsweredAndGradedOneByOne(t *testing.T) {
	f := newFixture(t, recite)
	results, err := f.evaluate(eachTurn+"run: {eval: {model: {name: m}}}\ndataset: {turns_field: turns}",
		`{"turns": ["Q1", "Q2", "Q3"]} {"turns": ["Q1"]} {"input": "Q0", "turns": ["Q1"]} {"input": "Q0"}`, client.SuiteOptions{})
	require.NoError(t, err)
	for i, want := range []string{"A Q1 Q2 Q3", "A Q1", "A Q0 Q1", "A Q0"} {
		require.Equal(t, want, results[i].GetAnswer())
		require.Equal(t, want[2:4], results[i].GetInput())
		require.Equal(t, pb.StopReason_STOP_REASON_ANSWERED, results[i].GetStopReason())
		require.Equal(t, []float64{1, 2, 3}[:strings.Count(want, "Q")], results[i].GetScores()[0].GetTurnValues())
	}
}

func TestASamplesChatFollowsTheRunsAndOnlyNewRepliesAreGraded(t *testing.T) {
	f := newFixture(t, recite)
	const suite = eachTurn + "run: {eval: {model: {name: m}}, messages: [{role: system, content: S}]}\ndataset: {messages_field: chat"
	const data = `{"chat": [{"role": "user", "content": "Q1"}, {"role": "assistant", "content": "Given"}, {"role": "user", "content": "Q2"}, {"role": "assistant", "content": "Right"}]}`
	_, err := f.evaluate(suite+"}", data, client.SuiteOptions{})
	requireRefused(t, err, codes.InvalidArgument, "target_field: chat[-1].content")
	results, err := f.evaluate(suite+", target_field: 'chat[-1].content'}", data, client.SuiteOptions{})
	require.NoError(t, err)
	require.Equal(t, []string{"Q2", "A S Q1 Q2", "Right"}, []string{results[0].GetInput(), results[0].GetAnswer(), results[0].GetTarget()})
	require.Equal(t, []float64{2}, results[0].GetScores()[0].GetTurnValues())
}

func TestScorersSeeARunsOwnCallsAndNoPeeks(t *testing.T) {
	payTool := client.NewTool("pay", "", func(context.Context, struct {
		Sum int `json:"sum"`
	}) (string, error) {
		return "OK", nil
	})
	f := newFixture(t, echo)
	results, err := f.evaluate(`
run:
  messages:
    - {role: user, content: Go}
    - {role: assistant, tool_calls: [{id: old, type: function, function: {name: erase, arguments: "{}"}}]}
    - {role: tool, tool_call_id: old, content: Erased}
  context: {distance: {allow_peek: true}, token_budget: 4000}
  eval:
    script:
      replies:
        - tool_calls: [{name: lineval_peek, arguments: {query: Go}}]
        - tool_calls: [{name: lineval_peek, arguments: {query: Go}}, {name: pay, arguments: {sum: 5}}]
        - text: Paid
scorers:
  - trajectory: {max_calls: 1, calls: [{name: pay, arguments: {sum: "{{vars.sum}}"}}]}
  - expression: "tool_calls.map(c, c.result) == ['OK'] && !transcript.contains('peek') && messages.size() == 7"
`, `{"input": "Pay", "sum": 5} {"input": "Pay", "sum": 6}`, client.SuiteOptions{Tools: []client.Tool{payTool}})
	require.NoError(t, err)
	require.True(t, results[0].GetScores()[0].GetPassed(), results[0])
	require.True(t, results[0].GetScores()[1].GetPassed(), results[0])
	require.Equal(t, `calls of pay with {"sum":"6"}: 0, and at least 1 are needed`, results[1].GetScores()[0].GetDetail())
	require.Equal(t, "OK", results[0].GetToolCalls()[0].GetResult().GetText())
}

func TestAScorerThatCouldNeverWorkIsRefusedBeforeAnyCall(t *testing.T) {
	f := newFixture(t, echo, enginetest.WithAnyCommand)
	const run = "run: {eval: {model: {name: m}}, turns: [Go], workspace: {}}\n"
	for suite, want := range map[string]string{
		run + "scorers: [trajectory: {}]":                                        "set calls, from_target or max_calls",
		run + "scorers: [trajectory: {calls: [{at_least: 2, at_most: 1}]}]":      "calls[0].at_most",
		run + "scorers: [trajectory: {calls: [arguments: {a: '{{vars.a}}'}]}]":   `1 of 2 samples (the first is "2") lack the var "a"`,
		run + "scorers: [trajectory: {from_target: true}]":                       `line 1: the target "x" is no JSON list of calls`,
		run + "scorers: [file: {path: ../x}]":                                    "no path inside the workspace",
		run + "scorers: [file: {path: x, regex: '('}]":                           "file.regex",
		run + "scorers: [file: {path: x, json: '{{vars.b}}'}]":                   "file.json",
		"run: {eval: {model: {name: m}}}\nscorers: [file: {path: x}]":            "the run has no workspace",
		"run: {eval: {model: {name: m}}}\nscorers: [trajectory: {max_calls: 1}]": "the run has no tools",
	} {
		_, err := f.evaluate(suite, `{"input": "1", "target": "x", "a": 1} {"input": "2", "target": "x"}`, client.SuiteOptions{})
		requireRefused(t, err, codes.InvalidArgument, want)
		_, _ = f.DeleteSuite(t.Context(), &pb.DeleteSuiteRequest{SuiteId: "s"})
	}
	require.Empty(t, f.fake.Requests())
}
