package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestAClientGivesOutputsAndFeedback(t *testing.T) {
	e := start(t)
	run := e.run(`{input: q, eval: {client: {system: s}}, feedback: {client: }, context: {simple: }}`)
	id := run.GetId()
	require.Equal(t, waiting, run.GetState())
	assert.Equal(t, []string{"system: s", "user: q"}, chat(run.GetPending().GetMessages()))

	run = e.advance(&pb.AdvanceRequest{RunId: id, Step: 1, Text: "a", Reasoning: "hm", Usage: &pb.Usage{InputTokens: 7}})
	assert.Equal(t, feedback, run.GetPending().GetRole())
	assert.Equal(t, "a", run.GetPending().GetOutput())
	assert.Empty(t, e.steps(id), "a step isn't listed before its feedback")

	e.Restart()
	run = e.advance(&pb.AdvanceRequest{RunId: id, Step: 1, Role: feedback, Text: "more", ExitCode: new(int32(2))})
	assert.Equal(t, []string{"system: s", "user: q", "assistant: a", "user: more"}, chat(run.GetPending().GetMessages()))
	assert.Equal(t, chat(run.GetPending().GetMessages()), chat(e.prompt(id, 2).GetPrompt().GetMessages()))

	e.advance(&pb.AdvanceRequest{RunId: id, Step: 2, Text: "b", Stop: true})
	run = e.advance(&pb.AdvanceRequest{RunId: id, Step: 2, Role: feedback})
	assert.Equal(t, pb.StopReason_STOP_REASON_CLIENT, run.GetStopReason())
	assert.EqualValues(t, 7, run.GetUsage().GetInputTokens())
	first := e.steps(id)[0]
	assert.Equal(t, []any{"hm", int32(2)}, []any{first.GetReasoning(), first.GetExitCode()})
}

func TestAdvanceIsSafeToRepeat(t *testing.T) {
	e := start(t)
	id := e.run(`{eval: {client: }, limits: {max_cost_usd: 1}}`).GetId()
	answer := &pb.AdvanceRequest{RunId: id, Step: 1, Text: "a", Usage: &pb.Usage{CostUsd: new(0.6)}}
	for range 2 {
		run := e.advance(answer)
		assert.EqualValues(t, 2, run.GetPending().GetStep())
		assert.InDelta(t, 0.6, run.GetUsage().GetCostUsd(), 1e-9)
	}
	for code, req := range map[codes.Code]*pb.AdvanceRequest{
		codes.Aborted:            {RunId: id, Step: 1, Text: "b"},
		codes.FailedPrecondition: {RunId: id, Step: 3},
		codes.InvalidArgument:    {RunId: id, Step: 2, Usage: &pb.Usage{InputTokens: -5}},
		codes.NotFound:           {RunId: "nope", Step: 1},
	} {
		_, err := e.Advance(t.Context(), req)
		_ = refused(t, err, code)
	}
	answer.Step = 2
	for range 2 {
		assert.Equal(t, pb.StopReason_STOP_REASON_MAX_COST, e.advance(answer).GetStopReason())
	}
}

func TestOneOfRacingAnswersWins(t *testing.T) {
	e := start(t)
	id := e.run(`{eval: {client: }, feedback: {expression: output}}`).GetId()
	for step := int32(1); step <= 5; step++ {
		var racers sync.WaitGroup
		results := make([]codes.Code, 8)
		for i := range results {
			racers.Go(func() {
				_, err := e.Advance(t.Context(), &pb.AdvanceRequest{RunId: id, Step: step, Text: fmt.Sprint(i % 4)})
				results[i] = status.Code(err)
			})
		}
		racers.Wait()
		outputs := e.outputs(id)
		require.Len(t, outputs, int(step))
		for i, code := range results {
			assert.Equal(t, map[bool]codes.Code{true: codes.OK, false: codes.Aborted}[fmt.Sprint(i%4) == outputs[step-1]], code)
		}
	}
}

func TestTheGoClientDrivesLocalFunctionsAndPicksUpAfterAnError(t *testing.T) {
	e := start(t)
	spec := enginetest.Spec(t, `{input: a, stop: {equals: AAAA}}`)
	broken := errors.New("broken")
	var asked []int32
	options := &client.RunOptions{ID: "local", Eval: client.TextFunc(func(_ context.Context, p *pb.Prompt) (string, error) {
		if asked = append(asked, p.GetStep()); len(asked) == 2 {
			return "", broken
		}
		return strings.ToUpper(p.GetPrevious()) + "A", nil
	})}
	run, err := e.Run(t.Context(), spec, options)
	require.ErrorIs(t, err, broken)
	assert.Equal(t, waiting, run.GetState())

	run, err = e.Run(t.Context(), spec, options)
	require.NoError(t, err)
	assert.Equal(t, "AAAA", run.GetOutput())
	assert.Equal(t, []int32{1, 2, 2, 3}, asked)
}
