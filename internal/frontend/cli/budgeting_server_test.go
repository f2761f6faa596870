package cli_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// promptsAt runs an oversize item, the distill compressor and a peek, which are
// the three uses of a budgeting server.
func promptsAt(t *testing.T, address string) (prompts []string, warnings []string) {
	engine, err := client.Dial(address)
	require.NoError(t, err)
	defer engine.Close()
	spec := enginetest.Spec(t, `
input: Fix the build.
context: {token_budget: 1200, tokenizer: chars, distance: {allow_peek: true, compressor: {distill: {name: m}}}}
eval: {script: {outputs: [make, make again, and again, PEEK step 1 feedback lines 7-9, done]}}
limits: {max_steps: 5}`)
	feedback := []string{noisyLog(), routineLines(1, 25), routineLines(26, 50), "ok", "ok"}
	spec.Feedback = &pb.Eval{Kind: &pb.Eval_Script{Script: &pb.ScriptEval{Outputs: feedback}}}
	run, err := engine.Run(t.Context(), spec, nil)
	require.NoError(t, err)
	require.Equal(t, pb.StopReason_STOP_REASON_MAX_STEPS, run.GetStopReason(), run.GetError())
	for step := range run.GetStepCount() {
		shown, err := engine.Prompt(t.Context(), &pb.GetPromptRequest{RunId: run.GetId(), Step: step + 1})
		require.NoError(t, err)
		assert.LessOrEqual(t, shown.GetPrompt().GetTokenCount(), int32(1200))
		prompts = append(prompts, shown.GetPrompt().GetContext())
	}
	for step, err := range engine.Steps(t.Context(), run.GetId(), 0) {
		require.NoError(t, err)
		warnings = append(warnings, step.GetWarnings()...)
	}
	return prompts, warnings
}

func TestABudgetingServerGivesTheSamePrompts(t *testing.T) {
	t.Parallel()
	fake := modeltest.New(t, func(modeltest.Request) modeltest.Response { return modeltest.Response{Text: "3, 151"} })
	serve := func(args ...string) *enginetest.Process {
		return enginetest.NewCLI(t, "OPENAI_BASE_URL="+fake.URL).Serve(args...)
	}
	want, wantWarnings := promptsAt(t, serve().Address)
	asks := len(fake.Requests())
	require.Positive(t, asks)
	require.Contains(t, want[4], "compiled unit 7\ncompiled unit 8", "the peek was answered")

	budgeting := serve()
	server := serve("--budgeting-server", budgeting.Address)
	got, warnings := promptsAt(t, server.Address)
	assert.Equal(t, want, got)
	assert.Equal(t, wantWarnings, warnings)
	assert.Len(t, fake.Requests(), 2*asks)

	budgeting.Kill()
	_, warnings = promptsAt(t, server.Address)
	assert.Contains(t, fmt.Sprint(warnings), "the budgeting server failed")
}
