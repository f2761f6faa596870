//go:build unix

package suites_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestACommandScoresOnlyByPrintingAScore(t *testing.T) {
	f := newFixture(t, echo, enginetest.WithAnyCommand)
	f.run(`
run: {eval: {model: {name: m}}, limits: {max_steps: 1}}
dataset: {samples: [{input: q, target: t, vars: {v: "1"}}]}
scorers:
  - {name: number, command: {argv: [echo, "0.25"]}}
  - {name: object, command: {argv: [sh, -c, 'echo log >&2; printf "{\"score\": 1, \"detail\": %s}" "$(cat)"']}}
  - {name: crash, command: {argv: [sh, -c, 'echo 1; echo KeyError >&2; exit 3']}}
  - {name: nonsense, command: {argv: [echo, 1 test failed]}}
  - {name: silent, command: {argv: ["true"]}}
  - {name: text, command: {argv: [echo, '{"score": "1"}']}}
  - {name: huge, command: {argv: [echo, 1e999]}}
  - {name: slow, command: {argv: [sleep, "60"], timeout: 0.05s}}
  - {name: endless, command: {argv: ["yes", "1"]}}`)
	scores := f.scores()
	require.InDelta(t, 0.25, scores["number"].GetValue(), 0)
	require.True(t, scores["object"].GetPassed())
	require.JSONEq(t, `{"input": "q", "target": "t", "targets": ["t"], "vars": {"v": "1"}, "answer": "q", "output": "q", "stop_reason": "MAX_STEPS",
		"tool_calls": [], "workspace": "",
		"messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "q"}]}`, scores["object"].GetDetail())
	for name, reason := range map[string]string{
		"crash": "code 3: KeyError", "nonsense": "1 test failed", "silent": `printed ""`, "text": "not only a number",
		"huge": "finite number", "slow": "timed out", "endless": "more than 1 MiB",
	} {
		require.Nil(t, scores[name].Value, name)
		require.Contains(t, scores[name].GetError(), reason)
	}
}

func TestAServerRunsNoScorerThatItDoesNotAllow(t *testing.T) {
	f := newFixture(t, echo)
	const scorers = "scorers: [command: {argv: [echo, '1']}]"
	_, err := f.CreateSuite(t.Context(), &pb.CreateSuiteRequest{Spec: parse(t, "run: {eval: {expression: input}}\n"+scorers, numbered(1)...)})
	requireRefused(t, err, codes.PermissionDenied, "--allow-command")
	f.run(askModel, numbered(1)...)
	_, err = f.ScoreSuite(t.Context(), &pb.ScoreSuiteRequest{SuiteId: "s", Scorers: parse(t, scorers).GetScorers()})
	requireRefused(t, err, codes.PermissionDenied, "--allow-command")
}

func TestEachRunIsScoredOnItsOwnWorkspace(t *testing.T) {
	f := newFixture(t, echo, enginetest.WithAnyCommand)
	// Each run writes its file, and reads it only when all four have written theirs.
	results, err := f.evaluate(`
run:
  workspace: {env: {DONE: `+t.TempDir()+`}, files: {state.json: '{"b": [1.0], "a": {{input}}}'}}
  eval:
    command:
      argv: [sh, -c, 'cat >solution.txt; mkfifo pipe; ln -s .. up; touch $DONE/$$; until [ $(ls $DONE | wc -l) = 4 ]; do sleep 0.01; done; cat solution.txt']
  limits: {max_steps: 1}
scorers:
  - exact:
  - {name: equals, file: {path: solution.txt, equals: "{{target}}"}}
  - {name: json, file: {path: state.json, json: '{"a": {{target}}, "b": [1]}'}}
  - {name: absent, file: {path: solution.txt/x, absent: true}}
  - {name: command, command: {argv: [sh, -c, 'test ! -e solution.txt && grep -c $WANT $LINEVAL_WORKSPACE/solution.txt'], env: {WANT: "{{target}}"}}}
  - {name: two, file: {path: solution.txt, regex: ^2$}}
  - {name: missing, file: {path: lost}}
  - {name: pipe, file: {path: pipe, contains: x}}
  - {name: outside, file: {path: up/x}}
`, `{"input": 1, "target": 1} {"input": 2, "target": 2} {"input": 3, "target": 3} {"input": 4, "target": 4}`, client.SuiteOptions{})
	require.NoError(t, err)
	require.Len(t, results, 4)
	for i, result := range results {
		for s, want := range []bool{true, true, true, true, true, i == 1, false, false} {
			require.NotNil(t, result.GetScores()[s].Value, result.GetScores()[s])
			require.Equal(t, want, result.GetScores()[s].GetPassed(), result.GetScores()[s])
		}
		require.Equal(t, "WORKSPACE_FAILED", result.GetScores()[8].GetErrorReason())
	}

	require.NoError(t, os.RemoveAll(results[0].GetWorkspace()))
	_, err = f.ScoreSuite(t.Context(), &pb.ScoreSuiteRequest{SuiteId: "s"})
	require.NoError(t, err)
	for _, name := range []string{"equals", "absent", "command"} {
		require.Equal(t, "WORKSPACE_MISSING", f.scores()[name].GetErrorReason(), name)
	}
}
