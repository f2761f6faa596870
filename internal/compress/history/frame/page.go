package frame

import (
	"cmp"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Page writes a prompt as entries are added. Texts only grow at their ends, so
// successive prompts share them, and none is copied again.
type Page struct {
	frame   *Frame
	entries []*layout.Entry
	// text is the context from contextAt on. In the Flat shape the input precedes it.
	text      strings.Builder
	contextAt int
	chat      []*pb.ChatMessage
}

// Page writes a layout.
func (f *Frame) Page(l layout.Layout) *Page {
	p := &Page{frame: f}
	shown, size := f.Shown(l), 0
	for _, e := range shown {
		size += len(e.Text) + 1
	}
	switch f.Shape {
	case Flat:
		p.text.Grow(len(f.Input) + size)
		p.text.WriteString(f.Input)
		p.contextAt = len(f.Input) + 1
	case Chat:
		p.chat = append(p.chat, userMessage(f.Input))
		fallthrough
	default:
		p.text.Grow(size)
	}
	for _, e := range shown {
		p.Add(e)
	}
	return p
}

func userMessage(text string) *pb.ChatMessage {
	return &pb.ChatMessage{Role: "user", Content: cmp.Or(text, layout.Empty)}
}

// Add appends an entry to the history.
func (p *Page) Add(e *layout.Entry) {
	if len(p.entries) > 0 || p.frame.Shape == Flat {
		p.text.WriteByte('\n')
	}
	p.text.WriteString(e.Text)
	p.entries = append(p.entries, e)
	if p.frame.Shape != Chat {
		return
	}
	next, last := userMessage(e.Text), len(p.chat)-1
	if !e.FromUser() {
		next.Role = "assistant"
	}
	if next.Role == p.chat[last].Role {
		// Earlier prompts hold the message, so it is replaced and not changed.
		next.Content = p.chat[last].Content + "\n" + next.Content
		p.chat = p.chat[:last]
	}
	p.chat = append(p.chat, next)
}

// Context returns the history as it is shown.
func (p *Page) Context() string {
	if len(p.entries) == 0 {
		return ""
	}
	return p.text.String()[p.contextAt:]
}

// Transcript returns the context with a heading above each item.
func (p *Page) Transcript() string {
	texts := make([]string, len(p.entries))
	for i, e := range p.entries {
		texts[i] = heading(e) + e.Text
	}
	return strings.Join(texts, "\n")
}

func heading(e *layout.Entry) string {
	if e.IsFold() {
		return ""
	}
	return e.Item.Heading() + "\n"
}

// Messages returns what is sent to a model.
func (p *Page) Messages(v Values) []*pb.ChatMessage {
	f := p.frame
	messages := make([]*pb.ChatMessage, 0, len(p.chat)+2)
	if system := p.fill(f.system, v); system != "" {
		messages = append(messages, &pb.ChatMessage{Role: "system", Content: system})
	}
	switch {
	case f.Shape == Templated:
		return append(messages, userMessage(p.fill(f.prompt, v)))
	case f.Shape == Flat:
		return append(messages, userMessage(p.text.String()))
	case f.Shape == Newest && len(p.entries) == 0:
		return append(messages, userMessage(f.Input))
	case f.Shape == Newest:
		return append(messages, userMessage(p.entries[len(p.entries)-1].Text))
	}
	messages = append(messages, p.chat...)
	if messages[len(messages)-1].Role != "user" {
		messages = append(messages, userMessage(layout.NoFeedback))
	}
	return messages
}

func (p *Page) fill(parts []part, v Values) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		switch part.name {
		case "context":
			texts[i] = p.Context()
		case "transcript":
			texts[i] = p.Transcript()
		default:
			if e := v.entry(part); e != nil {
				texts[i] = e.Text
			}
		}
	}
	return strings.Join(texts, "")
}
