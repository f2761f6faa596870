package runs

import (
	"context"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// WatchRun sends each step once and in order, until the run ends. It reads them
// from the store as fast as send takes them, so a slow watcher holds nothing up
// and nothing is queued for it.
func (e *Engine) WatchRun(ctx context.Context, req *pb.WatchRunRequest, send func(*pb.WatchRunResponse) error) error {
	if req.GetAfterStep() < 0 {
		return fault.Field("after_step", "can't be negative")
	}
	run, err := e.getRun(ctx, req.GetRunId())
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	defer e.parts.Store.Watch(run, func(store.Change) { signal(changed, struct{}{}) })()
	heartbeat := time.NewTicker(e.parts.Heartbeat)
	defer heartbeat.Stop()
	w := &watcher{engine: e, send: send, run: run, after: min(req.GetAfterStep(), loop.MaxSteps)}
	written := make(chan struct{}, 1)
	if req.GetDeltas() {
		preview, release := e.previews.hold(run.Key, written)
		defer release()
		w.preview = &previewReader{preview: preview}
	}
	for closed, upToDate := false, false; ; {
		if !upToDate {
			if err := w.catchUp(ctx); err != nil || ended(w.run.Head) {
				return err
			}
		}
		if err := w.sendDeltas(); err != nil {
			return err
		}
		if upToDate = false; closed {
			return errShuttingDown()
		}
		select {
		case <-changed:
		case <-written:
			upToDate = true
		case <-e.closed:
			closed = true
		case <-ctx.Done():
			return ctx.Err()
		case <-heartbeat.C:
			if err := send(&pb.WatchRunResponse{}); err != nil {
				return err
			}
		}
	}
}

// sendDeltas sends what the model has written of the step after the last that was sent.
func (w *watcher) sendDeltas() error {
	for w.preview != nil {
		delta := w.preview.next(w.after + 1)
		if delta == nil {
			break
		}
		if err := w.send(&pb.WatchRunResponse{Event: &pb.WatchRunResponse_Delta{Delta: delta}}); err != nil {
			return err
		}
	}
	return nil
}

type watcher struct {
	engine *Engine
	send   func(*pb.WatchRunResponse) error
	run    store.Run
	// after is the last step sent, and lastStatus the last state sent.
	after      int32
	lastStatus runStatus
	// preview is nil unless deltas were asked for.
	preview *previewReader
}

// runStatus includes the step and role, so that two waits in a row differ even if
// the watcher missed the running state between them.
type runStatus struct {
	state pb.RunState
	step  int32
	role  pb.Role
	// seq is set for results, which a step may wait for more than once.
	seq int64
}

func (w *watcher) catchUp(ctx context.Context) error {
	run, err := w.engine.parts.Store.GetRun(ctx, w.run.Head.GetRun().GetId())
	if err != nil {
		return err
	}
	if run.Key != w.run.Key {
		return errDeleted(w.run)
	}
	w.run = run
	for w.after < run.Head.GetRun().GetStepCount() {
		const stepsAtOnce = 100
		steps, err := w.engine.stepPage(ctx, run, w.after+1, stepsAtOnce, false)
		if err != nil {
			return err
		}
		for _, step := range steps {
			if err := w.sendDeltas(); err != nil {
				return err
			}
			if err := w.send(&pb.WatchRunResponse{Event: &pb.WatchRunResponse_Step{Step: step}}); err != nil {
				return err
			}
			w.after = step.GetNumber()
		}
	}
	now := runStatus{state: run.Head.GetRun().GetState()}
	if now.state == pb.RunState_RUN_STATE_WAITING {
		now.step, now.role = run.Head.GetRun().GetStepCount(), run.Head.GetWaitingFor()
	}
	if now.role == pb.Role_ROLE_TOOL {
		now.seq = run.Seq
	}
	if now == w.lastStatus {
		return nil
	}
	w.lastStatus = now
	shown, err := w.engine.runReply(ctx, run)
	if err != nil {
		return err
	}
	return w.send(&pb.WatchRunResponse{Event: &pb.WatchRunResponse_Run{Run: shown}})
}
