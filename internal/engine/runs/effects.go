package runs

import (
	"context"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/engine/fit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/strategies"
)

// perform carries out an effect. An error means that ctx ended first, and that
// there is no result; the effect's own failure is part of its result.
func (s *Session) perform(ctx context.Context, effect *loop.Effect) (loop.Result, error) {
	if err := ctx.Err(); err != nil {
		return loop.Result{}, err
	}
	parts, run := s.engine.parts, s.run.Head.GetRun()
	ctx = model.WithIdentity(ctx, model.Identity{
		Run: run.GetId(), Labels: run.GetLabels(), Step: effect.Step, Purpose: effect.Purpose,
	})
	var result loop.Result
	switch {
	case effect.Compute != nil:
		result.Text, result.Err = effect.Compute()
	case effect.Model != nil:
		result = callModel(ctx, parts.Models, effect.Model)
	case effect.Command != nil:
		result = runCommand(ctx, parts.Commands, effect.Command)
	case effect.Peek != nil:
		result.Text, result.Err = s.peek(ctx, effect.Peek)
	case effect.Compress != nil:
		result.Compressed, result.Usage = fit.Supplier{Budgeter: parts.Budgeter, Models: parts.Models}.Get(ctx, effect.Compress)
		// An interrupted compressor falls back, and that mustn't be taken as its answer.
		return result, ctx.Err()
	}
	if result.Err != nil {
		return result, ctx.Err()
	}
	return result, nil
}

func callModel(ctx context.Context, models model.Client, call *loop.ModelCall) loop.Result {
	reply, err := models.Complete(ctx, model.TextRequest(call.Model, call.Messages))
	return loop.Result{
		Text: reply.Text, Reasoning: reply.Reasoning, NoAnswer: reply.NoAnswer, Usage: reply.Usage, Warnings: reply.Warnings,
		Err: err, TooLong: fault.Is(err, model.ReasonContextTooLong),
	}
}

func runCommand(ctx context.Context, policy command.Policy, call *loop.CommandCall) loop.Result {
	ran, err := policy.Run(ctx, command.Call{
		Argv: call.Argv, Stdin: call.Stdin, Timeout: call.Timeout, Merge: call.AsFeedback, MaxBytes: limit.MaxOutputBytes,
	})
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
