package storetest

import (
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func watchTests() map[string]func(*fixture) {
	return map[string]func(*fixture){
		"WatchInOneProcess":    watchInOneProcess,
		"WatchAcrossProcesses": watchAcrossProcesses,
		"WatchStartedLate":     watchStartedLate,
		"WatchManyRuns":        watchManyRuns,
	}
}

// Watcher remembers the last change to a run.
type Watcher struct {
	Stop func()
	mu   sync.Mutex
	last store.Change
}

// Watch starts a Watcher.
func Watch(runs store.Runs, run store.Run) *Watcher {
	w := &Watcher{}
	w.Stop = runs.Watch(run, func(change store.Change) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.last = change
	})
	return w
}

// Last returns the zero Change until there is one.
func (w *Watcher) Last() store.Change {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last
}

// Await fails the test unless the watcher comes to this change.
func (w *Watcher) Await(t require.TestingT, want store.Change) {
	for deadline := time.Now().Add(30 * time.Second); w.Last() != want && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	require.Equal(t, want, w.Last())
}

func running(seq int64) store.Change {
	return store.Change{Seq: seq, State: pb.RunState_RUN_STATE_RUNNING}
}

func watchInOneProcess(f *fixture) {
	run := f.create("a", 0)
	kept, stopped, unrelated := Watch(f.store, run), Watch(f.store, run), Watch(f.store, f.create("b", 0))
	f.takeSteps(&run, 1)
	require.Equal(f, running(2), kept.Last(), "told before Commit returns")
	stopped.Stop()
	stopped.Stop()
	require.NoError(f, f.store.DeleteRun(f.ctx, run))
	require.True(f, kept.Last().Deleted)
	require.Equal(f, running(2), stopped.Last())
	require.Zero(f, unrelated.Last())
}

func watchAcrossProcesses(f *fixture) {
	run := f.create("a", 0)
	watcher := Watch(f.another().store, run)
	f.takeSteps(&run, 3)
	watcher.Await(f, running(4))

	run, err := f.store.UpdateRun(f.ctx, "a", func(head *record.Head) bool {
		head.Run.State = pb.RunState_RUN_STATE_CANCELLED
		return true
	})
	require.NoError(f, err)
	watcher.Await(f, store.Change{Seq: 5, State: pb.RunState_RUN_STATE_CANCELLED})

	require.NoError(f, f.store.DeleteRun(f.ctx, run))
	watcher.Await(f, store.Change{Seq: 6, Deleted: true})
}

func watchStartedLate(f *fixture) {
	run := f.create("a", 0)
	for range 3 {
		read := run
		f.takeSteps(&run, 1)
		watcher := Watch(f.store, read)
		watcher.Await(f, running(run.Seq))
		watcher.Stop()
	}
}

func watchManyRuns(f *fixture) {
	other := f.another()
	runs, watchers := make([]store.Run, 70), make([]*Watcher, 70)
	for i := range runs {
		runs[i] = f.create(fmt.Sprint(i), 0)
		watchers[i] = Watch(other.store, runs[i])
	}
	for i := range runs {
		f.takeSteps(&runs[i], 1)
	}
	for _, watcher := range watchers {
		watcher.Await(f, running(2))
	}
}
