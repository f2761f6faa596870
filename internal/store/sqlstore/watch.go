package sqlstore

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	pollInterval = 50 * time.Millisecond
	// After a slow poll the next one waits this many times as long, which keeps
	// polling to a twentieth of a core however many runs are watched.
	pollRestFactor = 20
	maxPollRest    = time.Second
	keysPerQuery   = 64
)

// Watchers notifies the watchers of runs about commits. It polls only while there are
// some, and then reads only runs that are newly watched or may have been missed.
type Watchers struct {
	db     DB
	missed func() bool
	ctx    context.Context
	cancel context.CancelFunc
	poller sync.WaitGroup

	mu        sync.Mutex
	byRun     map[int64][]*watcher
	unchecked map[int64]bool
	polling   bool
}

type watcher struct {
	changed func(store.Change)
	stopped atomic.Bool

	mu  sync.Mutex // Keeps calls in order.
	seq int64
}

// NewWatchers takes a cheap function that reports whether, since its last call,
// there may have been commits that Notify wasn't told of.
func NewWatchers(db DB, missed func() bool) *Watchers {
	ctx, cancel := context.WithCancel(context.Background())
	return &Watchers{db: db, missed: missed, ctx: ctx, cancel: cancel, byRun: map[int64][]*watcher{}, unchecked: map[int64]bool{}}
}

// Watch implements store.Runs.
func (s *Store) Watch(run store.Run, changed func(store.Change)) (stop func()) {
	w := &watcher{changed: changed, seq: run.Seq}
	s.watchers.add(run.Key, w)
	return func() { s.watchers.remove(run.Key, w) }
}

func (ws *Watchers) add(key int64, w *watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.byRun[key] = append(ws.byRun[key], w)
	// The run may have moved on since the caller read it.
	ws.unchecked[key] = true
	if !ws.polling && ws.ctx.Err() == nil {
		ws.polling = true
		ws.poller.Go(ws.poll)
	}
}

func (ws *Watchers) remove(key int64, w *watcher) {
	w.stopped.Store(true)
	ws.mu.Lock()
	defer ws.mu.Unlock()
	// Notify may be reading the old slice.
	ws.byRun[key] = slices.DeleteFunc(slices.Clone(ws.byRun[key]), func(other *watcher) bool { return other == w })
	if len(ws.byRun[key]) == 0 {
		delete(ws.byRun, key)
		delete(ws.unchecked, key)
	}
}

// Notify passes a change on to the run's watchers, unless they know a later one.
func (ws *Watchers) Notify(key int64, change store.Change) {
	ws.mu.Lock()
	watchers := ws.byRun[key]
	ws.mu.Unlock()
	for _, w := range watchers {
		w.notify(change)
	}
}

func (w *watcher) notify(change store.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	seq := change.Seq
	if change.Deleted {
		seq = math.MaxInt64
	}
	if seq > w.seq && !w.stopped.Load() {
		change.Seq = max(change.Seq, w.seq+1)
		w.seq = seq
		w.changed(change)
	}
}

// Close waits for polling to end.
func (ws *Watchers) Close() {
	ws.mu.Lock()
	ws.cancel()
	ws.mu.Unlock()
	ws.poller.Wait()
}

func (ws *Watchers) poll() {
	timer := time.NewTimer(pollInterval)
	defer timer.Stop()
	for failed := false; ; {
		select {
		case <-ws.ctx.Done():
			return
		case <-timer.C:
		}
		keys, watched := ws.runsToPoll(ws.missed() || failed)
		if !watched {
			return
		}
		start := time.Now()
		failed = ws.check(keys) != nil
		timer.Reset(min(max(pollInterval, pollRestFactor*time.Since(start)), maxPollRest))
	}
}

// runsToPoll returns the runs to read. If none is watched, polling ends.
func (ws *Watchers) runsToPoll(all bool) (keys []int64, watched bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if all {
		keys = slices.Collect(maps.Keys(ws.byRun))
	} else {
		keys = slices.Collect(maps.Keys(ws.unchecked))
	}
	clear(ws.unchecked)
	ws.polling = len(ws.byRun) > 0
	return keys, ws.polling
}

// check reads neighbouring keys with one query, as live runs' keys mostly are.
func (ws *Watchers) check(keys []int64) error {
	for slices.Sort(keys); len(keys) > 0; {
		near, _ := slices.BinarySearch(keys, keys[0]+keysPerQuery)
		standings, err := ws.readChanges(keys[0], keys[near-1])
		if err != nil {
			return err
		}
		for _, key := range keys[:near] {
			change, found := standings[key]
			change.Deleted = !found
			ws.Notify(key, change)
		}
		keys = keys[near:]
	}
	return nil
}

func (ws *Watchers) readChanges(first, last int64) (map[int64]store.Change, error) {
	standings := make(map[int64]store.Change, last-first+1)
	return standings, ws.db.Read(ws.ctx, func(tx Tx) error {
		clear(standings)
		var key, seq, state int64
		return tx.Query(`SELECT key, seq, state FROM runs WHERE key BETWEEN $1 AND $2`, []any{first, last}, func(row Row) error {
			err := row.Scan(&key, &seq, &state)
			standings[key] = store.Change{Seq: seq, State: pb.RunState(state)}
			return err
		})
	})
}
