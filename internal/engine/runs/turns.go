package runs

import (
	"context"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// TakeTurns is every Driver's loop. It takes turns until the run ends, waits or
// belongs to someone else, and reports whether it stopped short of that: because
// the begin context ended, or because shouldYield, which may be nil, returned true.
// Cancelling calls interrupts the turn in flight; cancel begin first.
// While the store fails, it holds the last result and keeps trying.
//
// A run's MCP servers live as long as this call. So a run that has them never
// yields, and stays here while it waits for its caller.
func (e *Engine) TakeTurns(begin, calls context.Context, id string, shouldYield func() bool) (more bool) {
	var session *Session
	closeSession := func() {
		if session != nil {
			session.Close()
			session = nil
		}
	}
	servers := &mcpServers{}
	defer servers.close()
	defer closeSession()
	for failures := 0; begin.Err() == nil || session.Busy() && failures == 0 && calls.Err() == nil; {
		var err error
		switch {
		case session == nil:
			session, err = e.open(calls, id, servers)
		case session.Head().GetOwner() != e.driver.Owner():
			return false
		case session.Running():
			err = session.Turn(calls)
			if err == nil && shouldYield != nil && session.Running() && !session.Busy() && servers.tools == nil && shouldYield() {
				return true
			}
		case servers.tools != nil && session.Head().GetRun().GetState() == pb.RunState_RUN_STATE_WAITING:
			waiting := session.run
			closeSession()
			e.awaitChange(begin, waiting)
		default:
			return false
		}
		switch {
		case err == nil:
			failures = 0
		case fault.Is(err, store.ReasonStale):
			closeSession()
		case calls.Err() == nil:
			failures++
			e.backOff(begin, id, err, failures)
		}
	}
	return true
}

func (e *Engine) awaitChange(ctx context.Context, run store.Run) {
	changed := make(chan struct{}, 1)
	defer e.parts.Store.Watch(run, func(change store.Change) {
		if change.Deleted || change.Seq > run.Seq {
			signal(changed, struct{}{})
		}
	})()
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

func (e *Engine) backOff(ctx context.Context, id string, err error, failures int) {
	const quietTries = 3
	if fault.Of(err).Kind != fault.Unavailable || failures > quietTries {
		e.callers.notifyError(id, err)
	}
	if failures == 1 {
		e.parts.Logger.Error("a run can't be stored, and will keep trying", "run", id, "error", err)
	}
	sleep(ctx, min(50*time.Millisecond<<min(failures, 10), 5*time.Second))
}

func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
