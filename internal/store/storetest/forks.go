package storetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
)

func forkTests() map[string]func(*fixture) {
	return map[string]func(*fixture){
		"ForkOutlivesItsAncestors": forkOutlivesItsAncestors,
		"RandomFamilies":           randomFamilies,
		"ForkRacesDelete":          forkRacesDelete,
	}
}

func (f *fixture) tryFork(parent store.Run, id string, after int32) (store.Run, error) {
	head, texts := NewHead(id)
	head.Run.StepCount, head.Run.ParentRunId = after, parent.Head.Run.Id
	own := &record.Ancestor{Key: parent.Key, LastStep: after, SpecHandle: parent.Head.SpecHandle, InputHandle: parent.Head.InputHandle}
	for _, ancestor := range append(slices.Clone(parent.Head.Ancestors), own) {
		ancestor = proto.CloneOf(ancestor)
		ancestor.LastStep = min(ancestor.LastStep, after)
		head.Ancestors = append(head.Ancestors, ancestor)
	}
	return f.store.CreateRun(f.ctx, head, texts)
}

func (f *fixture) fork(parent store.Run, id string, after int32, steps int) store.Run {
	f.Helper()
	run, err := f.tryFork(parent, id, after)
	require.NoError(f, err)
	f.takeSteps(&run, steps)
	return run
}

func forkOutlivesItsAncestors(f *fixture) {
	a := f.create("a", 4)
	b := f.fork(a, "b", 2, 3)
	c := f.fork(b, "c", 3, 1)
	require.NoError(f, f.store.DeleteRun(f.ctx, a))
	require.NoError(f, f.store.DeleteRun(f.ctx, b))
	require.EqualValues(f, 4, f.collect().Texts, "a3, a4, b4 and b5")

	require.Equal(f, []string{"a1", "a2", "b3", "c4"}, f.outputs(c, 1, 9))
	require.Equal(f, []string{"a2", "b3"}, f.outputs(c, 2, 3))
	require.Len(f, f.steps(c, store.StepSpan{First: 2, Last: 9, MaxBytes: 1}), 1)
	require.Equal(f, "spec of a", f.read(a.Head.SpecHandle))
	_, err := f.tryFork(a, "late", 3)
	f.requireFault(err, fault.NotFound, store.ReasonRunNotFound)

	require.NoError(f, f.store.DeleteRun(f.ctx, c))
	require.EqualValues(f, 10, f.collect().Texts, "four steps, three specs and three inputs")
}

// Whatever is forked and deleted, each run reads as if its steps were copies,
// and nothing is left at the end.
func randomFamilies(f *fixture) {
	random := rand.New(rand.NewPCG(1, 2))
	runs := []store.Run{f.create("root", 3)}
	want := map[int64][]string{runs[0].Key: {"root1", "root2", "root3"}}
	for i := range 50 {
		at := random.IntN(len(runs))
		if run := runs[at]; random.IntN(5) < 2 && len(runs) > 1 {
			require.NoError(f, f.store.DeleteRun(f.ctx, run))
			runs = slices.Delete(runs, at, at+1)
			f.collect()
		} else {
			id, after := fmt.Sprint("run", i, "."), random.Int32N(run.Head.Run.StepCount+1)
			fork := f.fork(run, id, after, 2)
			runs = append(runs, fork)
			want[fork.Key] = append(slices.Clone(want[run.Key][:after]), fmt.Sprint(id, after+1), fmt.Sprint(id, after+2))
		}
		for _, run := range runs {
			require.Equal(f, want[run.Key], f.outputs(run, 1, math.MaxInt32))
		}
	}
	for _, run := range runs {
		require.NoError(f, f.store.DeleteRun(f.ctx, run))
	}
	f.collect()
	for _, outputs := range want {
		f.requireGone(store.NewText(outputs[len(outputs)-1]).Handle)
		f.requireGone(store.NewText(outputs[0]).Handle)
	}
}

func forkRacesDelete(f *fixture) {
	other := f.another()
	for i := range 20 {
		id := fmt.Sprint("run", i, ".")
		parent := f.create(id, 1)
		var deleter sync.WaitGroup
		var deleteErr error
		deleter.Go(func() { deleteErr = other.store.DeleteRun(f.ctx, parent) })
		fork, err := f.tryFork(parent, id+"fork", 1)
		deleter.Wait()
		require.NoError(f, deleteErr)
		if err != nil {
			f.requireFault(err, fault.NotFound, store.ReasonRunNotFound)
		} else {
			require.Equal(f, []string{id + "1"}, f.outputs(fork, 1, 1))
		}
	}
}
