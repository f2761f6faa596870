// Package transcript is the stored form of a conversation, and how replies show it.
// A run's own loop and a client that supplies whole messages store the same form:
// a Preamble, then steps whose records hold their wire messages byte for byte.
package transcript

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/handle"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// maxInlineBytes is the longest message that stays in its step's record.
const maxInlineBytes = 1 << 10

// Preamble is what a conversation's prompts begin with.
type Preamble struct {
	Format chat.Format
	// System is the JSON of a system prompt that stands outside the list.
	System string
	// Tools holds the JSON of each definition.
	Tools    []string
	Messages []chat.Message
}

// SystemMessages returns System as a message, if it is set and can be read.
func (p Preamble) SystemMessages() []chat.Message {
	if p.System == "" {
		return nil
	}
	messages, _ := p.Format.ReadEach([]string{`{"role":"system","content":` + p.System + `}`})
	return messages
}

// Encode returns the text that is stored under a `preamble_handle`.
func (p Preamble) Encode() (string, error) {
	stored := &record.Preamble{Format: string(p.Format), System: p.System, Tools: p.Tools}
	for _, m := range p.Format.Convert(p.Messages) {
		stored.Messages = append(stored.Messages, m.Raw)
	}
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(stored)
	return string(data), err
}

// DecodePreamble reads what Encode wrote.
func DecodePreamble(data string) (Preamble, error) {
	stored := &record.Preamble{}
	if err := proto.Unmarshal([]byte(data), stored); err != nil {
		return Preamble{}, errCorrupt(err)
	}
	p := Preamble{Format: chat.Format(stored.GetFormat()), System: stored.GetSystem(), Tools: stored.GetTools()}
	var err error
	if p.Messages, err = p.Format.ReadEach(stored.GetMessages()); err != nil {
		return p, errCorrupt(err)
	}
	return p, nil
}

// Pack returns messages as a record holds them. They must have been read or converted
// by the record's format. Each long one goes to keep, to be stored as a text.
func Pack(messages []chat.Message, keep func(handle, data string)) []*record.Message {
	packed := make([]*record.Message, len(messages))
	for i, m := range messages {
		if packed[i] = (&record.Message{}); len(m.Raw) <= maxInlineBytes {
			packed[i].Json = m.Raw
			continue
		}
		packed[i].Handle = handle.Of(m.Raw)
		keep(packed[i].GetHandle(), m.Raw)
	}
	return packed
}

// Unpack reads what Pack wrote, given the texts by handle.
func Unpack(format chat.Format, packed []*record.Message, texts map[string]string) ([]chat.Message, error) {
	raw := make([]string, len(packed))
	for i, m := range packed {
		if raw[i] = m.GetJson(); m.GetHandle() != "" {
			raw[i] = texts[m.GetHandle()]
		}
	}
	messages, err := format.ReadEach(raw)
	if err != nil {
		return nil, errCorrupt(err)
	}
	return messages, nil
}

// Step is a stored step with its texts.
type Step struct {
	Record   *record.Step
	Output   string
	Feedback string
	// Texts holds its long messages, by handle.
	Texts map[string]string
}

// Text returns a step's output or feedback. Its handle is empty if there is none.
func (s Step) Text(role pb.Role) (text, handle string) {
	if role == pb.Role_ROLE_FEEDBACK {
		return s.Feedback, s.Record.GetStep().GetFeedbackHandle()
	}
	return s.Output, s.Record.GetStep().GetOutputHandle()
}

// Opening returns the user's turn before the step's reply, if the step has one.
func (s Step) Opening() []chat.Message {
	if opening := s.Record.GetStep().GetOpening(); opening != "" {
		return []chat.Message{chat.NewText(chat.User, opening)}
	}
	return nil
}

// Messages returns the step's reply and what followed it. A step of plain texts
// gives its output as the assistant's, and its feedback as the user's.
func (s Step) Messages() ([]chat.Message, error) {
	if s.Record.GetFormat() == "" {
		return s.plainMessages(), nil
	}
	messages, err := Unpack(chat.Format(s.Record.GetFormat()), s.Record.GetMessages(), s.Texts)
	MarkFailures(messages, s.Record.GetCalls())
	return messages, err
}

// AllMessages is Opening, then Messages.
func (s Step) AllMessages() ([]chat.Message, error) {
	messages, err := s.Messages()
	return append(s.Opening(), messages...), err
}

func (s Step) plainMessages() []chat.Message {
	var messages []chat.Message
	if s.Record.GetStep().GetOutputHandle() != "" {
		messages = append(messages, Say(chat.Assistant, s.Output))
	}
	if s.Record.GetStep().GetFeedbackHandle() != "" {
		messages = append(messages, Say(chat.User, s.Feedback))
	}
	return messages
}

// MarkFailures sets IsError on the results of failed calls, which only
// Anthropic's format has a place for.
func MarkFailures(messages []chat.Message, calls []*record.Call) {
	for _, m := range messages {
		for i, p := range m.Parts {
			if p.Kind == chat.ToolResult && findCall(calls, p.ID).GetIsError() {
				m.Parts[i].IsError = true
			}
		}
	}
}

func findCall(calls []*record.Call, id string) *record.Call {
	if i := slices.IndexFunc(calls, func(c *record.Call) bool { return c.GetId() == id }); i >= 0 {
		return calls[i]
	}
	return nil
}

func errCorrupt(cause error) error {
	return fault.New(fault.DataLoss, "DATABASE_CORRUPT", "a stored message can't be read: %v", cause)
}
