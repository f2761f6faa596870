package runs

import (
	"context"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/engine/fit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// perform carries out an effect. An error means that ctx ended first, and that
// there is no result; the effect's own failure is part of its result.
func (s *Session) perform(ctx context.Context, effect *loop.Effect) (loop.Result, error) {
	if err := ctx.Err(); err != nil {
		return loop.Result{}, err
	}
	run := s.run.Head.GetRun()
	ctx = model.WithIdentity(ctx, model.Identity{
		Run: run.GetId(), Labels: run.GetLabels(), Step: effect.Step, Purpose: effect.Purpose,
	})
	result := s.prepareAndDo(ctx, effect)
	// An interrupted compressor falls back, and that mustn't be taken as its answer.
	if result.Err != nil || effect.Compress != nil {
		return result, ctx.Err()
	}
	return result, nil
}

// prepareAndDo first sees to the workspace, and then to the MCP servers, which run in it.
func (s *Session) prepareAndDo(ctx context.Context, effect *loop.Effect) (result loop.Result) {
	if effect.Agent != nil {
		return s.runAgent(ctx, *effect.Agent)
	}
	if head := s.run.Head; effect.Setup && head.GetWorkspace() != "" && !head.GetWorkspaceMade() {
		result.Setup.Workspace, result.Err = s.makeWorkspace(ctx)
		return result
	}
	warnings, err := s.startServers(ctx)
	if err != nil {
		return loop.Result{Err: err}
	}
	result = s.do(ctx, effect)
	result.Warnings = append(warnings, result.Warnings...)
	return result
}

func (s *Session) do(ctx context.Context, effect *loop.Effect) (result loop.Result) {
	switch parts := s.engine.parts; {
	case effect.Setup:
		result.Setup, result.Err = s.startConversation(ctx)
	case effect.Compute != nil:
		result.Text, result.Err = effect.Compute()
	case effect.Model != nil:
		return s.callModel(ctx, effect)
	case effect.Command != nil:
		call, err := s.commandCall(*effect.Command)
		if call.MaxBytes = limit.MaxOutputBytes; err != nil {
			return loop.Result{Err: err}
		}
		return commandResult(parts.Commands.Run(ctx, call))
	case effect.Calls != nil:
		return s.runCalls(ctx, effect.Calls)
	case effect.Peek != nil:
		result.Text, result.Err = s.peek(ctx, effect.Peek)
	case effect.Compress != nil:
		result.Compressed, result.Usage = fit.Supplier{Budgeter: parts.Budgeter, Models: parts.Models}.Get(ctx, effect.Compress)
	}
	return result
}

var previewedRoles = map[string]pb.Role{"eval": pb.Role_ROLE_OUTPUT, "feedback": pb.Role_ROLE_FEEDBACK}

func (s *Session) callModel(ctx context.Context, effect *loop.Effect) loop.Result {
	call := effect.Model
	request := model.Request{Model: call.Model, Messages: call.Messages, Tools: call.Tools, ToolChoice: call.ToolChoice}
	if role, previewed := previewedRoles[effect.Purpose]; previewed {
		request.OnDelta = s.preview.writer(effect.Step, role)
	}
	reply, err := s.engine.parts.Models.Complete(ctx, request)
	voided := fault.Is(err, model.ReasonSignatureVoided)
	if voided {
		s.engine.refusesReasoning.Store(modelKeyOf(call.Model), true)
	}
	return loop.Result{
		Text: reply.Text, Reasoning: reply.Reasoning, Messages: reply.Messages, NoAnswer: reply.NoAnswer, Usage: reply.Usage,
		Warnings: reply.Warnings, Err: err, TooLong: fault.Is(err, model.ReasonContextTooLong), SignatureVoided: voided,
	}
}

func commandResult(ran command.Result, err error) loop.Result {
	return loop.Result{
		Text: ran.Output, Stderr: ran.Stderr, ExitCode: ran.ExitCode, TimedOut: ran.TimedOut, Overflowed: ran.Overflowed, Err: err,
	}
}

// peek returns the page of folded text that an output asked for.
func (s *Session) peek(ctx context.Context, lookup *strategies.Lookup) (string, error) {
	var raw, name string
	if lookup.Step >= 1 && lookup.Step <= s.run.Head.GetRun().GetStepCount() {
		steps, err := s.engine.archive(ctx, s.run)(lookup.Step, lookup.Step, true)
		if err != nil {
			return "", err
		}
		for _, step := range steps {
			raw, name = step.Text(lookup.Role)
		}
	}
	cut := lookup.Cut(raw, name != "")
	if cut == nil {
		return lookup.Page(nil), nil
	}
	pages, err := s.engine.parts.Budgeter.CutPages(ctx, cut)
	if err != nil {
		return "", err
	}
	return lookup.Page(pages), nil
}
