package runs

import (
	"context"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// LastValues returns what a predicate saw at a run's last step, for scorers.
// Rebuilding the prompt has a cost, so `context` is left empty unless withPrompt
// is set. `previous` and `transcript` come from History.
func (e *Engine) LastValues(ctx context.Context, run store.Run, withPrompt bool) (*expr.Values, error) {
	program, err := e.program(ctx, run.Head.GetSpecHandle(), run.Head.GetInputHandle())
	if err != nil {
		return nil, err
	}
	input, last := program.Spec().GetInput(), run.Head.GetRun().GetStepCount()
	values := &expr.Values{Input: input, Previous: input, Output: input, Step: last, Vars: program.Spec().GetVars()}
	if last > 0 {
		steps, err := e.parts.Store.Steps(ctx, run, store.StepSpan{First: last, Last: last})
		if err != nil {
			return nil, err
		}
		if len(steps) == 0 {
			return nil, errDeleted(run)
		}
		values.Output, values.Feedback, values.ExitCode = steps[0].Output, steps[0].Feedback, steps[0].Record.GetStep().ExitCode
	}
	if last > 0 && withPrompt {
		shown, err := e.rebuildPrompt(ctx, run, last, pb.Role_ROLE_OUTPUT)
		if err != nil {
			return nil, err
		}
		values.Context = shown.Prompt.GetContext()
	}
	values.Answer = program.Answer(values.Output)
	return values, nil
}

// History returns a run's input, outputs and feedback as they were given. It
// leaves out peeks, which only the context strategy brought about.
func (e *Engine) History(ctx context.Context, run store.Run) ([]chat.Message, error) {
	program, err := e.program(ctx, run.Head.GetSpecHandle(), run.Head.GetInputHandle())
	if err != nil {
		return nil, err
	}
	history := []chat.Message{chat.NewText(chat.User, program.Spec().GetInput())}
	last := run.Head.GetRun().GetStepCount()
	if last == 0 {
		return history, nil
	}
	steps, err := e.parts.Store.Steps(ctx, run, store.StepSpan{First: 1, Last: last})
	if err != nil {
		return nil, err
	}
	if len(steps) == 0 {
		return nil, errDeleted(run)
	}
	for _, step := range steps {
		if step.Record.GetPeek() {
			continue
		}
		history = append(history, chat.NewText(chat.Assistant, step.Output))
		if step.Record.GetStep().GetFeedbackHandle() != "" {
			history = append(history, chat.NewText(chat.User, step.Feedback))
		}
	}
	return history, nil
}
