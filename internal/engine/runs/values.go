package runs

import (
	"context"

	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// LastValues returns what a predicate saw at a run's last step, for scorers.
// Rebuilding the prompt has a cost, so its variables are left empty unless
// withPrompt is set.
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
		values.Previous, values.Context, values.Transcript = shown.Prompt.GetPrevious(), shown.Prompt.GetContext(), shown.History.Transcript
	}
	values.Answer = program.Answer(values.Output)
	return values, nil
}
