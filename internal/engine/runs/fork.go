package runs

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/eval/spec"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// ForkRun starts a run that shares another's first steps.
func (e *Engine) ForkRun(ctx context.Context, req *pb.ForkRunRequest) (*pb.ForkRunResponse, error) {
	if err := limit.CheckID(req.GetNewRunId()); err != nil {
		return nil, fault.Under("new_run_id", err)
	}
	parent, err := e.getRun(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	after := req.GetAfterStep()
	if count := parent.Head.GetRun().GetStepCount(); after < 0 || after > count {
		return nil, fault.Field("after_step", "must be from 0 to %d, the run's last step, not %d", count, after)
	}
	base, err := e.fullSpec(ctx, parent.Head)
	if err != nil {
		return nil, err
	}
	merged, err := spec.Override(base, req.GetOverrides(), req.GetClear())
	if err != nil {
		return nil, err
	}
	program, err := e.prepare(merged)
	if err != nil {
		return nil, fault.Under("overrides", err)
	}
	head := &record.Head{
		Run:        &pb.Run{Id: req.GetNewRunId(), ParentRunId: req.GetRunId(), StepCount: after, Usage: &pb.Usage{}},
		Background: req.GetBackground(), InputChecked: after > 0,
	}
	if after > 0 {
		if err := e.inherit(ctx, head, parent, program.Spec()); err != nil {
			return nil, err
		}
	}
	request := proto.CloneOf(req)
	request.Background = false
	run, err := e.start(ctx, head, program, request)
	return &pb.ForkRunResponse{Run: run}, err
}

// inherit gives a fork's head its share of the parent's steps.
func (e *Engine) inherit(ctx context.Context, head *record.Head, parent store.Run, forked *pb.RunSpec) error {
	after := head.GetRun().GetStepCount()
	head.Ancestors = parent.Lineage(after)
	newest := head.GetAncestors()[len(head.GetAncestors())-1]
	before, err := e.program(ctx, newest.GetSpecHandle(), newest.GetInputHandle())
	if err != nil {
		return err
	}
	head.ForeignSteps = after
	if sameLayout(before.Spec(), forked) {
		head.ForeignSteps = newest.GetForeignSteps()
	}
	const page = 1000
	for first := int32(1); first <= after; first += page {
		steps, err := e.archive(ctx, parent)(first, min(first+page-1, after), false)
		if err != nil {
			return err
		}
		for _, step := range steps {
			head.Run.Usage = usage.Add(head.GetRun().GetUsage(), step.Record.GetStep().GetUsage())
			head.Run.OutputHandle = step.Record.GetStep().GetOutputHandle()
		}
	}
	return nil
}

// sameLayout reports whether a fork can go on from its parent's compactions.
func sameLayout(a, b *pb.RunSpec) bool {
	return proto.Equal(a.GetContext(), b.GetContext()) && (a.GetFeedback() == nil) == (b.GetFeedback() == nil)
}
