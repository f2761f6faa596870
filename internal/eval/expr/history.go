package expr

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lineval/lineval/internal/chat"
)

// SetHistory gives a scorer a run's raw history, in place of the strategy's view
// of it. Only `context` still shows that view.
func (v *Values) SetHistory(messages []chat.Message) {
	v.History = messages
	v.Transcript = sync.OnceValue(func() string { return Transcript(messages) })
	if earlier := len(ThroughLastReply(messages)) - 1; earlier > 0 {
		v.Previous = messages[earlier-1].Text()
	}
}

// ThroughLastReply drops the messages after the assistant's last.
func ThroughLastReply(messages []chat.Message) []chat.Message {
	for i, m := range slices.Backward(messages) {
		if m.Role == chat.Assistant {
			return messages[:i+1]
		}
	}
	return nil
}

// Transcript writes a history as text, with each item's step and role above it.
func Transcript(messages []chat.Message) string {
	var items []string
	step := 0
	add := func(name, text string) {
		if step > 0 {
			name = fmt.Sprintf("step %d %s", step, name)
		}
		items = append(items, "["+name+"]\n"+text)
	}
	for _, m := range messages {
		name := "feedback"
		switch {
		case m.Role == chat.Assistant:
			name, step = "output", step+1
		case m.Role == chat.System:
			name = "system"
		case step == 0:
			name = "input"
		}
		calls, results := chat.PartsOf(chat.ToolCall, m), chat.PartsOf(chat.ToolResult, m)
		for _, result := range results {
			add("result", chat.JoinText(result.Parts))
		}
		if m.Text() != "" || len(calls)+len(results) == 0 {
			add(name, m.Text())
		}
		for _, call := range calls {
			add("call", call.Name+" "+call.Text)
		}
	}
	return strings.Join(items, "\n")
}

// messageList is a history as expressions see it: OpenAI chat messages.
func messageList(messages []chat.Message) []any {
	var list []any
	_ = json.Unmarshal(chat.OpenAI.Write(messages), &list) // Write gives a JSON array.
	return list
}
