package runs

import (
	"context"
	"slices"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// LastValues returns what a predicate saw at a run's last step, for scorers.
// Rebuilding the prompt has a cost, so `context` is left empty unless withPrompt
// is set. `previous` and `transcript` come from AddHistory.
func (e *Engine) LastValues(ctx context.Context, run store.Run, withPrompt bool) (*expr.Values, error) {
	program, err := e.program(ctx, run.Head.GetSpecHandle(), run.Head.GetInputHandle())
	if err != nil {
		return nil, err
	}
	input, last := program.Input(), run.Head.GetRun().GetStepCount()
	values := &expr.Values{Input: input, Previous: input, Output: input, Step: last, Vars: program.Spec().GetVars()}
	if last > 0 {
		err := e.eachStep(ctx, run, last, last, true, func(step store.Step) error {
			calls, err := step.Calls()
			values.Output, values.Feedback, values.ExitCode = step.Output, step.Feedback, step.Record.GetStep().ExitCode
			values.ToolCalls = transcript.ShowCalls(calls)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if last > 0 && withPrompt {
		shown, err := e.rebuildPrompt(ctx, run, last, pb.Role_ROLE_OUTPUT)
		if err != nil {
			return nil, err
		}
		values.Context = shown.Prompt.GetContext()
	}
	if program.IsAgent() {
		if values.Output, _, err = e.parts.Store.ReadText(ctx, run.Head.GetRun().GetOutputHandle(), 0, -1); err != nil {
			return nil, err
		}
	}
	values.Answer = program.Answer(values.Output)
	return values, nil
}

// AddHistory gives values all of a run's calls, and its messages, or its input, outputs and
// feedback, as they were given. It leaves out peeks, which only the context strategy brought about.
func (e *Engine) AddHistory(ctx context.Context, run store.Run, values *expr.Values) error {
	program, err := e.program(ctx, run.Head.GetSpecHandle(), run.Head.GetInputHandle())
	if err == nil {
		err = e.addSteps(ctx, run, values)
	}
	if err != nil || !program.IsAgent() {
		return err
	}
	return e.addOtherCalls(ctx, run, values)
}

func (e *Engine) addSteps(ctx context.Context, run store.Run, values *expr.Values) error {
	history := []chat.Message{chat.NewText(chat.User, values.Input)}
	if handle := run.Head.GetPreambleHandle(); handle != "" {
		preamble, err := e.readPreamble(ctx, handle)
		if err != nil {
			return err
		}
		history = append(preamble.SystemMessages(), preamble.Messages...)
	}
	values.GivenMessages, values.ToolCalls = len(history), nil
	err := e.eachStep(ctx, run, 1, run.Head.GetRun().GetStepCount(), true, func(step store.Step) error {
		calls, err := step.Calls()
		if err != nil {
			return err
		}
		values.ToolCalls = append(values.ToolCalls, transcript.ShowCalls(slices.DeleteFunc(calls, func(c transcript.Call) bool { return isPeek(c.Part) }))...)
		messages, err := rawMessages(step)
		history = append(history, messages...)
		return err
	})
	values.SetHistory(history)
	return err
}

func isPeek(p chat.Part) bool { return p.Kind == chat.ToolCall && p.Name == conversation.PeekTool.Name }

// withoutPeeks takes those calls and their results out of a step that also made others.
func withoutPeeks(messages []chat.Message) (kept []chat.Message) {
	calls := chat.PartsOf(chat.ToolCall, messages...)
	ofPeek := func(p chat.Part) bool {
		return slices.ContainsFunc(calls, func(call chat.Part) bool { return isPeek(call) && call.ID == p.ID })
	}
	for _, m := range messages {
		if !slices.ContainsFunc(m.Parts, ofPeek) {
			kept = append(kept, m)
		} else if rest := slices.DeleteFunc(slices.Clone(m.Parts), ofPeek); len(rest) > 0 {
			kept = append(kept, chat.Message{Role: m.Role, Parts: rest})
		}
	}
	return kept
}

func rawMessages(step store.Step) ([]chat.Message, error) {
	if step.Record.GetFormat() != "" {
		messages, err := step.AllMessages()
		calls := chat.PartsOf(chat.ToolCall, messages...)
		if len(calls) > 0 && !slices.ContainsFunc(calls, func(call chat.Part) bool { return !isPeek(call) }) {
			return step.Opening(), err
		}
		return withoutPeeks(messages), err
	}
	switch output := chat.NewText(chat.Assistant, step.Output); {
	case step.Record.GetPeek():
		return nil, nil
	case step.Record.GetStep().GetFeedbackHandle() == "":
		return []chat.Message{output}, nil
	default:
		return []chat.Message{output, chat.NewText(chat.User, step.Feedback)}, nil
	}
}
