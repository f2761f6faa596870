//go:build unix

package suites_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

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
