package chat

import (
	"fmt"
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
)

// Check refuses a list whose calls and results don't pair as their provider
// demands. The last reply's calls may still be waiting for their results.
func Check(messages []Message) error {
	var open []place
	// waiting says that only results have come since the open calls were made.
	waiting := false
	for i, m := range messages {
		if len(open) > 0 && m.Role == Assistant && StartsReply(messages, i) {
			waiting = false
		}
		for n, p := range m.Parts {
			at := place{messages, i, n}
			switch {
			case p.Kind == ToolResult:
				answered := slices.IndexFunc(open, func(call place) bool { return call.id() == p.ID })
				if answered < 0 || m.Role == Assistant {
					return fault.Field(at.field(), "%.100q is no call of the assistant message before it", p.ID)
				}
				open = slices.Delete(open, answered, answered+1)
			case m.Role != Assistant && p.Kind == ToolCall:
				return fault.Field(at.field(), "only the assistant can call a tool")
			case m.Role != Assistant:
				waiting = false
			}
			if err := refuseGap(open, waiting, m, i); err != nil {
				return err
			}
			if p.Kind == ToolCall {
				open, waiting = append(open, at), waiting || len(open) == 0
			}
		}
		if len(m.Parts) == 0 {
			if err := refuseGap(open, waiting && m.Role == Assistant, m, i); err != nil {
				return err
			}
		}
	}
	if len(open) > 0 && !waiting {
		return fault.Field(open[0].field(), "no tool message answers call %.100q", open[0].id())
	}
	return nil
}

// refuseGap refuses a message between a call and its result. Responses allows one.
func refuseGap(open []place, waiting bool, m Message, index int) error {
	if len(open) == 0 || waiting || m.Format == Responses {
		return nil
	}
	return fault.Field(open[0].field(), "no tool message answers call %.100q before %s, and results must follow their calls directly", open[0].id(), messagePath(index))
}

// StartsReply reports whether an assistant's message begins a reply. Only in
// OpenAI Chat is every one a reply of its own.
func StartsReply(messages []Message, i int) bool {
	return i == 0 || messages[i-1].Role != Assistant || messages[i].Format == OpenAI
}

// place is a part of a list.
type place struct {
	messages      []Message
	message, part int
}

func (at place) id() string { return at.messages[at.message].Parts[at.part].ID }

// field names the part as its format does.
func (at place) field() string {
	m, path := at.messages[at.message], messagePath(at.message)
	switch {
	case m.Format == Anthropic:
		return fmt.Sprintf("%s.content[%d]", path, at.part)
	case m.Format == Responses:
		return path + ".call_id"
	case m.Role == Assistant:
		return path + ".tool_calls"
	}
	return path + ".tool_call_id"
}
