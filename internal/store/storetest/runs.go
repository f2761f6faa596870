package storetest

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func runTests() map[string]func(*fixture) {
	return map[string]func(*fixture){
		"RunOutlivesItsProcess":      runOutlivesItsProcess,
		"IDsAreExactBytes":           idsAreExactBytes,
		"StepsAreStoredWhole":        stepsAreStoredWhole,
		"StepSpans":                  stepSpans,
		"OneOfRacingCommitsWins":     oneOfRacingCommitsWins,
		"FailedWritesStoreNothing":   failedWritesStoreNothing,
		"CommitReportsItsOutcome":    commitReportsItsOutcome,
		"UpdateRunNeverStarves":      updateRunNeverStarves,
		"ListRuns":                   listRuns,
		"DeletedKeysAreNotUsedAgain": deletedKeysAreNotUsedAgain,
		"ClosedStoreRefuses":         closedStoreRefuses,
	}
}

func runOutlivesItsProcess(f *fixture) {
	run := f.create("a", 2)
	require.EqualValues(f, 3, run.Seq)
	require.NoError(f, f.store.Close())

	f = f.another()
	f.requireSame(run, f.get("a"))
	require.Equal(f, []string{"a1", "a2"}, f.outputs(run, 1, 2))
	require.Equal(f, "input of a", f.read(run.Head.InputHandle))
}

func idsAreExactBytes(f *fixture) {
	ids := []string{"a", "A", "a ", "a\x00", "a\x00b", "é", "e\u0301", "%", "'; DROP TABLE runs; --", `\x61`, "1", "01"}
	for _, id := range ids {
		f.create(id, 0)
	}
	for _, id := range ids {
		require.Equal(f, id, f.get(id).Head.Run.Id)
		head, texts := NewHead(id)
		_, err := f.store.CreateRun(f.ctx, head, texts)
		f.requireFault(err, fault.AlreadyExists, store.ReasonRunExists)
	}
	for _, id := range []string{"", "_", "a\x00c"} {
		_, err := f.store.GetRun(f.ctx, id)
		f.requireFault(err, fault.NotFound, store.ReasonRunNotFound)
	}
}

func stepsAreStoredWhole(f *fixture) {
	run := f.create("a", 0)
	output, feedback := store.NewText(""), store.NewText(strings.Repeat("\x00\xff long ", 20_000))
	step := &record.Step{
		Step:  &pb.Step{Number: 1, OutputHandle: output.Handle, Warnings: []string{"w"}, ExitCode: proto.Int32(0)},
		Notes: [][]byte{{0, 1}, {}},
	}
	commit := func(text store.Text) {
		given := proto.CloneOf(step)
		require.NoError(f, f.store.Commit(f.ctx, run, store.Turn{Steps: []*record.Step{given}, Texts: []store.Text{text}}))
		f.requireSame(step, given)
		run.Seq++
	}
	commit(output)
	f.requireSame([]store.Step{{Record: step}}, f.steps(run, store.StepSpan{First: 1, Last: 9}))

	step.Step.FeedbackHandle = feedback.Handle
	commit(feedback)
	f.requireSame([]store.Step{{Record: step, Feedback: feedback.Data}}, f.steps(run, store.StepSpan{First: 1, Last: 9}))
	f.requireSame([]store.Step{{Record: step}}, f.steps(run, store.StepSpan{First: 1, Last: 9, NoTexts: true}))
}

func stepSpans(f *fixture) {
	f.create("before", 1)
	run := f.create("a", 0)
	f.create("after", 1)
	var turn store.Turn
	var all []string
	for number := range int32(300) {
		text := store.NewText(fmt.Sprintf("%1000d", number))
		all, turn.Texts = append(all, text.Data), append(turn.Texts, text)
		turn.Steps = append(turn.Steps, &record.Step{Step: &pb.Step{Number: number + 1, OutputHandle: text.Handle}})
	}
	require.NoError(f, f.store.Commit(f.ctx, run, turn))

	require.Equal(f, all, f.outputs(run, math.MinInt32, math.MaxInt32))
	require.Equal(f, all[9:265], f.outputs(run, 10, 265))
	require.Empty(f, f.outputs(run, 301, math.MaxInt32))
	require.Empty(f, f.outputs(run, math.MaxInt32, math.MaxInt32))
	require.Empty(f, f.outputs(run, 2, 1))
	require.Len(f, f.steps(run, store.StepSpan{First: 1, Last: 300, MaxBytes: 1}), 1)
	require.Len(f, f.steps(run, store.StepSpan{First: 1, Last: 300, MaxBytes: 2500}), 3)
}

func oneOfRacingCommitsWins(f *fixture) {
	f.create("a", 0)
	processes := []*fixture{f, f.another()}
	for round := range int32(5) {
		runs, errs := make([]store.Run, 8), make([]error, 8)
		for i := range runs {
			runs[i] = f.get("a")
		}
		var racers sync.WaitGroup
		for i := range runs {
			racers.Go(func() { errs[i] = TakeStep(f.ctx, processes[i%2].store, &runs[i], fmt.Sprint(round, "by", i)) })
		}
		racers.Wait()
		var winners []string
		for i, err := range errs {
			if output := fmt.Sprint(round, "by", i); err == nil {
				winners = append(winners, output)
			} else {
				f.requireFault(err, fault.Aborted, store.ReasonStale)
				f.requireGone(store.NewText(output).Handle)
			}
		}
		require.Len(f, winners, 1)
		require.Equal(f, winners, f.outputs(f.get("a"), round+1, 99))
	}
}

// The failing writes get half way, among others that may share their commit.
func failedWritesStoreNothing(f *fixture) {
	runs, errs := make([]store.Run, 12), make([]error, 12)
	for i := range runs {
		runs[i] = f.create(fmt.Sprint(i), 0)
	}
	broken := store.Turn{Steps: []*record.Step{{Step: &pb.Step{Number: 1}}}, Texts: []store.Text{{Handle: "no handle"}}}
	var writers sync.WaitGroup
	for i := range runs {
		writers.Go(func() {
			for range 5 {
				if i%3 == 0 {
					errs[i] = f.store.Commit(f.ctx, runs[i], broken)
				} else if errs[i] == nil {
					errs[i] = TakeStep(f.ctx, f.store, &runs[i], "x")
				}
			}
		})
	}
	writers.Wait()
	for i, run := range runs {
		f.requireSame(run, f.get(fmt.Sprint(i)))
		require.Len(f, f.outputs(run, 1, 99), int(run.Seq-1))
		require.Equal(f, i%3 == 0, errs[i] != nil, errs[i])
	}

	head, texts := NewHead("lacks its input")
	_, err := f.store.CreateRun(f.ctx, head, texts[:1])
	f.requireFault(err, fault.NotFound, store.ReasonHandleNotFound)
	f.requireGone(texts[0].Handle)
	f.create("lacks its input", 0)
}

func commitReportsItsOutcome(f *fixture) {
	run := f.create("a", 0)
	for range 20 {
		ctx, cancel := context.WithCancel(f.ctx)
		go cancel()
		if err := TakeStep(ctx, f.store, &run, "x"); err != nil {
			require.ErrorIs(f, err, context.Canceled)
		}
		require.Equal(f, run.Seq, f.get("a").Seq)
	}
}

func updateRunNeverStarves(f *fixture) {
	f.create("a", 0)
	var updaters sync.WaitGroup
	for _, process := range []*fixture{f, f, f.another()} {
		updaters.Go(func() {
			for range 10 {
				_, err := process.store.UpdateRun(f.ctx, "a", func(head *record.Head) bool {
					head.ElapsedNanos++
					return true
				})
				assert.NoError(f, err)
			}
		})
	}
	updaters.Wait()
	run, err := f.store.UpdateRun(f.ctx, "a", func(*record.Head) bool { return false })
	require.NoError(f, err)
	require.EqualValues(f, 30, run.Head.ElapsedNanos)
	require.EqualValues(f, 31, run.Seq)
	f.requireSame(run, f.get("a"))

	_, err = f.store.UpdateRun(f.ctx, "b", func(*record.Head) bool { return true })
	f.requireFault(err, fault.NotFound, store.ReasonRunNotFound)
}

func listRuns(f *fixture) {
	long := strings.Repeat("long ", 4000)
	for i, labels := range []map[string]string{
		{"k": "v"}, {"k": "V"}, {"k": "v", "x": "y"}, {"kv": ""}, {"k": "v\x00", long: long}, nil, {"k": "v", "x": "y", "z": ""},
	} {
		head, texts := NewHead(fmt.Sprint(i))
		head.Run.Labels = labels
		_, err := f.store.CreateRun(f.ctx, head, texts)
		require.NoError(f, err)
	}
	finished := f.get("2")
	finished.Head.Run.State = pb.RunState_RUN_STATE_FINISHED
	require.NoError(f, f.store.Commit(f.ctx, finished, store.Turn{}))

	for want, filter := range map[string]store.RunFilter{
		"6543210": {},
		"65":      {Limit: 2},
		"10":      {BeforeKey: finished.Key},
		"2":       {State: pb.RunState_RUN_STATE_FINISHED},
		"620":     {Labels: map[string]string{"k": "v"}},
		"60":      {Labels: map[string]string{"k": "v"}, State: pb.RunState_RUN_STATE_RUNNING},
		"0":       {Labels: map[string]string{"k": "v"}, BeforeKey: finished.Key, Limit: 1},
		"62":      {Labels: map[string]string{"k": "v", "x": "y"}},
		"6":       {Labels: map[string]string{"k": "v", "x": "y", "z": ""}},
		"4":       {Labels: map[string]string{"k": "v\x00", long: long}},
		"3":       {Labels: map[string]string{"kv": ""}},
		"":        {Labels: map[string]string{"k": "%"}},
	} {
		runs, err := f.store.ListRuns(f.ctx, filter)
		require.NoError(f, err)
		got := ""
		for _, run := range runs {
			got += run.Head.Run.Id
		}
		require.Equal(f, want, got)
	}
}

func deletedKeysAreNotUsedAgain(f *fixture) {
	run := f.create("a", 2)
	old := run
	old.Seq--
	f.requireFault(f.store.DeleteRun(f.ctx, old), fault.Aborted, store.ReasonStale)
	require.NoError(f, f.store.DeleteRun(f.ctx, run))
	_, err := f.store.GetRun(f.ctx, "a")
	f.requireFault(err, fault.NotFound, store.ReasonRunNotFound)
	require.Empty(f, f.outputs(run, 1, 2))

	require.Greater(f, f.another().create("a", 2).Key, run.Key)
	f.requireFault(f.store.Commit(f.ctx, run, store.Turn{}), fault.Aborted, store.ReasonStale)
	f.requireFault(f.store.DeleteRun(f.ctx, run), fault.Aborted, store.ReasonStale)
}

func closedStoreRefuses(f *fixture) {
	run := f.create("a", 0)
	require.NoError(f, f.store.Close())
	_, err := f.store.GetRun(f.ctx, "a")
	f.requireFault(err, fault.Unavailable, store.ReasonUnavailable)
	f.requireFault(f.store.Commit(f.ctx, run, store.Turn{}), fault.Unavailable, store.ReasonUnavailable)
	f.store.Watch(run, func(store.Change) {})()
}
