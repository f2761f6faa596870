package runs

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const maxPageSize = 1000

// GetRun returns a run and its spec.
func (e *Engine) GetRun(ctx context.Context, req *pb.GetRunRequest) (*pb.GetRunResponse, error) {
	run, err := e.getRun(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	resp := &pb.GetRunResponse{}
	if resp.Run, err = e.runReply(ctx, run); err != nil {
		return nil, err
	}
	if resp.Spec, err = e.fullSpec(ctx, run.Head); err != nil {
		return nil, err
	}
	// If both don't fit, keep a small spec and truncate the output.
	const smallSpec = 1 << 20
	if proto.Size(resp.GetSpec()) <= smallSpec && proto.Size(resp)-len(resp.GetRun().GetOutput()) <= limit.MaxBytes {
		resp.Run.Truncated = limit.Cut(resp, limit.MaxBytes, &resp.Run.Output) || resp.GetRun().GetTruncated()
	} else if proto.Size(resp) > limit.MaxBytes {
		resp.SpecHandle, err = e.storeAsJSON(ctx, resp.GetSpec())
		resp.Spec = nil
	}
	return resp, err
}

// ListRuns lists runs, newest first.
func (e *Engine) ListRuns(ctx context.Context, req *pb.ListRunsRequest) (*pb.ListRunsResponse, error) {
	size, err := limit.PageSize(req.GetPageSize(), 100, maxPageSize)
	if err != nil {
		return nil, err
	}
	if _, known := pb.RunState_name[int32(req.GetState())]; !known {
		return nil, fault.Field("state", "%d is no state", req.GetState())
	}
	filter := store.RunFilter{State: req.GetState(), Labels: req.GetLabels(), Limit: size + 1}
	list := limit.ListOf("runs", filter.State, fmt.Sprint(filter.Labels))
	if filter.BeforeKey, err = list.Position(req.GetPageToken()); err != nil {
		return nil, err
	}
	stored, err := e.parts.Store.ListRuns(ctx, filter)
	if err != nil {
		return nil, err
	}
	resp := &pb.ListRunsResponse{}
	for bytes := 0; len(resp.GetRuns()) < min(size, len(stored)) && bytes <= limit.MaxBytes; {
		const maxOutputBytes = 1 << 20
		run, err := e.briefRunReply(ctx, stored[len(resp.GetRuns())], maxOutputBytes)
		if err != nil {
			return nil, err
		}
		resp.Runs, bytes = append(resp.Runs, run), bytes+len(run.GetOutput())
	}
	resp.Runs = limit.FirstPage(resp.GetRuns(), limit.MaxBytes)
	if shown := len(resp.GetRuns()); shown < len(stored) {
		resp.NextPageToken = list.Token(stored[shown-1].Key)
	}
	return resp, nil
}

// ListSteps lists a run's finished steps.
func (e *Engine) ListSteps(ctx context.Context, req *pb.ListStepsRequest) (*pb.ListStepsResponse, error) {
	size, err := limit.PageSize(req.GetPageSize(), maxPageSize, maxPageSize)
	if err != nil {
		return nil, err
	}
	if req.GetAfterStep() < 0 {
		return nil, fault.Field("after_step", "can't be negative")
	}
	run, err := e.getRun(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	list := limit.ListOf("steps", run.Key)
	after, err := list.Position(req.GetPageToken())
	if err != nil {
		return nil, err
	}
	after = min(max(after, int64(req.GetAfterStep())), loop.MaxSteps)
	resp := &pb.ListStepsResponse{}
	if resp.Steps, err = e.stepPage(ctx, run, int32(after)+1, size, req.GetWithMessages()); err != nil {
		return nil, err
	}
	if after += int64(len(resp.GetSteps())); after < int64(run.Head.GetRun().GetStepCount()) {
		resp.NextPageToken = list.Token(after)
	}
	return resp, nil
}
