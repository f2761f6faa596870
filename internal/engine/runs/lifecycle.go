package runs

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/engine/agent"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/eval/spec"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// CancelRun stops a live run. Whoever drives it learns so from the store.
func (e *Engine) CancelRun(ctx context.Context, req *pb.CancelRunRequest) (*pb.CancelRunResponse, error) {
	if _, err := e.getRun(ctx, req.GetRunId()); err != nil {
		return nil, err
	}
	var wasLive bool
	run, err := e.parts.Store.UpdateRun(ctx, req.GetRunId(), func(head *record.Head) bool {
		if wasLive = !ended(head); !wasLive && !head.GetAbandoned() {
			return false
		}
		head.Run.State, head.Run.StopDetail, head.Abandoned = pb.RunState_RUN_STATE_CANCELLED, "", false
		return true
	})
	if err != nil {
		return nil, err
	}
	if wasLive {
		e.logEnd(run.Head)
	}
	shown, err := e.runReply(ctx, run)
	return &pb.CancelRunResponse{Run: shown}, err
}

// ResumeRun continues a run that failed, was cancelled or reached a limit, and
// joins one that is live.
func (e *Engine) ResumeRun(ctx context.Context, req *pb.ResumeRunRequest) (*pb.ResumeRunResponse, error) {
	if err := loop.CheckLimits(req.GetLimits()); err != nil {
		return nil, fault.Under("limits", err)
	}
	run, err := retryIfStale(func() (store.Run, error) {
		run, err := e.getRun(ctx, req.GetRunId())
		if err != nil {
			return run, err
		}
		if run.Head.GetRun().GetRecorded() {
			return run, errRecorded()
		}
		if ended(run.Head) {
			return e.reopen(ctx, run, req.GetLimits(), req.GetBackground())
		}
		return e.updateLimits(ctx, run, req.GetLimits())
	})
	if err != nil {
		return nil, err
	}
	shown, err := e.driveAndWait(ctx, run, req.GetBackground())
	return &pb.ResumeRunResponse{Run: shown}, err
}

func errRecorded() error {
	return fault.New(fault.Precondition, "RUN_RECORDED", "the run is a record of another program's calls, so only that program can go on with it")
}

// reopen stores an ended run as running again.
func (e *Engine) reopen(ctx context.Context, run store.Run, limits *pb.Limits, background bool) (store.Run, error) {
	if e.isClosing() {
		return run, errShuttingDown()
	}
	head := run.Head
	head.Limits = spec.MergeLimits(head.GetLimits(), limits)
	if err := checkResumable(head); err != nil {
		return run, err
	}
	if err := e.checkStoredSpec(ctx, head, head.GetLimits()); err != nil {
		return run, err
	}
	if head.GetRun().GetErrorReason() == model.ReasonContextTooLong {
		// Shrinking didn't help, and the provider's limit may have been raised since.
		head.OutputBudget, head.FeedbackBudget = 0, 0
	}
	e.setRunning(head)
	head.Background, head.Abandoned = background, false
	head.Run.StopReason, head.Run.StopDetail, head.Run.Error, head.Run.ErrorReason = 0, "", "", ""
	if err := e.parts.Store.Commit(ctx, run, store.Turn{}); err != nil {
		return run, err
	}
	run.Seq++
	e.parts.Logger.Info("run resumed", "run", head.GetRun().GetId(), "steps", head.GetRun().GetStepCount())
	return run, nil
}

func checkResumable(head *record.Head) error {
	run := head.GetRun()
	if run.GetState() != pb.RunState_RUN_STATE_FINISHED {
		return nil
	}
	switch run.GetStopReason() {
	case pb.StopReason_STOP_REASON_MAX_STEPS, pb.StopReason_STOP_REASON_MAX_TOKENS,
		pb.StopReason_STOP_REASON_MAX_COST, pb.StopReason_STOP_REASON_TIMEOUT:
		if _, reached := loop.LimitReached(head); reached != "" {
			return fault.New(fault.Precondition, "LIMIT_REACHED", "the run is at a limit (%s); raise it to resume", reached)
		}
		return nil
	}
	return fault.New(fault.Precondition, "RUN_FINISHED", "the run has finished (%s); fork it to go on from there", run.GetStopDetail())
}

// updateLimits changes a live run's limits. A call in flight is then made again, so
// limits that are already in force are left alone.
func (e *Engine) updateLimits(ctx context.Context, run store.Run, limits *pb.Limits) (store.Run, error) {
	merged := spec.MergeLimits(run.Head.GetLimits(), limits)
	if err := e.checkStoredSpec(ctx, run.Head, merged); err != nil || proto.Equal(merged, run.Head.GetLimits()) {
		return run, err
	}
	updated, err := e.parts.Store.UpdateRun(ctx, run.Head.GetRun().GetId(), func(head *record.Head) bool {
		head.Limits = spec.MergeLimits(head.GetLimits(), limits)
		return !ended(head)
	})
	if err == nil && ended(updated.Head) {
		err = fault.New(fault.Aborted, store.ReasonStale, "the run has just ended")
	}
	return updated, err
}

func (e *Engine) checkStoredSpec(ctx context.Context, head *record.Head, limits *pb.Limits) error {
	program, err := e.program(ctx, head.GetSpecHandle(), head.GetInputHandle())
	if err != nil {
		return err
	}
	return asPrecondition(e.checkModelsAndCommands(program.Spec(), limits))
}

// asPrecondition is for a fault in a stored spec, which is no field of the request.
func asPrecondition(err error) error {
	if err == nil || fault.Of(err).Kind != fault.Invalid {
		return err
	}
	return fault.New(fault.Precondition, "SPEC_NOT_RUNNABLE", "the run can't go on here: %v", err)
}

// DeleteRun deletes a run that has ended.
func (e *Engine) DeleteRun(ctx context.Context, req *pb.DeleteRunRequest) (*pb.DeleteRunResponse, error) {
	return retryIfStale(func() (*pb.DeleteRunResponse, error) {
		run, err := e.getRun(ctx, req.GetRunId())
		if err != nil {
			return nil, err
		}
		if !ended(run.Head) {
			return nil, fault.New(fault.Precondition, "RUN_LIVE", "the run is %s; cancel it first", enumName(run.Head.GetRun().GetState(), "RUN_STATE_"))
		}
		if err := agent.DeleteConversations(ctx, e.parts.Store, req.GetRunId()); err != nil {
			return nil, err
		}
		return &pb.DeleteRunResponse{}, e.parts.Store.DeleteRun(ctx, run)
	})
}

// CollectGarbage frees what no run refers to.
func (e *Engine) CollectGarbage(ctx context.Context, req *pb.CollectGarbageRequest) (*pb.CollectGarbageResponse, error) {
	age := 7 * 24 * time.Hour
	if req.GetOlderThan() != nil {
		age = req.GetOlderThan().AsDuration()
	}
	if age < 0 {
		return nil, fault.Field("older_than", "can't be negative")
	}
	before := time.Now().Add(-age)
	freed, err := e.parts.Store.CollectGarbage(ctx, before, req.GetDryRun())
	if e.storedItems.Purge(); err != nil {
		return nil, err
	}
	return freed, e.freeWorkspaces(ctx, before, req.GetDryRun(), freed)
}
