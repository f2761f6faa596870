package e2e

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const fourCalls = `{input: q, eval: {model: {name: m}}, limits: {max_steps: 4}}`

func TestARunIDIsAnIdempotencyKey(t *testing.T) {
	e, fake := startWithModel(t, ramble)
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() {
			run, err := e.try("once", fourCalls, false)
			assert.NoError(t, err)
			assert.EqualValues(t, 4, run.GetStepCount())
		})
	}
	callers.Wait()
	assert.Len(t, fake.Requests(), 4)
	_, err := e.try("once", `eval: {expression: step}`, false)
	_ = refused(t, err, codes.AlreadyExists)
}

func TestARunIsCancelledWhenItsLastCallerLeaves(t *testing.T) {
	reply, held, _ := modeltest.HoldAt(2, ramble)
	e, fake := startWithModel(t, reply)
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		<-held
		leave()
	}()
	_, err := e.Evaluate(ctx, &pb.EvaluateRequest{RunId: "left", Spec: enginetest.Spec(t, fourCalls)})
	require.ErrorIs(t, err, context.Canceled)
	assert.EqualValues(t, 2, e.await("left", cancelled).GetStepCount())
	<-fake.Requests()[2].Context.Done()

	run, err := e.try("left", fourCalls, false)
	require.NoError(t, err)
	assert.Equal(t, finished, run.GetState())
	assert.Len(t, fake.Requests(), 5)
}

func TestOnlyResumeUndoesCancel(t *testing.T) {
	reply, held, _ := modeltest.HoldAt(1, ramble)
	e, fake := startWithModel(t, reply)
	id := e.background(fourCalls)
	<-held
	_, err := e.DeleteRun(t.Context(), &pb.DeleteRunRequest{RunId: id})
	_ = refused(t, err, codes.FailedPrecondition)
	assert.Equal(t, cancelled, e.cancel(id).GetState())

	e.Restart(enginetest.WithModel(fake))
	run, err := e.try(id, fourCalls, false)
	require.NoError(t, err)
	assert.Equal(t, cancelled, run.GetState())

	assert.EqualValues(t, 4, e.resume(id, nil).GetStepCount())
	assert.Equal(t, finished, e.cancel(id).GetState(), "an ended run stays as it is")
}

func TestCancelStopsARunThatNeverPauses(t *testing.T) {
	e := start(t)
	id := e.background(`{eval: {expression: step}, limits: {max_steps: 1000000}}`)
	enginetest.Eventually(t, func() bool { return e.get(id).GetStepCount() > 3 })
	stopped := e.cancel(id)
	assert.Equal(t, cancelled, stopped.GetState())
	assert.Len(t, e.steps(id), int(stopped.GetStepCount()))
}

func TestAResumedRunGoesOnFromItsOwnState(t *testing.T) {
	e, fake := startWithModel(t, say("same"))
	id := e.run(`{input: q, eval: {model: {name: m}}, context: {simple: }, limits: {max_steps: 2, max_tokens: 1000}}`).GetId()
	e.Restart(enginetest.WithModel(fake))
	_, err := e.ResumeRun(t.Context(), &pb.ResumeRunRequest{RunId: id})
	assert.Equal(t, "LIMIT_REACHED", refused(t, err, codes.FailedPrecondition).Reason)

	run := e.resume(id, &pb.Limits{MaxSteps: 4})
	assert.Len(t, e.steps(id), 4)
	assert.EqualValues(t, 40, run.GetUsage().GetInputTokens())
	require.Len(t, fake.Requests(), 4)
	assert.Equal(t, []string{"user: q\nsame\nsame"}, chat(fake.Requests()[2].Messages))
	resp, err := e.GetRun(t.Context(), &pb.GetRunRequest{RunId: id})
	require.NoError(t, err)
	assert.EqualValues(t, 1000, resp.GetSpec().GetLimits().GetMaxTokens())

	cyclic := e.run(`{eval: {script: {outputs: [a, b, c, a, d]}}, stop: {cycle: }, limits: {max_steps: 3}}`).GetId()
	assert.EqualValues(t, 4, e.resume(cyclic, &pb.Limits{MaxSteps: 9}).GetStepCount())
	_, err = e.ResumeRun(t.Context(), &pb.ResumeRunRequest{RunId: cyclic})
	assert.Equal(t, "RUN_FINISHED", refused(t, err, codes.FailedPrecondition).Reason)
}

func TestAShutdownCancelsNothingAndItsCallerJoinsAgain(t *testing.T) {
	reply, held, _ := modeltest.HoldAt(2, ramble)
	e, fake := startWithModel(t, reply)
	result := make(chan *pb.Run)
	go func() {
		run, err := e.Run(t.Context(), enginetest.Spec(t, fourCalls), nil)
		assert.NoError(t, err)
		result <- run
	}()
	<-held
	e.Restart(enginetest.WithModel(fake))
	assert.Equal(t, finished, (<-result).GetState())
	assert.Len(t, fake.Requests(), 5, "only the call in flight is made again")
}

func TestARestartResumesBackgroundRuns(t *testing.T) {
	reply, held, _ := modeltest.HoldAt(2, ramble)
	e, fake := startWithModel(t, reply)
	id := e.background(fourCalls)
	<-held
	e.Restart(enginetest.WithModel(fake))
	assert.EqualValues(t, 4, e.await(id, finished).GetStepCount())
}

type panicking struct{ model.Client }

func (p panicking) Complete(ctx context.Context, request model.Request) (model.Reply, error) {
	if model.IdentityOf(ctx).Step == 2 {
		panic("in a run")
	}
	return p.Client.Complete(ctx, request)
}

func (p panicking) Check(m *pb.ModelEval) error {
	if m.GetName() == "bomb" {
		panic("in a handler")
	}
	return p.Client.Check(m)
}

func TestAPanicTakesNothingElseDown(t *testing.T) {
	fake := modeltest.New(t, ramble)
	e := start(t, enginetest.WithModel(fake), func(parts *setup.Server) { parts.Models = panicking{parts.Models} })
	_, err := e.try("", `eval: {model: {name: bomb}}`, false)
	_ = refused(t, err, codes.Internal)
	run := e.run(fourCalls)
	assert.Equal(t, "PANIC", run.GetErrorReason())
	assert.EqualValues(t, 1, run.GetStepCount())
	assert.Equal(t, finished, e.run(`eval: {script: {outputs: [a]}}`).GetState())
}

func TestDeleteAndGarbageCollectionSpareWhatRunsReferTo(t *testing.T) {
	e := start(t)
	gone := e.run(`eval: {script: {outputs: [shared, private]}}`)
	kept := e.run(`eval: {script: {outputs: [shared]}}`)
	_, err := e.DeleteRun(t.Context(), &pb.DeleteRunRequest{RunId: gone.GetId()})
	require.NoError(t, err)
	_, err = e.GetRun(t.Context(), &pb.GetRunRequest{RunId: gone.GetId()})
	_ = refused(t, err, codes.NotFound)

	freed, err := e.CollectGarbage(t.Context(), &pb.CollectGarbageRequest{})
	require.NoError(t, err)
	assert.Zero(t, freed.GetTexts(), "recent texts are spared by default")
	enginetest.Eventually(t, func() bool {
		_, err := e.CollectGarbage(t.Context(), &pb.CollectGarbageRequest{OlderThan: durationpb.New(0)})
		require.NoError(t, err)
		_, err = e.Text(t.Context(), gone.GetOutputHandle())
		return err != nil
	})
	assert.Equal(t, []string{"shared"}, e.outputs(kept.GetId()))
	assert.NotNil(t, e.prompt(kept.GetId(), 1).GetPrompt())
}
