package loop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/transcript"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func unanswered(call transcript.Call) bool { return call.Result == nil }

func (p *Program) sequential() bool {
	return p.spec.ParallelToolCalls != nil && !p.spec.GetParallelToolCalls()
}

// callsEffect answers the calls that need nothing from outside, and asks for the
// others to be run. When only the client's are left, the run waits.
func (l *Loop) callsEffect() *Effect {
	var run []ToolCall
	for i, call := range l.calls {
		if !unanswered(call) || slices.IndexFunc(l.calls, func(c transcript.Call) bool { return c.ID == call.ID }) < i {
			continue
		}
		t, arguments := l.program.tool(call.Name), cmp.Or(strings.TrimSpace(call.Text), "{}")
		if result, answered := l.answerAtOnce(t, call.Name, arguments); answered {
			l.setResult(call.ID, result, nil)
			continue
		}
		switch next := (ToolCall{ID: call.ID, Name: call.Name, Arguments: arguments}); {
		case t == nil:
			run = append(run, next)
		case t.command != nil:
			next.Command = new(*t.command)
			next.Command.Stdin = arguments
			run = append(run, next)
		}
		if l.program.sequential() || len(run) == limit.MaxCallsAtOnce {
			break
		}
	}
	l.recordResults()
	if len(run) > 0 {
		return &Effect{Step: l.stepNumber(), Purpose: "tools", Calls: run, apply: func(r Result) error { return l.callsEnded(run, r) }}
	}
	if slices.ContainsFunc(l.calls, unanswered) {
		l.wait(pb.Role_ROLE_TOOL)
	}
	return nil
}

// answerAtOnce answers a mistaken call, an expression's and a peek. t is nil unless the spec's `tools` has the name.
func (l *Loop) answerAtOnce(t *tool, name, arguments string) (result chat.Part, answered bool) {
	if !offers(l.chat.Tools, name) {
		return failure("there is no tool named %.100q. %s", name, listTools(l.chat.Tools)), true
	}
	switch args, problem := checkArguments(t, arguments); {
	case problem != "":
		return failure("%s", problem), true
	case name == conversation.PeekTool.Name && l.program.allowsPeek():
		return textResult(l.chat.Peek(arguments)), true
	case t != nil && t.expression != nil:
		text, err := t.expression.Text(&expr.Values{Input: l.program.input, Step: l.stepNumber(), Vars: l.program.spec.GetVars(), Args: args})
		if err != nil {
			return failure("%v", err), true
		}
		return textResult(text, false), true
	}
	return chat.Part{}, false
}

func textResult(text string, isError bool) chat.Part {
	return newResult([]chat.Part{{Kind: chat.Text, Text: text}}, isError)
}

// failure starts with a word for it, since only Anthropic's format has a flag.
func failure(format string, args ...any) chat.Part {
	return textResult("Error: "+fmt.Sprintf(format, args...), true)
}

func newResult(parts []chat.Part, isError bool) chat.Part {
	return chat.Part{Kind: chat.ToolResult, IsError: isError, Parts: parts}
}

// limitResult joins a result's texts, and keeps them and its files within its share of a step
// of so many calls. Shares are equal, so that the order in which calls end changes nothing.
func limitResult(result chat.Part, calls int) chat.Part {
	room := min(limit.MaxResultBytes, limit.MaxStepBytes/calls)
	size := "4 MiB"
	if room < limit.MaxResultBytes {
		size = fmt.Sprintf("%d KiB in a step of %d calls", room>>10, calls)
	}
	text := strings.ToValidUTF8(chat.JoinText(result.Parts), "\uFFFD")
	if len(text) > room {
		text = limit.Prefix(text, room) + "\n[… cut at the limit of one result, " + size + "]"
	}
	var files []chat.Part
	for _, part := range chat.PartsOf(chat.Media, chat.Message{Parts: result.Parts}) {
		if bytes := len(part.File.Data) / 4 * 3; bytes <= room {
			files, room = append(files, part), room-bytes
		} else {
			text += "\n[… a file was left out: a result's files may hold " + size + "]"
		}
	}
	result.Parts = append([]chat.Part{{Kind: chat.Text, Text: text}}, files...)
	return result
}

// callsEnded keeps the results that came, even if another call fails the run.
func (l *Loop) callsEnded(calls []ToolCall, r Result) error {
	failed := r.Err
	for _, ended := range r.Calls {
		call := calls[slices.IndexFunc(calls, func(c ToolCall) bool { return c.ID == ended.ID })]
		l.warn(l.stepNumber(), ended.Warnings...)
		switch {
		case ended.Err != nil:
			cause := fault.Of(ended.Err)
			failed = fault.New(cause.Kind, cause.Reason, "%s: %w", call.Name, ended.Err)
		case ended.Parts != nil || call.Command == nil:
			l.setResult(call.ID, newResult(ended.Parts, ended.IsError), durationpb.New(ended.Duration))
		default:
			l.setResult(call.ID, commandResult(call.Command, ended.Result), durationpb.New(ended.Duration))
		}
	}
	l.recordResults()
	return failed
}

func commandResult(call *CommandCall, r Result) chat.Part {
	var problem string
	switch {
	case r.Overflowed:
		problem = "the command was stopped, because its output passed the limit of 4 MiB"
	case r.TimedOut:
		problem = fmt.Sprintf("the command timed out after %s", call.Timeout)
	case r.ExitCode != 0:
		problem = fmt.Sprintf("the command exited with code %d", r.ExitCode)
	default:
		return textResult(r.Text, false)
	}
	said := chat.JoinText([]chat.Part{{Text: strings.TrimSuffix(r.Text, "\n")}, {Text: r.Stderr}})
	return failure("%s", strings.TrimRight(problem+"\n"+said, "\n"))
}

func (l *Loop) setResult(id string, result chat.Part, duration *durationpb.Duration) {
	result = limitResult(result, len(l.calls))
	result.ID = id
	for i := range l.calls {
		if l.calls[i].ID == id {
			l.calls[i].Result, l.calls[i].Duration = &result, duration
		}
	}
}

// recordResults writes the new results to the step's record. Each is kept by its call's
// id until all have come, and then they follow the reply as messages, in the calls' order.
func (l *Loop) recordResults() {
	step, complete := l.step.Record, !slices.ContainsFunc(l.calls, unanswered)
	var results []chat.Message
	added := false
	for _, call := range l.calls {
		if unanswered(call) {
			continue
		}
		message := chat.Message{Role: chat.ToolRole, Parts: []chat.Part{*call.Result}}
		results = append(results, message)
		if slices.ContainsFunc(step.GetCalls(), func(c *record.Call) bool { return c.GetId() == call.ID }) {
			continue
		}
		files := chat.PartsOf(chat.Media, chat.Message{Parts: call.Result.Parts})
		stored := &record.Call{Id: call.ID, IsError: call.Result.IsError, Duration: call.Duration, Media: int32(len(files))}
		if !complete {
			stored.Result = l.pack(message)
		}
		step.Calls, added, l.stepChanged = append(step.Calls, stored), true, true
	}
	if added && complete {
		for _, stored := range step.GetCalls() {
			stored.Result = nil
		}
		step.Messages = append(step.Messages, l.pack(results...)...)
	}
}

// AwaitedCalls returns those of a step's calls that a run waits for its client to answer.
func (p *Program) AwaitedCalls(calls []transcript.Call) []*pb.ToolCall {
	var awaited []*pb.ToolCall
	for _, call := range calls {
		if unanswered(call) && (len(awaited) == 0 || !p.sequential()) {
			awaited = append(awaited, transcript.ShowCall(call.Part))
		}
	}
	return awaited
}

// IsResultOf reports whether one of a step's calls already has the result that a client gives.
func IsResultOf(calls []transcript.Call, index int, given *pb.ToolResult) bool {
	call, result := calls[index], limitResult(clientResult(given), len(calls))
	return !unanswered(call) && call.Result.IsError == result.IsError &&
		strings.TrimSpace(chat.JoinText(call.Result.Parts)) == strings.TrimSpace(chat.JoinText(result.Parts))
}

func clientResult(given *pb.ToolResult) chat.Part {
	parts := []chat.Part{{Kind: chat.Text, Text: given.GetText()}}
	for _, media := range given.GetMedia() {
		if media.GetUrl() != "" {
			parts = append(parts, chat.Part{Kind: chat.Media, File: &chat.File{Kind: chat.Image, Type: media.GetMimeType(), URL: media.GetUrl()}})
		} else {
			parts = append(parts, chat.NewFile(media.GetMimeType(), media.GetData()))
		}
	}
	return newResult(parts, given.GetIsError())
}
