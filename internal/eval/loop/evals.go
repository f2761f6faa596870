package loop

import (
	"fmt"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/transcript"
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
	switch {
	case e.model() != nil:
		if effect.Model = plainCall(e.model(), prompt.GetMessages()); l.chat != nil && e == l.program.eval {
			effect.Model = l.conversationCall(e.model())
		}
		effect.apply = func(r Result) error { return l.modelReplied(e.role, prompt, r) }
	case e.expression != nil:
		effect.Compute = func() (string, error) { return e.expression.Text(l.values()) }
	case e.script != nil:
		return l.scriptEffect(e, effect)
	case e.GetCommand() != nil:
		effect.Command = new(e.command)
		effect.Command.Stdin = l.stdin(e)
		effect.apply = func(r Result) error { return l.commandEnded(effect.Command, r) }
	default:
		l.wait(e.role)
		return nil
	}
	return effect
}

func (l *Loop) wait(role pb.Role) {
	l.head.Run.State, l.head.WaitingFor = pb.RunState_RUN_STATE_WAITING, role
}

// scriptEffect goes by the step, but in a conversation feedback goes by its own turns.
func (l *Loop) scriptEffect(e *evaluator, effect *Effect) *Effect {
	index := int(l.stepNumber()) - 1
	if l.chat != nil && e.role == pb.Role_ROLE_FEEDBACK {
		index = int(l.step.Record.GetFeedbackTurns())
	}
	if index >= len(e.script) {
		l.finishWithoutText(pb.StopReason_STOP_REASON_SCRIPT_ENDED, scriptEnded(e, l.stepNumber()))
		return nil
	}
	reply := e.script[index]
	effect.Compute = func() (string, error) { return reply.text, nil }
	if len(reply.calls) > 0 {
		effect.apply = func(r Result) error {
			if r.Err != nil {
				return r.Err
			}
			return l.setReply(reply.text, replyOf(l.stepNumber(), reply.text, reply.calls))
		}
	}
	return effect
}

func scriptEnded(e *evaluator, step int32) string {
	return fmt.Sprintf("the %s script has no text for step %d", e.name, step)
}

// finishWithoutText ends the run when an eval has no text to give.
func (l *Loop) finishWithoutText(reason pb.StopReason, detail string) {
	if l.endAfterStep(reason, detail); l.hasOutput() {
		l.warn(l.stepNumber(), detail)
	}
}

// endAfterStep ends the run. An output that is already there still becomes a step.
func (l *Loop) endAfterStep(reason pb.StopReason, detail string) {
	if !l.hasOutput() {
		l.finish(reason, detail)
		return
	}
	step := l.step.Record
	step.NoFeedback, step.Ends, step.EndsDetail = step.GetStep().GetFeedbackHandle() == "", reason, limit.Clip(detail, maxMessageBytes)
}

func (l *Loop) modelReplied(role pb.Role, prompt *pb.Prompt, r Result) error {
	switch {
	case r.TooLong:
		return l.shrink(prompt, r.Err)
	case r.SignatureVoided:
		return l.dropReasoning(r.Err)
	case r.Err != nil:
		return r.Err
	case r.NoAnswer != "":
		l.finishWithoutText(pb.StopReason_STOP_REASON_NO_ANSWER, fmt.Sprintf("step %d: %s", l.stepNumber(), r.NoAnswer))
		return nil
	case role == pb.Role_ROLE_FEEDBACK:
		return l.setText(role, r.Text)
	}
	l.step.Record.Step.Reasoning = r.Reasoning
	// The calls of tools that only extra_body offered are never answered, so they mustn't be sent back.
	if l.chat == nil || len(l.chat.Tools) == 0 && len(chat.PartsOf(chat.ToolCall, r.Messages...)) > 0 {
		return l.setText(role, r.Text)
	}
	return l.setReply(r.Text, r.Messages)
}

func (l *Loop) stdin(e *evaluator) string {
	switch {
	case e.GetCommand().GetStdin() != "":
		return e.stdin.Fill(l.values().Text)
	case e.role == pb.Role_ROLE_FEEDBACK:
		return l.values().Answer
	}
	messages := l.prompt.GetMessages()
	if l.chat != nil {
		messages = transcript.Show(l.messages)
	}
	contents := make([]string, len(messages))
	for i, message := range messages {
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

// Answer gives a waiting run the caller's text, calls or results.
func (l *Loop) Answer(req *pb.AdvanceRequest) {
	role, step := l.head.GetWaitingFor(), l.step.Record
	l.head.Run.State, l.head.WaitingFor = pb.RunState_RUN_STATE_RUNNING, pb.Role_ROLE_UNSPECIFIED
	l.addUsage(l.stepNumber(), req.GetUsage())
	var err error
	switch {
	case role == pb.Role_ROLE_TOOL:
		for _, given := range req.GetToolResults() {
			l.setResult(given.GetCallId(), clientResult(given), given.GetDuration())
		}
		l.recordResults()
	case len(req.GetToolCalls()) > 0:
		err = l.setReply(req.GetText(), replyOf(l.stepNumber(), req.GetText(), req.GetToolCalls()))
	default:
		err = l.setText(role, req.GetText())
	}
	if err != nil {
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
