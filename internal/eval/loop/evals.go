package loop

import (
	"fmt"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func (l *Loop) feedbackEffect() (*Effect, error) {
	e := l.program.feedback
	if e.GetModel() == nil && e.GetClient() == nil {
		return l.evalEffect(e, nil), nil
	}
	fitted, effect, err := l.fit(pb.Role_ROLE_FEEDBACK)
	if effect != nil || err != nil {
		return effect, err
	}
	return l.evalEffect(e, fitted.Prompt), nil
}

// evalEffect returns the effect that applies an eval, or none if there is no need of one.
func (l *Loop) evalEffect(e *evaluator, prompt *pb.Prompt) *Effect {
	effect := &Effect{Step: l.stepNumber(), Purpose: e.name, apply: func(r Result) error {
		if r.Err != nil {
			return r.Err
		}
		return l.setText(e.role, r.Text)
	}}
	switch kind := e.GetKind().(type) {
	case *pb.Eval_Model:
		effect.Model = &ModelCall{Model: kind.Model, Messages: prompt.GetMessages()}
		effect.apply = func(r Result) error { return l.modelReplied(e.role, prompt, r) }
	case *pb.Eval_Expression:
		effect.Compute = func() (string, error) { return e.expression.Text(l.values()) }
	case *pb.Eval_Script:
		if int(l.stepNumber()) > len(e.script) {
			l.finishWithoutText(e.role, pb.StopReason_STOP_REASON_SCRIPT_ENDED, scriptEnded(e))
			return nil
		}
		effect.Compute = func() (string, error) { return e.script[l.stepNumber()-1], nil }
	case *pb.Eval_Command:
		effect.Command = &CommandCall{
			Argv: kind.Command.GetArgv(), Stdin: l.stdin(e), Timeout: kind.Command.GetTimeout().AsDuration(),
			AsFeedback: e.role == pb.Role_ROLE_FEEDBACK,
		}
		effect.apply = func(r Result) error { return l.commandEnded(effect.Command, r) }
	case *pb.Eval_Client:
		l.head.Run.State, l.head.WaitingFor = pb.RunState_RUN_STATE_WAITING, e.role
		return nil
	}
	return effect
}

func scriptEnded(e *evaluator) string {
	return fmt.Sprintf("the %s script has no text for step %d", e.name, len(e.script)+1)
}

// finishWithoutText ends the run when an eval has no text to give. An output that is already
// there still becomes a step.
func (l *Loop) finishWithoutText(role pb.Role, reason pb.StopReason, detail string) {
	if role == pb.Role_ROLE_OUTPUT {
		l.finish(reason, detail)
		return
	}
	step := l.step.Record
	step.NoFeedback, step.Ends, step.EndsDetail = true, reason, limit.Clip(detail, maxMessageBytes)
	l.warn(l.stepNumber(), detail)
}

func (l *Loop) modelReplied(role pb.Role, prompt *pb.Prompt, r Result) error {
	switch {
	case r.TooLong:
		return l.shrink(prompt, r.Err)
	case r.Err != nil:
		return r.Err
	case r.NoAnswer != "":
		l.finishWithoutText(role, pb.StopReason_STOP_REASON_NO_ANSWER, fmt.Sprintf("step %d: %s", l.stepNumber(), r.NoAnswer))
		return nil
	}
	if role == pb.Role_ROLE_OUTPUT {
		l.step.Record.Step.Reasoning = r.Reasoning
	}
	return l.setText(role, r.Text)
}

func (l *Loop) stdin(e *evaluator) string {
	switch {
	case e.GetCommand().GetStdin() != "":
		return e.stdin.Fill(l.values().Text)
	case e.role == pb.Role_ROLE_FEEDBACK:
		return l.program.Answer(l.step.Output)
	}
	contents := make([]string, len(l.prompt.GetMessages()))
	for i, message := range l.prompt.GetMessages() {
		contents[i] = message.GetContent()
	}
	return strings.Join(contents, "\n")
}

func (l *Loop) commandEnded(call *CommandCall, r Result) error {
	switch {
	case r.Err != nil:
		return r.Err
	case call.AsFeedback && r.TimedOut:
		l.warn(l.stepNumber(), fmt.Sprintf("the feedback command timed out after %s", call.Timeout))
		if r.Overflowed {
			l.warn(l.stepNumber(), "the feedback command's text was cut at the limit of 16 MiB for one output")
			r.Text = strings.ToValidUTF8(r.Text[:min(len(r.Text), limit.MaxOutputBytes)], "")
		}
	case r.Overflowed:
		return errTooLarge()
	case r.TimedOut:
		return fault.New(fault.Precondition, "COMMAND_TIMEOUT",
			"%s timed out after %s; raise eval.command.timeout if it needs longer%s", call.Argv[0], call.Timeout, stderrSuffix(r.Stderr))
	case r.ExitCode != 0 && !call.AsFeedback:
		return fault.New(fault.Precondition, "COMMAND_FAILED", "%s exited with code %d%s", call.Argv[0], r.ExitCode, stderrSuffix(r.Stderr))
	}
	if !call.AsFeedback {
		return l.setText(pb.Role_ROLE_OUTPUT, r.Text)
	}
	l.step.Record.Step.ExitCode = new(r.ExitCode)
	return l.setText(pb.Role_ROLE_FEEDBACK, r.Text)
}

func stderrSuffix(stderr string) string {
	if stderr = strings.TrimSpace(stderr); stderr == "" {
		return ""
	}
	return ": " + stderr
}

func (l *Loop) peek() *Effect {
	return &Effect{Step: l.stepNumber(), Purpose: "peek", Peek: l.history.Lookup(l.step.Output), apply: func(r Result) error {
		if r.Err != nil {
			return r.Err
		}
		return l.setText(pb.Role_ROLE_FEEDBACK, r.Text)
	}}
}

// Answer gives a waiting run the caller's text.
func (l *Loop) Answer(req *pb.AdvanceRequest) {
	role, step := l.head.GetWaitingFor(), l.step.Record
	l.head.Run.State, l.head.WaitingFor = pb.RunState_RUN_STATE_RUNNING, pb.Role_ROLE_UNSPECIFIED
	l.addUsage(l.stepNumber(), req.GetUsage())
	if err := l.setText(role, req.GetText()); err != nil {
		l.stopWithError(err)
		return
	}
	if req.ExitCode != nil {
		step.Step.ExitCode = new(req.GetExitCode())
	}
	if step.GetStep().GetReasoning() == "" {
		step.Step.Reasoning = req.GetReasoning()
	}
	if req.GetStop() {
		step.Ends, step.EndsDetail = pb.StopReason_STOP_REASON_CLIENT, "the caller said stop"
	}
}
