//go:build unix

package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func withModel(t *testing.T, reply func(modeltest.Request) modeltest.Response) (*enginetest.CLI, *modeltest.Server) {
	fake := modeltest.New(t, reply)
	return enginetest.NewCLI(t, "OPENAI_BASE_URL="+fake.URL, "OPENAI_API_KEY="+modeltest.Key), fake
}

func inTurn(replies ...string) func(modeltest.Request) modeltest.Response {
	return func(req modeltest.Request) modeltest.Response {
		if req.Index >= len(replies) {
			return modeltest.Response{Status: 400, Text: "one call too many"}
		}
		return modeltest.Response{Text: replies[req.Index]}
	}
}

func TestTheExamplesOfOneTwoAndManySteps(t *testing.T) {
	cli := enginetest.NewCLI(t)
	assert.Equal(t, "7\n", succeeds(t, cli.Run("run", "examples/one-step.yaml")))
	assert.Equal(t, "15\n", succeeds(t, cli.Run("run", "examples/two-steps.yaml")))
	assert.Regexp(t, `^1\.41421356237309`, succeeds(t, cli.Run("run", "examples/many-steps.yaml")))
}

func TestTheDocsExampleShowsCompression(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	succeeds(t, cli.Run("run", "examples/read-docs.yaml", "--id", "docs"))
	steps := parsed(t, succeeds(t, cli.Run("show", "docs", "--json", "--all")), &pb.ListStepsResponse{}).GetSteps()
	require.Len(t, steps, 14)
	for _, step := range steps {
		assert.Zero(t, step.GetExitCode(), step.GetFeedback())
		assert.LessOrEqual(t, step.GetPromptTokens(), int32(1500))
	}
	assert.Regexp(t, `\* +.*\d+ (high|medium), .*\d+ raw`, succeeds(t, cli.Run("show", "docs")))
}

func TestTheRefiningExampleGoesOnUntilTheJudgeAgrees(t *testing.T) {
	cli, fake := withModel(t, inTurn("first draft", "too much jargon", "No.", "second draft", "fine", "Yes."))
	assert.Equal(t, "second draft\n", succeeds(t, cli.Run("run", "examples/refine.yaml", "--model", "local")))
	second := fake.Requests()[3]
	assert.Equal(t, "too much jargon", second.Messages[len(second.Messages)-1].GetContent())
	assert.Equal(t, "local", fake.Requests()[5].Model)
}

func TestTheFixingExampleGoesOnUntilTheTestsPass(t *testing.T) {
	t.Parallel()
	const wrong = "```go\npackage stats\n\nfunc Median(v []float64) float64 { return 0 }\n```"
	const right = "Here:\n```go\npackage stats\n\nimport \"slices\"\n\nfunc Median(v []float64) float64 {\n" +
		"if len(v) == 0 { return 0 }\ns := slices.Sorted(slices.Values(v))\nreturn (s[len(s)/2] + s[(len(s)-1)/2]) / 2\n}\n```"
	cli, fake := withModel(t, inTurn(wrong, right))
	run := parsed(t, succeeds(t, cli.Run("run", "examples/fix-code/spec.yaml", "--json")), &pb.Run{})
	assert.Equal(t, pb.StopReason_STOP_REASON_PREDICATE, run.GetStopReason())
	assert.EqualValues(t, 2, run.GetStepCount())
	assert.Contains(t, fake.Requests()[1].Messages[2].GetContent(), "= 0, want 2")
}

func TestTheClientExampleIsPlayedWithAdvance(t *testing.T) {
	cli := enginetest.NewCLI(t)
	assert.Contains(t, succeeds(t, cli.Run("run", "examples/client-loop.yaml", "--id", "game")), "Guess my number")
	for guess, hint := range map[string]string{"50": "Lower.", "is it 25?": "Higher.", "no idea": "Give a number."} {
		assert.True(t, strings.HasSuffix(succeeds(t, cli.Run("advance", "game", "--text", guess)), hint+"\n"), guess)
	}
	assert.Contains(t, cli.Run("advance", "game", "--text", "37").Stderr, "finished after 4 steps")
}
