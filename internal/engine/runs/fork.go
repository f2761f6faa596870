package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
	if err := spec.Set(merged, req.GetSet()); err != nil {
		return nil, err
	}
	if after > 0 && cmp.Or(base.GetEval().GetAgent(), merged.GetEval().GetAgent()) != nil {
		return nil, fault.Field("after_step", "must be 0, since an agent can't be taken up halfway")
	}
	if (len(req.GetOverrides().GetTurns()) > 0 || req.GetSet().GetFields()["turns"] != nil) && after > 0 {
		last, err := e.readStep(ctx, parent, after)
		if err != nil {
			return nil, err
		}
		// New turns follow those that the shared steps took, unless they repeat them.
		taken := base.GetTurns()[:min(int(last.Record.GetUserTurns()), len(base.GetTurns()))]
		if turns := merged.GetTurns(); len(turns) < len(taken) || !slices.Equal(turns[:len(taken)], taken) {
			merged.Turns = slices.Concat(taken, turns)
		}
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
	head.McpStarted = parent.Head.GetMcpStarted()
	if forked.GetWorkspace() != nil {
		inheritWorkspace(head, parent.Head)
	}
	return e.eachStep(ctx, parent, 1, after, false, func(step store.Step) error {
		head.Run.Usage = usage.Add(head.GetRun().GetUsage(), step.Record.GetStep().GetUsage())
		head.Run.OutputHandle = step.Record.GetStep().GetOutputHandle()
		return nil
	})
}

func inheritWorkspace(head, parent *record.Head) {
	if head.WorkspaceSource = parent.GetWorkspaceSource(); parent.GetWorkspaceMade() {
		head.WorkspaceSource = parent.GetWorkspace()
	}
	if after, count := head.GetRun().GetStepCount(), parent.GetRun().GetStepCount(); head.GetWorkspaceSource() != "" && after < count {
		head.Run.Warnings = []string{fmt.Sprintf("the workspace is a copy of the parent's as it is now, after step %d, and not as it was after step %d", count, after)}
	}
}

// sameLayout reports whether a fork can go on from its parent's compactions.
func sameLayout(a, b *pb.RunSpec) bool {
	if spec.IsConversation(a) || spec.IsConversation(b) {
		// One model's signed reasoning is of no use to another. The preambles are compared at setup.
		return proto.Equal(a.GetContext(), b.GetContext()) && spec.IsConversation(a) == spec.IsConversation(b) &&
			modelKeyOf(a.GetEval().GetModel()) == modelKeyOf(b.GetEval().GetModel())
	}
	return proto.Equal(a.GetContext(), b.GetContext()) && (a.GetFeedback() == nil) == (b.GetFeedback() == nil)
}
