package loop

import (
	"fmt"
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/handle"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/eval/transcript"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// nextInConversation takes a step: the user's opening if nobody has spoken, the reply,
// and then the results of its calls, or else the user's answer.
func (l *Loop) nextInConversation() (*Effect, error) {
	step := l.step.Record
	if step.GetFormat() == "" {
		last := l.chat.Last.Record
		step.Format, step.PreambleHandle = string(l.chat.Format()), l.head.GetPreambleHandle()
		step.UserTurns, step.FeedbackTurns = last.GetUserTurns(), last.GetFeedbackTurns()
	}
	switch {
	case !awaitsReply(l.chat.Len(), l.chat.Message):
		return l.userEffect()
	case l.prompt == nil:
		return l.fitConversation()
	case !l.hasOutput():
		return l.evalEffect(l.program.eval, l.prompt), nil
	case slices.ContainsFunc(l.calls, unanswered):
		return l.callsEffect(), nil
	case len(l.calls) == 0 && !l.hasFeedback():
		return l.userEffect()
	}
	return l.endStep()
}

func (l *Loop) setupEffect() *Effect {
	return &Effect{Step: l.stepNumber(), Purpose: "setup", Setup: true, apply: func(r Result) error {
		if r.Err != nil {
			return r.Err
		}
		if r.Setup.History == nil {
			l.head.Run.Workspace, l.head.WorkspaceMade, l.head.WorkspaceSource = r.Setup.Workspace, true, ""
			return nil
		}
		preamble, err := r.Setup.History.Preamble.Encode()
		if err != nil {
			return err
		}
		l.head.PreambleHandle, l.head.ForeignSteps, l.head.DropReasoning = handle.Of(preamble), r.Setup.ForeignSteps, r.Setup.DropReasoning
		l.changes.Texts = append(l.changes.Texts, Text{Handle: l.head.GetPreambleHandle(), Data: preamble})
		l.chat, l.last = r.Setup.History, r.Setup.History.LastAnswer
		return l.chat.Enter(l.step)
	}}
}

func (l *Loop) fitConversation() (*Effect, error) {
	budget := l.budget(pb.Role_ROLE_OUTPUT)
	fitted, err := l.chat.Fit(conversation.Limits{Budget: budget, DropReasoning: l.head.GetDropReasoning()})
	switch request := fitted.Request; {
	case fault.Is(err, compact.ReasonFull):
		return nil, strategies.ErrContextFull
	case err != nil && budget > 0:
		return nil, errCantShorten(l.stepNumber(), err)
	case err != nil:
		return nil, err
	case request != nil:
		need := &strategies.Need{Distill: request.Distill, Model: request.Model, Messages: request.Messages}
		return &Effect{Step: l.stepNumber(), Purpose: "compress", Compress: need, apply: func(r Result) error {
			l.note(l.chat.Supply(compact.Result(r.Compressed)))
			return r.Err
		}}, nil
	}
	l.note(fitted.Note)
	l.warn(l.stepNumber(), fitted.Warnings...)
	l.messages = fitted.Messages
	l.setPrompt(&pb.Prompt{Step: l.stepNumber(), Role: pb.Role_ROLE_OUTPUT, TokenCount: int32(fitted.Tokens)}, fitted.Compacted)
	return nil, nil
}

// conversationCall asks the eval's model. A tool that is named is forced only
// after the user's turn, or the model could never answer.
func (l *Loop) conversationCall(model *pb.ModelEval) *ModelCall {
	call := &ModelCall{Model: model, Messages: l.messages, Tools: l.chat.Tools, ToolChoice: l.program.spec.GetToolChoice()}
	if namesTool(call.ToolChoice) && len(l.chat.Last.Record.GetCalls()) > 0 {
		call.ToolChoice = ""
	}
	return call
}

// setReply records a reply. One that isn't given in messages is its text alone.
func (l *Loop) setReply(text string, messages []chat.Message) error {
	if len(messages) == 0 {
		messages = []chat.Message{transcript.Say(chat.Assistant, text)}
	}
	messages = l.chat.Format().Convert(messages)
	calls := chat.PartsOf(chat.ToolCall, messages...)
	if len(calls) > limit.MaxCalls {
		return fault.New(fault.Exhausted, "TOO_MANY_CALLS", "the reply makes %d calls, and a step may have %d", len(calls), limit.MaxCalls)
	}
	if err := l.keepText(pb.Role_ROLE_OUTPUT, text); err != nil {
		return err
	}
	l.step.Record.Messages, l.calls = l.pack(messages...), make([]transcript.Call, len(calls))
	for i, call := range calls {
		l.calls[i].Part = call
	}
	return nil
}

// replyOf makes the messages of a script's or a client's reply.
func replyOf(step int32, text string, calls []*pb.ToolCall) []chat.Message {
	if len(calls) == 0 {
		return nil
	}
	reply := chat.NewText(chat.Assistant, text)
	for i, call := range calls {
		part := chat.Part{Kind: chat.ToolCall, ID: call.GetId(), Name: call.GetName(), Text: call.GetArguments()}
		if part.ID == "" {
			part.ID = fmt.Sprintf("call_%d_%d", step, i+1)
		}
		if part.Text == "" {
			part.Text = "{}"
		}
		reply.Parts = append(reply.Parts, part)
	}
	return []chat.Message{reply}
}

// pack returns messages as the step's record holds them, and has the long ones stored.
func (l *Loop) pack(messages ...chat.Message) []*record.Message {
	return transcript.Pack(l.chat.Format().Convert(messages), func(name, data string) {
		if l.step.Texts == nil {
			l.step.Texts = map[string]string{}
		}
		l.step.Texts[name] = data
		l.changes.Texts = append(l.changes.Texts, Text{Handle: name, Data: data})
	})
}

// dropReasoning answers a provider's refusal of signed reasoning: once, and for the rest of the run.
func (l *Loop) dropReasoning(refusal error) error {
	if l.chat == nil || l.head.GetDropReasoning() {
		return refusal
	}
	l.head.DropReasoning, l.prompt = true, nil
	l.warn(l.stepNumber(), "the provider refused reasoning that was signed before a compaction, so each compaction now strips all of it")
	return nil
}
