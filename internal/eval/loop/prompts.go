package loop

import (
	"fmt"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// After a provider refuses a prompt as too long, each new try aims at this
// share of the last one.
const (
	shrinkTo          = 0.7
	maxTooLongRetries = 8
)

func (l *Loop) budget(role pb.Role) int {
	if role == pb.Role_ROLE_FEEDBACK {
		return int(l.head.GetFeedbackBudget())
	}
	return int(l.head.GetOutputBudget())
}

func (l *Loop) fitPrompt() (*Effect, error) {
	fitted, effect, err := l.fit(pb.Role_ROLE_OUTPUT)
	if effect != nil || err != nil {
		return effect, err
	}
	l.setPrompt(fitted.Prompt, fitted.Compacted)
	return nil, nil
}

func (l *Loop) setPrompt(prompt *pb.Prompt, compacted bool) {
	step := l.step.Record.GetStep()
	l.prompt, step.PromptTokens, step.Compacted = prompt, prompt.GetTokenCount(), step.GetCompacted() || compacted
}

func errCantShorten(step int32, cause error) error {
	return fault.New(fault.Exhausted, "CONTEXT_TOO_LONG",
		"step %d: the provider refuses the prompt as too long, and it can't be made shorter: %w", step, cause)
}

// fit returns a role's prompt, or the effect that the strategy needs first.
func (l *Loop) fit(role pb.Role) (strategies.Fitted, *Effect, error) {
	ask := strategies.Ask{Step: l.stepNumber(), Role: role, Budget: l.budget(role)}
	if role == pb.Role_ROLE_FEEDBACK {
		ask.Output, ask.Answer = l.step.Output, l.program.Answer(l.step.Output)
	}
	fitted, err := l.history.Fit(ask)
	if err != nil && ask.Budget > 0 {
		err = errCantShorten(ask.Step, err)
	}
	if err != nil {
		return fitted, nil, err
	}
	if fitted.Need != nil {
		return fitted, &Effect{Step: ask.Step, Purpose: "compress", Compress: fitted.Need, apply: func(r Result) error {
			l.note(l.history.Supply(r.Compressed))
			return nil
		}}, nil
	}
	l.note(fitted.Note)
	l.warn(ask.Step, fitted.Warnings...)
	return fitted, nil, nil
}

func (l *Loop) note(note []byte) {
	if len(note) > 0 {
		l.step.Record.Notes = append(l.step.Record.Notes, note)
	}
}

// shrink lowers a role's budget, for the rest of the run, below a prompt that
// its provider refused.
func (l *Loop) shrink(refused *pb.Prompt, refusal error) error {
	if l.tooLongRetries++; l.tooLongRetries > maxTooLongRetries {
		return refusal
	}
	budget := max(int32(float64(refused.GetTokenCount())*shrinkTo), 1)
	if refused.GetRole() == pb.Role_ROLE_FEEDBACK {
		l.head.FeedbackBudget = budget
	} else {
		l.head.OutputBudget, l.prompt = budget, nil
	}
	l.warn(l.stepNumber(), fmt.Sprintf("the provider refused a prompt of %d tokens as too long, so the budget is now %d",
		refused.GetTokenCount(), budget))
	return nil
}
