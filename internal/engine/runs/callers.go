package runs

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// callers tracks the requests in this process that wait for each run.
type callers struct {
	mu   sync.Mutex
	runs map[string]*waiters
}

type waiters struct {
	waiting map[chan error]struct{}
	// background says that someone has since asked for the run in the background.
	background bool
}

// join returns a channel for the faults that keep the run from going on.
func (c *callers) join(id string) chan error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runs == nil {
		c.runs = map[string]*waiters{}
	}
	if c.runs[id] == nil {
		c.runs[id] = &waiters{waiting: map[chan error]struct{}{}}
	}
	failed := make(chan error, 1)
	c.runs[id].waiting[failed] = struct{}{}
	return failed
}

// leave reports whether no one is left who wants the run.
func (c *callers) leave(id string, failed chan error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.runs[id]
	if delete(a.waiting, failed); len(a.waiting) > 0 {
		return false
	}
	delete(c.runs, id)
	return !a.background
}

func (c *callers) markBackground(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.runs[id]; a != nil {
		a.background = true
	}
}

func (c *callers) notifyError(id string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.runs[id]; a != nil {
		for failed := range a.waiting {
			signal(failed, err)
		}
	}
}

// signal never blocks: if a value is already queued, this one is dropped.
func signal[T any](to chan T, value T) {
	select {
	case to <- value:
	default:
	}
}

// driveAndWait makes sure that a run is driven and, unless in the background, waits until it
// has ended or waits for the caller.
func (e *Engine) driveAndWait(ctx context.Context, run store.Run, background bool) (*pb.Run, error) {
	id := run.Head.GetRun().GetId()
	if run.Head.GetRun().GetState() != pb.RunState_RUN_STATE_RUNNING {
		return e.runReply(ctx, run)
	}
	if background {
		e.callers.markBackground(id)
		if err := e.driver.Drive(context.WithoutCancel(ctx), run); err != nil {
			return nil, err
		}
		return e.runReply(ctx, run)
	}
	failed := e.callers.join(id)
	stopped, err := e.await(ctx, run, failed)
	if last := e.callers.leave(id, failed); last && err != nil && ctx.Err() != nil && !e.isClosing() {
		err = errors.Join(err, e.abandon(context.WithoutCancel(ctx), id))
	}
	if err != nil {
		return nil, err
	}
	return e.runReply(ctx, stopped)
}

func (e *Engine) await(ctx context.Context, run store.Run, failed <-chan error) (store.Run, error) {
	changed := make(chan struct{}, 1)
	defer e.parts.Store.Watch(run, func(change store.Change) {
		if change.Deleted || change.State != pb.RunState_RUN_STATE_RUNNING {
			signal(changed, struct{}{})
		}
	})()
	// The run is stored as running, so it must be driven even if the caller has just left.
	if err := e.driver.Drive(context.WithoutCancel(ctx), run); err != nil {
		return run, err
	}
	for id, closed := run.Head.GetRun().GetId(), false; ; {
		var err error
		var ownerMayHaveDied <-chan time.Time
		if run.Head.GetOwner() != e.driver.Owner() {
			ownerMayHaveDied = time.After(time.Second)
		}
		select {
		case <-changed:
		case <-e.closed:
			closed = true
		case <-ownerMayHaveDied:
			err = e.driver.Drive(ctx, run)
		case err = <-failed:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err == nil {
			run, err = e.readAwaited(ctx, id)
		}
		if err != nil || run.Head.GetRun().GetState() != pb.RunState_RUN_STATE_RUNNING {
			return run, err
		}
		if closed {
			return run, errShuttingDown()
		}
	}
}

// readAwaited reopens a run whose last other caller left just as this one came.
func (e *Engine) readAwaited(ctx context.Context, id string) (store.Run, error) {
	return retryIfStale(func() (store.Run, error) {
		run, err := e.parts.Store.GetRun(ctx, id)
		if err != nil || !run.Head.GetAbandoned() {
			return run, err
		}
		if run, err = e.reopen(ctx, run, nil, false); err != nil {
			return run, err
		}
		return run, e.driver.Drive(context.WithoutCancel(ctx), run)
	})
}

// abandon cancels a foreground run whose callers have left. A run that another
// process drives has callers of its own.
func (e *Engine) abandon(ctx context.Context, id string) error {
	var abandoned bool
	run, err := e.parts.Store.UpdateRun(ctx, id, func(head *record.Head) bool {
		abandoned = head.GetRun().GetState() == pb.RunState_RUN_STATE_RUNNING && !head.GetBackground() && head.GetOwner() == e.driver.Owner()
		if !abandoned {
			return false
		}
		head.Run.State, head.Run.StopDetail = pb.RunState_RUN_STATE_CANCELLED, "its last caller left"
		head.Abandoned = true
		return true
	})
	if err == nil && abandoned {
		e.logEnd(run.Head)
	}
	return err
}
