package render

import (
	"cmp"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Prompt is a layout as one renderer shows it. It is written and counted only
// when asked, and then only as far as entries have been added since.
type Prompt struct {
	renderer *Renderer
	entries  []*layout.Entry
	count    runningCount

	// Texts only grow at their ends, so successive prompts share them. text holds
	// the first `written` entries. In the Flat shape the input precedes them.
	text    strings.Builder
	written int
	chat    []*pb.ChatMessage
}

// Prompt starts the prompt that shows a layout.
func (r *Renderer) Prompt(l layout.Layout) *Prompt { return &Prompt{renderer: r, entries: r.shown(l)} }

// Add appends entries to the history.
func (p *Prompt) Add(entries ...*layout.Entry) { p.entries = append(p.entries, entries...) }

func userMessage(text string) *pb.ChatMessage {
	return &pb.ChatMessage{Role: "user", Content: cmp.Or(text, layout.Empty)}
}

func (p *Prompt) write() {
	r, size := p.renderer, 0
	for _, e := range p.entries[p.written:] {
		size += len(e.Text) + 1
	}
	switch {
	case r.Shape == Flat && p.text.Len() == 0:
		p.text.Grow(len(r.Input) + size)
		p.text.WriteString(r.Input)
	case r.Shape == Chat && p.chat == nil:
		p.chat = append(p.chat, userMessage(r.Input))
	}
	for p.text.Grow(size); p.written < len(p.entries); p.written++ {
		e := p.entries[p.written]
		if p.written > 0 || r.Shape == Flat {
			p.text.WriteByte('\n')
		}
		if p.text.WriteString(e.Text); r.Shape == Chat {
			p.addToChat(e)
		}
	}
}

func (p *Prompt) addToChat(e *layout.Entry) {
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
func (p *Prompt) Context() string {
	if len(p.entries) == 0 {
		return ""
	}
	if p.write(); p.renderer.Shape == Flat {
		return p.text.String()[len(p.renderer.Input)+1:]
	}
	return p.text.String()
}

// Transcript returns the context with a heading above each item.
func (p *Prompt) Transcript() string {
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
func (p *Prompt) Messages(v Values) []*pb.ChatMessage {
	r := p.renderer
	p.write()
	messages := make([]*pb.ChatMessage, 0, len(p.chat)+2)
	if system := p.fill(r.system, v); system != "" {
		messages = append(messages, &pb.ChatMessage{Role: "system", Content: system})
	}
	switch {
	case r.Shape == Templated:
		return append(messages, userMessage(p.fill(r.prompt, v)))
	case r.Shape == Flat:
		return append(messages, userMessage(p.text.String()))
	case r.Shape == Newest && len(p.entries) == 0:
		return append(messages, userMessage(r.Input))
	case r.Shape == Newest:
		return append(messages, userMessage(p.entries[len(p.entries)-1].Text))
	}
	messages = append(messages, p.chat...)
	if messages[len(messages)-1].Role != "user" {
		messages = append(messages, userMessage(layout.NoFeedback))
	}
	return messages
}

func (p *Prompt) fill(parts []part, v Values) string {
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
