package transcript

import (
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/chat"
)

// Call is one of a reply's calls, and what came of it.
type Call struct {
	chat.Part
	// Result is nil until the call is answered.
	Result   *chat.Part
	Duration *durationpb.Duration
}

// Calls returns the reply's calls in order. Of a step under way, some may have results and others not.
func (s Step) Calls() ([]Call, error) {
	messages, err := s.Messages()
	if err != nil {
		return nil, err
	}
	for _, call := range s.Record.GetCalls() {
		result, err := Unpack(chat.Format(s.Record.GetFormat()), call.GetResult(), s.Texts)
		if err != nil {
			return nil, err
		}
		messages = append(messages, result...)
	}
	var calls []Call
	for _, part := range chat.PartsOf(chat.ToolCall, messages...) {
		calls = append(calls, Call{Part: part})
	}
	// In OpenAI Chat, the results' files follow them in a user's message.
	var files []chat.Part
	for _, m := range slices.Backward(messages) {
		if m.Role == chat.User && m.Format == chat.OpenAI {
			files = chat.PartsOf(chat.Media, m)
		}
		for _, result := range chat.PartsOf(chat.ToolResult, m) {
			stored := findCall(s.Record.GetCalls(), result.ID)
			others := max(len(files)-int(stored.GetMedia()), 0)
			result.Parts, files = slices.Concat(result.Parts, files[others:]), files[:others]
			result.IsError = result.IsError || stored.GetIsError()
			for i := range calls {
				if calls[i].ID == result.ID {
					calls[i].Result, calls[i].Duration = &result, stored.GetDuration()
				}
			}
		}
	}
	return calls, nil
}
