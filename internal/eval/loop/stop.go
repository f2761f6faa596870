package loop

import (
	"fmt"
	"strings"
	"time"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/judge"
	"github.com/lineval/lineval/internal/eval/predicate"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func (l *Loop) checkInput() (*Effect, error) {
	input := l.program.input
	outcome, err := l.program.stop.Test(predicate.StepData{
		Values: &expr.Values{
			Input: input, Previous: input, Vars: l.program.spec.GetVars(),
			Output: input, Answer: l.program.Answer(input),
		},
		Output:     predicate.Subject{Exists: true, Text: input},
		Judgements: l.head.GetInputJudgements(),
	})
	if err != nil {
		return nil, err
	}
	if outcome.Question != nil {
		return l.judgeEffect(0, outcome.Question, &l.head.InputJudgements), nil
	}
	l.head.InputChecked, l.head.InputJudgements = true, nil
	if outcome.Holds {
		l.finish(pb.StopReason_STOP_REASON_PREDICATE, "already on the input: "+outcome.Detail)
	}
	return nil, nil
}

// endStep tests `stop`, which may need a judge first, and finishes the step.
func (l *Loop) endStep() (*Effect, error) {
	step := l.step.Record
	var outcome predicate.Outcome
	if l.program.stop != nil && !step.GetPeek() {
		var err error
		outcome, err = l.program.stop.Test(predicate.StepData{
			Values:     l.values(),
			Output:     l.subject(pb.Role_ROLE_OUTPUT),
			Feedback:   l.subject(pb.Role_ROLE_FEEDBACK),
			Judgements: step.GetStep().GetJudgements(),
		})
		if err != nil {
			return nil, err
		}
		if outcome.Question != nil {
			return l.judgeEffect(l.stepNumber(), outcome.Question, &step.Step.Judgements), nil
		}
	}
	if err := l.closeStep(); err != nil {
		return nil, err
	}
	if outcome.Holds {
		l.finish(pb.StopReason_STOP_REASON_PREDICATE, outcome.Detail)
	} else if step.GetEnds() != pb.StopReason_STOP_REASON_UNSPECIFIED {
		l.finish(step.GetEnds(), step.GetEndsDetail())
	}
	return nil, nil
}

func (l *Loop) closeStep() error {
	done := l.step
	for _, role := range []pb.Role{pb.Role_ROLE_OUTPUT, pb.Role_ROLE_FEEDBACK} {
		if text, name := done.Text(role); name != "" && l.history != nil {
			l.history.Append(l.stepNumber(), role, text)
		}
	}
	if l.last = done; l.chat != nil {
		if err := l.chat.Add(done); err != nil {
			return err
		}
		l.last = l.chat.LastAnswer
	}
	l.markSeen(done.Record)
	l.changes.Steps = append(l.changes.Steps, done.Record)
	run := l.head.GetRun()
	run.StepCount, run.OutputHandle = l.stepNumber(), done.Record.GetStep().GetOutputHandle()
	l.step, l.prompt, l.calls, l.stepChanged = newStep(l.stepNumber()), nil, nil, false
	return nil
}

func (l *Loop) markSeen(step *record.Step) {
	if l.seen != nil && len(step.GetCalls()) == 0 {
		l.seen[seenText{pb.Role_ROLE_OUTPUT, step.GetStep().GetOutputHandle()}] = struct{}{}
		l.seen[seenText{pb.Role_ROLE_FEEDBACK, step.GetStep().GetFeedbackHandle()}] = struct{}{}
	}
}

func (l *Loop) subject(role pb.Role) predicate.Subject {
	text, name := l.step.Text(role)
	if len(l.calls) > 0 {
		// What is said beside a call is no answer, so it isn't compared with earlier ones.
		return predicate.Subject{Exists: strings.TrimSpace(text) != "", Text: text}
	}
	before, beforeName := l.last.Text(role)
	_, repeated := l.seen[seenText{role, name}]
	return predicate.Subject{Exists: name != "", Text: text, HasBefore: beforeName != "", Before: before, Repeated: repeated}
}

func (l *Loop) judgeEffect(step int32, question *judge.Question, into *[]*pb.Judgement) *Effect {
	messages := question.Messages(0)
	shortened := l.tooLongRetries > 0
	if shortened {
		messages = question.Messages(max(len(messages[len(messages)-1].GetContent())>>l.tooLongRetries, 1))
	}
	call := plainCall(question.Model, messages)
	return &Effect{Step: step, Purpose: "judge", Model: call, apply: func(r Result) error {
		if r.TooLong && l.tooLongRetries < maxTooLongRetries {
			l.tooLongRetries++
			return nil
		}
		if r.Err != nil {
			return r.Err
		}
		l.tooLongRetries = 0
		if shortened {
			l.warn(step, "the judge's provider refused the prompt as too long, so the judge saw only the ends of the long texts")
		}
		judgement := judge.ReadVerdict(r.Text)
		if r.NoAnswer != "" {
			l.warn(step, "the judge gave no verdict: "+r.NoAnswer)
		} else if judgement.Verdict == nil {
			l.warn(step, fmt.Sprintf("the judge's verdict couldn't be read as yes or no: %.200q", r.Text))
		}
		*into = append(*into, judgement)
		return nil
	}}
}

// endBeforeStep finishes the run if its caller, a limit or the script's end leaves no next step.
func (l *Loop) endBeforeStep() bool {
	reason, detail := LimitReached(l.head)
	switch e, step := l.program.eval, l.step.Record; {
	case step.GetEnds() != pb.StopReason_STOP_REASON_UNSPECIFIED:
		reason, detail = step.GetEnds(), step.GetEndsDetail()
	case detail == "" && e.script != nil && int(l.stepNumber()) > len(e.script):
		reason, detail = pb.StopReason_STOP_REASON_SCRIPT_ENDED, scriptEnded(e, l.stepNumber())
	}
	if detail != "" {
		l.finish(reason, detail)
	}
	return detail != ""
}

// LimitReached returns the first limit that a run has reached, and the same in
// words, which are empty if there is none.
func LimitReached(head *record.Head) (pb.StopReason, string) {
	limits, used := head.GetLimits(), head.GetRun().GetUsage()
	tokens := used.GetInputTokens() + used.GetOutputTokens()
	switch timeout := limits.GetTimeout().AsDuration(); {
	case head.GetRun().GetStepCount() >= limits.GetMaxSteps():
		return pb.StopReason_STOP_REASON_MAX_STEPS, fmt.Sprintf("max_steps is %d", limits.GetMaxSteps())
	case limits.GetMaxTokens() > 0 && tokens >= limits.GetMaxTokens():
		return pb.StopReason_STOP_REASON_MAX_TOKENS, fmt.Sprintf("used %d tokens, and max_tokens is %d", tokens, limits.GetMaxTokens())
	// The slack makes ten calls of $0.1 reach $1, which floats fall short of.
	case limits.GetMaxCostUsd() > 0 && used.GetCostUsd() >= limits.GetMaxCostUsd()*(1-1e-9):
		return pb.StopReason_STOP_REASON_MAX_COST, fmt.Sprintf("spent $%.6g, and max_cost_usd is %g", used.GetCostUsd(), limits.GetMaxCostUsd())
	case timeout > 0 && head.GetElapsedNanos() >= int64(timeout):
		return pb.StopReason_STOP_REASON_TIMEOUT, fmt.Sprintf("timeout is %s", timeout)
	}
	return pb.StopReason_STOP_REASON_UNSPECIFIED, ""
}

// TimeLeft returns how long the next effect may take, if the run has a timeout.
func (l *Loop) TimeLeft() (left time.Duration, limited bool) {
	timeout := l.head.GetLimits().GetTimeout().AsDuration()
	return timeout - time.Duration(l.head.GetElapsedNanos()), timeout > 0
}

// TimeOut takes the place of Apply for an effect that TimeLeft cut short.
func (l *Loop) TimeOut() {
	l.finish(pb.StopReason_STOP_REASON_TIMEOUT, fmt.Sprintf("timeout is %s", l.head.GetLimits().GetTimeout().AsDuration()))
}
