package runs

import (
	"context"
	"slices"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/engine/agent"
	"github.com/lineval/lineval/internal/engine/fit"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// runAgent is one long turn, which commits the agent's steps as they come.
func (s *Session) runAgent(ctx context.Context, call loop.CommandCall) loop.Result {
	parts, head := s.engine.parts, s.run.Head
	if head.GetWorkspace() != "" {
		path, err := s.makeWorkspace(ctx)
		if err != nil {
			return loop.Result{Err: err}
		}
		head.Run.Workspace, head.WorkspaceMade = path, true
	}
	placed, err := s.commandCall(call)
	if placed.MaxBytes = limit.MaxOutputBytes; err != nil {
		return loop.Result{Err: err}
	}
	return agent.Job{
		Store: parts.Store, Supplier: fit.Supplier{Budgeter: parts.Budgeter, Models: parts.Models}, Commands: parts.Commands, Logger: parts.Logger,
		Spec: s.loop.Program().Spec(), Call: placed, Head: head,
		Commit: func(steps []*record.Step) error {
			s.expectOwnCommit()
			err := parts.Store.Commit(context.WithoutCancel(ctx), s.run, store.Turn{Steps: steps})
			if err == nil {
				s.run.Seq++
			}
			return err
		},
	}.Run(ctx)
}

// addOtherCalls adds those of an agent's other conversations, such as a subagent's.
func (e *Engine) addOtherCalls(ctx context.Context, run store.Run, values *expr.Values) error {
	others, err := agent.Conversations(ctx, e.parts.Store, run.Head.GetRun().GetId())
	if err != nil {
		return err
	}
	for _, other := range others {
		theirs := &expr.Values{}
		if err := e.addSteps(ctx, other, theirs); err != nil {
			return err
		}
		// Conversations that have parted share their first calls.
		values.ToolCalls = append(values.ToolCalls, slices.DeleteFunc(theirs.ToolCalls, func(call *pb.ToolCall) bool {
			return slices.ContainsFunc(values.ToolCalls, func(known *pb.ToolCall) bool {
				return known.GetId() == call.GetId() && known.GetName() == call.GetName() && known.GetArguments() == call.GetArguments()
			})
		})...)
	}
	return nil
}
