package transcript

import (
	"slices"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// History is a preamble and the stored steps after it, read into a conversation that
// fits their prompts. It is not safe for concurrent use.
type History struct {
	*conversation.Conversation
	Preamble Preamble
	// Tools are the preamble's.
	Tools []chat.Tool
	// Last is the newest finished step, and LastAnswer the newest that made no call.
	Last, LastAnswer Step

	// foreignSteps ran under another strategy, preamble or model, so their notes
	// don't apply, and their signed reasoning is void.
	foreignSteps int32
	// starts has the index of each step's first message, the step under way included once it is opened.
	starts []int
	// notes are the finished steps' since the last that laid the history out afresh.
	notes [][]byte
	bytes int
}

// NewHistory returns a history of no steps. An error names a field of the spec.
func NewHistory(spec *pb.RunSpec, preamble Preamble, foreignSteps int32) (*History, error) {
	c, err := conversation.New(conversation.Options{Strategy: spec.GetContext(), Format: preamble.Format, Vars: spec.GetVars()})
	if err != nil {
		return nil, err
	}
	h := &History{Conversation: c, Preamble: preamble, foreignSteps: foreignSteps}
	for _, definition := range preamble.Tools {
		h.Tools = append(h.Tools, ReadTool(definition))
	}
	c.SetFixed(preamble.System, preamble.Tools)
	h.append(preamble.Messages)
	return h, nil
}

func (h *History) append(messages []chat.Message) {
	h.Append(messages...)
	for _, m := range messages {
		h.bytes += len(m.Raw)
	}
}

// Finished counts the steps that were added.
func (h *History) Finished() int32 { return h.Last.Record.GetStep().GetNumber() }

// Bytes is about the size of the messages.
func (h *History) Bytes() int { return h.bytes }

// Open adds the next step's opening, if it has one. Calling it again is harmless.
func (h *History) Open(step Step) {
	if opening := step.Opening(); len(h.starts) == int(h.Finished()) && len(opening) > 0 {
		h.starts = append(h.starts, h.Len())
		h.append(opening)
	}
}

// Add adds the next step, which has finished.
func (h *History) Add(step Step) error {
	messages, err := step.Messages()
	if err != nil {
		return err
	}
	if h.Open(step); len(h.starts) == int(h.Finished()) {
		h.starts = append(h.starts, h.Len())
	}
	if step.Record.GetStep().GetNumber() <= h.foreignSteps {
		messages = withoutReasoning(messages)
	} else {
		h.keepNotes(step.Record.GetNotes())
	}
	if h.append(messages); len(chat.PartsOf(chat.ToolCall, messages...)) == 0 {
		h.LastAnswer = step
	}
	h.Last = step
	return nil
}

func withoutReasoning(messages []chat.Message) []chat.Message {
	if len(chat.PartsOf(chat.Reasoning, messages...)) == 0 || slices.ContainsFunc(messages, chat.Message.NeedsReasoning) {
		return messages
	}
	var rest []chat.Message
	for _, m := range messages {
		kept := true
		if m.Role == chat.Assistant {
			m, kept = m.WithoutReasoning()
		}
		if kept {
			rest = append(rest, m)
		}
	}
	return rest
}

func (h *History) keepNotes(notes [][]byte) {
	for _, note := range notes {
		if conversation.StartsAfresh(note) {
			h.notes = nil
		}
		h.notes = append(h.notes, note)
	}
}

// Enter sets the history as it stood in the next step, given what is stored of that, which may be nothing.
func (h *History) Enter(step Step) error {
	h.Open(step)
	return h.Restore(slices.Concat(h.notes, step.Record.GetNotes()))
}

// Messages returns every message, whole.
func (h *History) Messages() []chat.Message {
	messages := make([]chat.Message, h.Len())
	for i := range messages {
		messages[i] = h.Message(i)
	}
	return messages
}

// StepOf returns the step that made an item, or 0 for one of the preamble.
func (h *History) StepOf(item *layout.Item) int32 {
	before, _ := slices.BinarySearch(h.starts, h.MessageOf(item)+1)
	return int32(before)
}

// Label gives an item's description the step and the role that the API has for it.
func (h *History) Label(item *layout.Item, described *pb.ContextItem) *pb.ContextItem {
	if described.Step = h.StepOf(item); item.Call != nil && item.Kind != layout.Arguments {
		described.Role = pb.Role_ROLE_TOOL
	}
	return described
}

// Shown lists the items that the last prompt shows or names, oldest first, without their texts.
func (h *History) Shown() []*pb.ContextItem {
	var items []*pb.ContextItem
	for item, described := range h.Outline() {
		if item.Raw != "" || item.Call != nil {
			items = append(items, h.Label(item, described))
		}
	}
	return items
}

// Previous returns the text of the newest message.
func (h *History) Previous() string {
	if h.Len() == 0 {
		return ""
	}
	shown := Show([]chat.Message{h.Message(h.Len() - 1)})
	return shown[len(shown)-1].GetContent()
}

// Context writes a prompt's messages as one text, without the system's.
func Context(messages []chat.Message) string {
	return Text(slices.DeleteFunc(Show(messages), func(m *pb.ChatMessage) bool { return m.GetRole() == string(chat.System) }))
}

// ShowPrompt returns the eval's prompt for the next step, as the last Fit or Enter left it.
func (h *History) ShowPrompt() *pb.Prompt {
	fitted := h.Prompt()
	shown := &pb.Prompt{
		Step: h.Finished() + 1, Role: pb.Role_ROLE_OUTPUT, Context: Context(fitted.Messages), Previous: h.Previous(),
		Messages: Show(fitted.Messages), TokenCount: int32(fitted.Tokens), Tools: ShowTools(h.Preamble.Tools),
		Format: string(h.Format()), MessagesJson: string(h.Format().Write(fitted.Messages)),
	}
	shown.Messages = append(Show(h.Preamble.SystemMessages()), shown.GetMessages()...)
	return shown
}
