package runs

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/engine/telemetry"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// DefaultMaxRuns is how many runs a process drives at once. Others queue.
const DefaultMaxRuns = 10_000

// Local drives each run in a goroutine of this process.
type Local struct {
	engine   *Engine
	presence store.Presence
	slots    chan struct{}

	// draining ends when no new turn may begin, and calls when those in flight must stop.
	draining, calls context.Context
	drain, abort    context.CancelFunc
	workers         sync.WaitGroup

	mu sync.Mutex
	// driven holds the runs with a goroutine. True asks it to look at its run
	// once more before it ends, since that may be running again.
	driven map[string]bool
}

// NewLocal returns a Parts.NewDriver. maxRuns of zero means DefaultMaxRuns.
func NewLocal(presence store.Presence, maxRuns int) func(*Engine) Driver {
	if maxRuns <= 0 {
		maxRuns = DefaultMaxRuns
	}
	return func(e *Engine) Driver {
		l := &Local{engine: e, presence: presence, slots: make(chan struct{}, maxRuns), driven: map[string]bool{}}
		l.draining, l.drain = context.WithCancel(context.Background())
		l.calls, l.abort = context.WithCancel(context.Background())
		if e.parts.Served {
			l.workers.Go(l.adoptOrphans)
		}
		return l
	}
}

// Owner names this process.
func (l *Local) Owner() string { return l.presence.Self() }

// Drive starts a run's goroutine, unless another live process owns the run.
func (l *Local) Drive(ctx context.Context, run store.Run) error {
	id, owner := run.Head.GetRun().GetId(), run.Head.GetOwner()
	if owner != l.Owner() {
		if l.presence.Alive(owner) {
			return nil
		}
		if _, err := l.engine.parts.Store.UpdateRun(ctx, id, func(head *record.Head) bool {
			if head.GetOwner() != owner || head.GetRun().GetState() != pb.RunState_RUN_STATE_RUNNING {
				return false
			}
			// A server's run stays one, so that the next server resumes it if this process dies too.
			head.Owner, head.Served = l.Owner(), head.GetServed() || l.engine.parts.Served
			return true
		}); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.draining.Err() != nil {
		return nil
	}
	_, started := l.driven[id]
	if l.driven[id] = started; !started {
		calls := telemetry.WithSpanOf(l.calls, ctx)
		l.workers.Go(func() { l.work(calls, id) })
	}
	return nil
}

// Close waits for the turns in flight, and interrupts them when ctx ends.
func (l *Local) Close(ctx context.Context) {
	l.mu.Lock()
	l.drain()
	l.mu.Unlock()
	stop := context.AfterFunc(ctx, l.abort)
	l.workers.Wait()
	stop()
	l.abort()
}

func (l *Local) work(ctx context.Context, id string) {
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-l.draining.Done():
		return
	}
	for again := true; again; {
		l.engine.TakeTurns(l.draining, ctx, id, nil)
		l.mu.Lock()
		if again = l.driven[id]; again {
			l.driven[id] = false
		} else {
			delete(l.driven, id)
		}
		l.mu.Unlock()
	}
}

// adoptOrphans resumes the runs that a dead server was driving: at once, and
// again from time to time, since another server may share the database.
func (l *Local) adoptOrphans() {
	for l.draining.Err() == nil {
		others, err := l.adoptOnce()
		if err != nil && l.draining.Err() == nil {
			l.engine.parts.Logger.Error("runs can't be resumed yet", "error", err)
		}
		if others || err != nil {
			sleep(l.draining, time.Second)
		} else {
			sleep(l.draining, 30*time.Second)
		}
	}
}

// adoptOnce reports whether it saw runs of another server.
func (l *Local) adoptOnce() (others bool, err error) {
	filter := store.RunFilter{State: pb.RunState_RUN_STATE_RUNNING, Limit: 256}
	for {
		runs, err := l.engine.parts.Store.ListRuns(l.draining, filter)
		if err != nil || len(runs) == 0 {
			return others, err
		}
		// Claims made together share a commit.
		var claims errgroup.Group
		for _, run := range runs {
			if run.Head.GetServed() && run.Head.GetOwner() != l.Owner() {
				others = true
				claims.Go(func() error { return l.Drive(l.draining, run) })
			}
		}
		if err := claims.Wait(); err != nil {
			return others, err
		}
		filter.BeforeKey = runs[len(runs)-1].Key
	}
}
