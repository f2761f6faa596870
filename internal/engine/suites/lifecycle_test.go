package suites_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/engine/suites"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func collectAll() *pb.CollectGarbageRequest {
	return &pb.CollectGarbageRequest{OlderThan: durationpb.New(1)}
}

// stuckAtThree makes a suite of five samples, whose third hangs the first time.
func stuckAtThree(t *testing.T) (f *fixture, awaitStuck func() modeltest.Request) {
	stuck := make(chan modeltest.Request, 1)
	var hung atomic.Bool
	f = newFixture(t, func(r modeltest.Request) modeltest.Response {
		if lastMessage(r) == "3" && hung.CompareAndSwap(false, true) {
			stuck <- r
			return modeltest.Response{Hang: true}
		}
		return echo(r)
	})
	f.create(askModel, numbered(5)...)
	return f, func() modeltest.Request { return <-stuck }
}

func (f *fixture) startOneAtATime() {
	_, err := f.StartSuite(f.t.Context(), &pb.StartSuiteRequest{SuiteId: "s", Concurrency: 1, Background: true})
	require.NoError(f.t, err)
}

func (f *fixture) requireOnlyThreeRepeated() {
	f.t.Helper()
	requireMean(f.t, f.finish(&pb.StartSuiteRequest{})[0].GetScores()[0].GetValue(), 1, 5)
	require.Equal(f.t, map[string]int{"1": 1, "2": 1, "3": 2, "4": 1, "5": 1}, f.asked("m"))
}

func TestAServerResumesItsSuitesByItself(t *testing.T) {
	f, awaitStuck := stuckAtThree(t)
	f.startOneAtATime()
	awaitStuck()
	f.Restart(enginetest.WithModel(f.fake))
	enginetest.Eventually(t, func() bool { return f.suite().GetState() == pb.SuiteState_SUITE_STATE_FINISHED })
	f.requireOnlyThreeRepeated()
}

func TestCancelStopsTheCallsAndStartResumes(t *testing.T) {
	f, awaitStuck := stuckAtThree(t)
	f.startOneAtATime()
	call := awaitStuck()
	_, err := f.DeleteSuite(t.Context(), &pb.DeleteSuiteRequest{SuiteId: "s"})
	requireRefused(t, err, codes.FailedPrecondition, "cancel it first")
	cancelled, err := f.CancelSuite(t.Context(), &pb.CancelSuiteRequest{SuiteId: "s"})
	require.NoError(t, err)
	require.Equal(t, pb.SuiteState_SUITE_STATE_CANCELLED, cancelled.GetSuite().GetState())
	require.EqualValues(t, 2, cancelled.GetSuite().GetProgress().GetDone())
	<-call.Context.Done()
	f.requireOnlyThreeRepeated()
}

func TestASuiteStopsWhenItsLastCallerLeaves(t *testing.T) {
	f, awaitStuck := stuckAtThree(t)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	go func() { _, _ = f.StartSuite(ctx, &pb.StartSuiteRequest{SuiteId: "s", Concurrency: 1}) }()
	call := awaitStuck()
	leave()
	<-call.Context.Done()
	require.Equal(t, pb.SuiteState_SUITE_STATE_CANCELLED, f.suite().GetState())
	f.requireOnlyThreeRepeated()
}

func TestCancellingOneRunFailsOnlyThatSample(t *testing.T) {
	f, awaitStuck := stuckAtThree(t)
	f.startOneAtATime()
	awaitStuck()
	_, err := f.CancelRun(t.Context(), &pb.CancelRunRequest{RunId: "s.s3.v1.e1"})
	require.NoError(t, err)
	v := f.finish(&pb.StartSuiteRequest{})[0]
	require.EqualValues(t, 1, v.GetFailed())
	requireMean(t, v.GetScores()[0].GetValue(), 1, 4)
	f.finish(&pb.StartSuiteRequest{RetryFailed: true})
	f.requireOnlyThreeRepeated()
}

func TestNewScorersReachARunningSuite(t *testing.T) {
	f, awaitStuck := stuckAtThree(t)
	f.startOneAtATime()
	awaitStuck()
	score := f.finish(&pb.StartSuiteRequest{Scorers: parse(t, "scorers: [expression: int(answer) > 1]").GetScorers()})[0].GetScores()[0]
	require.Equal(t, "expression", score.GetScorer())
	requireMean(t, score.GetValue(), 0.8, 5)
	require.Equal(t, 1, f.asked("m")["1"])
}

func TestRunsOverlapUpToTheConcurrency(t *testing.T) {
	var waiting, most atomic.Int32
	full := make(chan struct{})
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		now := waiting.Add(1)
		defer waiting.Add(-1)
		if now > 3 {
			most.Store(now)
		}
		if r.Index == 2 {
			close(full)
		}
		<-full
		return echo(r)
	})
	f.create(askModel, numbered(12)...)
	f.finish(&pb.StartSuiteRequest{Concurrency: 3})
	require.Zero(t, most.Load())
}

func TestWatchFollowsASuiteToItsEnd(t *testing.T) {
	f := newFixture(t, echo)
	f.create(askModel, numbered(3)...)
	stream, err := f.WatchSuite(t.Context(), &pb.WatchSuiteRequest{SuiteId: "s"})
	require.NoError(t, err)
	last, err := stream.Recv()
	require.NoError(t, err)
	require.Equal(t, pb.SuiteState_SUITE_STATE_CREATED, last.GetSuite().GetState())
	f.startOneAtATime()
	for {
		event, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		last = event
	}
	require.Equal(t, pb.SuiteState_SUITE_STATE_FINISHED, last.GetSuite().GetState())
	require.EqualValues(t, 30, last.GetSuite().GetProgress().GetUsage().GetInputTokens())
}

type noLauncher struct{}

func (noLauncher) Launch(context.Context, string) error { return nil }

func TestDrivesThatRaceOrAreCutShortCountEachRunOnce(t *testing.T) {
	var worker *suites.Service
	var interrupt atomic.Pointer[context.CancelFunc]
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		if r.Index == 5 {
			(*interrupt.Load())()
		}
		return echo(r)
	}, func(parts *setup.Server) {
		parts.SuiteLauncher = noLauncher{}
		newDriver := parts.NewDriver
		parts.NewDriver = func(engine *runs.Engine) runs.Driver {
			worker = suites.New(parts.Store, engine, parts.Models, parts.Commands, noLauncher{})
			return newDriver(engine)
		}
	})
	f.create(askModel+"epochs: 2", numbered(15)...)
	f.startOneAtATime()
	ctx, cancel := context.WithCancel(t.Context())
	interrupt.Store(&cancel)
	require.ErrorIs(t, worker.Drive(ctx, "s"), context.Canceled)
	require.Equal(t, pb.SuiteState_SUITE_STATE_RUNNING, f.suite().GetState())

	var racers errgroup.Group
	for range 4 {
		racers.Go(func() error { return worker.Drive(t.Context(), "s") })
	}
	require.NoError(t, racers.Wait())
	require.NoError(t, worker.Drive(t.Context(), "gone"))
	requireMean(t, f.finish(&pb.StartSuiteRequest{})[0].GetScores()[0].GetValue(), 1, 15)
	require.EqualValues(t, 30, f.suite().GetProgress().GetUsage().GetModelCalls())
	require.LessOrEqual(t, len(f.fake.Requests()), 31, "only the call in flight is repeated")
}

func TestDeleteTakesTheRunsAndSparesForks(t *testing.T) {
	f := newFixture(t, echo)
	f.run(askModel, numbered(2)...)
	_, err := f.ForkRun(t.Context(), &pb.ForkRunRequest{RunId: f.results()[0].GetRunId(), AfterStep: 1, NewRunId: "mine"})
	require.NoError(t, err)
	_, err = f.DeleteSuite(t.Context(), &pb.DeleteSuiteRequest{SuiteId: "s"})
	require.NoError(t, err)
	left, err := f.ListRuns(t.Context(), &pb.ListRunsRequest{})
	require.NoError(t, err)
	require.Len(t, left.GetRuns(), 1)
	require.Equal(t, "mine", left.GetRuns()[0].GetId())

	f.run(askModel, numbered(2)...)
	require.Equal(t, map[string]int{"1": 2, "2": 2}, f.asked("m"), "its id starts afresh")
}
