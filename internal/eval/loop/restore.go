package loop

import (
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/eval/transcript"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// Archive returns a run's stored steps from first to last, with or without
// their texts. A nil Archive has no steps.
type Archive func(first, last int32, withTexts bool) ([]Step, error)

func newStep(number int32) Step {
	return Step{Record: &record.Step{Step: &pb.Step{Number: number}}}
}

// Restore returns the loop that goes on from a head, which it then modifies. A conversation
// that has been set up needs its history, with all the finished steps. With a budget, and no
// cycle to test for, a run of plain texts reads a bounded number of steps.
func Restore(program *Program, head *record.Head, archive Archive, history *transcript.History) (*Loop, error) {
	l := &Loop{program: program, head: head, chat: history}
	l.step = newStep(l.stepNumber())
	var err error
	if !program.IsConversation() {
		if l.history, err = restoreHistory(program.spec, l.stepNumber(), head.GetForeignSteps(), archive); err != nil {
			return nil, err
		}
	}
	if program.stop != nil && program.stop.UsesCycle {
		l.seen = map[seenText]struct{}{}
	}
	if archive == nil {
		return l, nil
	}
	newest, err := archive(max(l.stepNumber()-1, 1), l.stepNumber(), true)
	if err != nil {
		return nil, err
	}
	for _, step := range newest {
		if step.Record.GetStep().GetNumber() == l.stepNumber() {
			l.step = step
		} else {
			l.last = step
		}
	}
	if history != nil {
		l.last = history.LastAnswer
		if l.calls, err = l.step.Calls(); err != nil {
			return nil, err
		}
		if err := history.Enter(l.step); err != nil {
			return nil, err
		}
	}
	const page = 1000
	for first := int32(1); l.seen != nil && first < l.stepNumber(); first += page {
		steps, err := archive(first, min(first+page, l.stepNumber())-1, false)
		if err != nil {
			return nil, err
		}
		for _, step := range steps {
			l.markSeen(step.Record)
		}
	}
	return l, nil
}

// restoreHistory hides the notes of the first foreignSteps, which another
// strategy wrote.
func restoreHistory(spec *pb.RunSpec, step, foreignSteps int32, archive Archive) (*strategies.History, error) {
	if archive == nil {
		return strategies.NewHistory(spec)
	}
	return strategies.Restore(spec, step, func(first, last int32) ([]strategies.StoredStep, error) {
		steps, err := archive(first, last, true)
		stored := make([]strategies.StoredStep, len(steps))
		for i, s := range steps {
			stored[i] = strategies.StoredStep{
				Number: s.Record.GetStep().GetNumber(), Output: s.Output, Feedback: s.Feedback,
				HasFeedback: s.Record.GetStep().GetFeedbackHandle() != "",
			}
			if stored[i].Number > foreignSteps {
				stored[i].Notes = s.Record.GetNotes()
			}
		}
		return stored, err
	})
}

// RebuiltPrompt is what one step's eval or feedback was shown.
type RebuiltPrompt struct {
	Prompt  *pb.Prompt
	History *strategies.History
}

// RebuildPrompt rebuilds a prompt from what was stored. The prompt is nil if it still
// needs something from outside.
func (p *Program) RebuildPrompt(ask strategies.Ask, foreignSteps int32, archive Archive) (RebuiltPrompt, error) {
	history, err := restoreHistory(p.spec, ask.Step, foreignSteps, archive)
	if err != nil {
		return RebuiltPrompt{}, err
	}
	if ask.Role == pb.Role_ROLE_FEEDBACK {
		ask.Answer = p.Answer(ask.Output)
		if _, err := history.Fit(strategies.Ask{Step: ask.Step, Role: pb.Role_ROLE_OUTPUT}); err != nil {
			return RebuiltPrompt{}, err
		}
	}
	fitted, err := history.Fit(ask)
	return RebuiltPrompt{Prompt: fitted.Prompt, History: history}, err
}

// RebuildInConversation is RebuildPrompt for the step that follows a history's last. step is what is
// stored of it, and head is the run's. The prompt is nil if it wasn't asked for, or can't be made yet.
func (p *Program) RebuildInConversation(history *transcript.History, step Step, role pb.Role, head *record.Head) (*pb.Prompt, error) {
	if step.Record == nil {
		step = newStep(history.Finished() + 1)
	}
	if err := history.Enter(step); err != nil {
		return nil, err
	}
	l := &Loop{program: p, chat: history, step: step, head: &record.Head{Run: &pb.Run{StepCount: history.Finished()}, FeedbackBudget: head.GetFeedbackBudget()}}
	opened := awaitsReply(history.Len(), history.Message)
	if role == pb.Role_ROLE_FEEDBACK {
		calls, err := step.Calls()
		givenTurn := step.Record.GetUserTurns() > history.Last.Record.GetUserTurns() && step.Record.GetStep().GetOpening() == ""
		if err != nil || p.feedback == nil || len(calls) > 0 || givenTurn || opened && !l.hasOutput() {
			return nil, err
		}
		if l.hasFeedback() {
			l.head.FeedbackBudget = step.Record.GetFeedbackBudget()
		}
		return l.feedbackPrompt()
	}
	if !l.hasOutput() && history.Finished() == head.GetRun().GetStepCount() {
		fitted, err := history.Fit(conversation.Limits{Budget: int(head.GetOutputBudget()), DropReasoning: head.GetDropReasoning()})
		if !opened || err != nil || fitted.Request != nil {
			return nil, nil //nolint:nilerr // The run has the error, or will.
		}
	}
	return history.ShowPrompt(), nil
}

// Spec returns the spec that was compiled. The caller must not change it.
func (p *Program) Spec() *pb.RunSpec { return p.spec }
