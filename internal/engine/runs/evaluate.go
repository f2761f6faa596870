package runs

import (
	"bytes"
	"context"
	"crypto/sha256"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/provider/workspace"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Evaluate starts a run, or joins the one that the same request started.
func (e *Engine) Evaluate(ctx context.Context, req *pb.EvaluateRequest) (*pb.EvaluateResponse, error) {
	if err := limit.CheckID(req.GetRunId()); err != nil {
		return nil, fault.Under("run_id", err)
	}
	program, err := e.prepare(req.GetSpec())
	if err != nil {
		return nil, fault.Under("spec", err)
	}
	head := &record.Head{Run: &pb.Run{Id: req.GetRunId(), Usage: &pb.Usage{}}, Background: req.GetBackground()}
	run, err := e.start(ctx, head, program, req.GetSpec())
	return &pb.EvaluateResponse{Run: run}, err
}

// start completes a new run's head, stores it and follows the run. request is
// what a retry would repeat.
func (e *Engine) start(ctx context.Context, head *record.Head, program *loop.Program, request proto.Message) (*pb.Run, error) {
	if e.isClosing() {
		return nil, errShuttingDown()
	}
	full := program.Spec()
	rest, input, err := store.SplitSpec(full)
	if err != nil {
		return nil, err
	}
	if head.RequestDigest, err = digest(request); err != nil {
		return nil, err
	}
	head.SpecHandle, head.InputHandle, head.Limits = rest.Handle, input.Handle, full.GetLimits()
	head.Run.Labels, head.Run.CreateTime = full.GetLabels(), timestamppb.Now()
	if head.GetRun().GetId() == "" {
		head.Run.Id = store.NewRunID()
	}
	if head.GetRun().GetStepCount() == 0 {
		head.Run.OutputHandle = input.Handle
	}
	if full.GetWorkspace() != nil {
		head.Workspace = workspace.NewName()
	}
	e.setRunning(head)
	e.programs.put(specKey{rest.Handle, input.Handle}, program)

	run, err := e.parts.Store.CreateRun(ctx, head, []store.Text{rest, input})
	if fault.Is(err, store.ReasonRunExists) {
		return e.rejoin(ctx, head.GetRun().GetId(), head.GetRequestDigest(), head.GetBackground())
	}
	if err != nil {
		return nil, err
	}
	e.parts.Logger.Info("run started", "run", head.GetRun().GetId())
	return e.driveAndWait(ctx, run, head.GetBackground())
}

// rejoin answers a request for a run that exists. It resumes one that failed or
// lost its callers, and leaves to ResumeRun one that was cancelled on purpose.
func (e *Engine) rejoin(ctx context.Context, id string, requestDigest []byte, background bool) (*pb.Run, error) {
	return retryIfStale(func() (*pb.Run, error) {
		run, err := e.parts.Store.GetRun(ctx, id)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(run.Head.GetRequestDigest(), requestDigest) {
			return nil, fault.New(fault.AlreadyExists, store.ReasonRunExists,
				"the run %q exists with another spec; choose another id, or delete that run", id)
		}
		if run.Head.GetAbandoned() || run.Head.GetRun().GetState() == pb.RunState_RUN_STATE_FAILED {
			if run, err = e.reopen(ctx, run, nil, background); err != nil {
				return nil, err
			}
		}
		return e.driveAndWait(ctx, run, background)
	})
}

func (e *Engine) setRunning(head *record.Head) {
	head.Run.State = pb.RunState_RUN_STATE_RUNNING
	head.Owner, head.Served = e.driver.Owner(), e.parts.Served
}

// retryIfStale repeats an operation that read a run and lost the race to change it.
func retryIfStale[T any](operation func() (T, error)) (T, error) {
	for {
		if result, err := operation(); !fault.Is(err, store.ReasonStale) {
			return result, err
		}
	}
}

func digest(request proto.Message) ([]byte, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(request)
	sum := sha256.Sum256(data)
	return sum[:16], err
}
