package conversation

import (
	"slices"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/layout"
)

// Prompt is what to send.
type Prompt struct {
	Messages []chat.Message
	// Sources has the index of each message's original, or -1 for a digest on its own.
	Sources []int
	// Tokens counts the messages and what [Conversation.SetFixed] was given, and Counts each message.
	Tokens int
	Counts []int
	// Changed is false if the messages are just those that were appended.
	Changed bool
}

// Cached returns the tokens that a provider's cache has if the last prompt was sent:
// those of the tools, the system prompt and the whole messages that repeat its start.
func (p Prompt) Cached(last Prompt) int {
	if len(last.Messages) == 0 {
		return 0
	}
	same := 0
	for same < min(len(p.Messages), len(last.Messages)) && p.Messages[same].Raw == last.Messages[same].Raw {
		same++
	}
	cached := p.Tokens
	for _, tokens := range p.Counts[same:] {
		cached -= tokens
	}
	return cached
}

// written is a message with its changes made.
type written struct {
	changes
	chat.Message
	// kept is false if nothing is left of it.
	kept bool
}

// Prompt shows the history as the last Fit or Restore left it, with any later
// messages whole. It chooses nothing, so it may be over the budget.
func (c *Conversation) Prompt() Prompt {
	c.cover()
	list := c.arrange(c.view)
	p := Prompt{Tokens: c.fixed.tokens, Messages: make([]chat.Message, 0, len(list)), Sources: make([]int, 0, len(list)), Counts: make([]int, 0, len(list))}
	host := none
	for _, s := range list {
		var out chat.Message
		source, kept := none, true
		switch {
		case s.message == nil:
			out = c.format.Convert([]chat.Message{chat.NewText(chat.User, s.added.text)})[0]
		case s.equal(changes{}):
			source, out = s.index, s.Message
		default:
			if s.last == nil || !s.last.equal(s.changes) {
				s.last = s.write()
			}
			source, out, kept, p.Changed = s.index, s.last.Message, s.last.kept, true
		}
		if s.added != nil && (source == none || source == c.host) {
			host = len(p.Messages)
		}
		if kept {
			tokens := c.countMessage(s)
			p.Messages, p.Sources, p.Counts, p.Tokens = append(p.Messages, out), append(p.Sources, source), append(p.Counts, tokens), p.Tokens+tokens
		}
	}
	p.Changed = p.Changed || host != none || len(p.Messages) != len(c.messages)
	if mark := c.droppedCacheMark(p.Sources); host != none && mark != "" {
		p.Messages[host] = p.Messages[host].WithCacheMark(mark)
	}
	return p
}

// droppedCacheMark returns a cache breakpoint of the last messages that a prompt
// leaves out. Anthropic stores a prefix only at a breakpoint, so the digest takes it.
func (c *Conversation) droppedCacheMark(sources []int) string {
	const looksBack = 20
	for i := len(c.messages) - 1; i >= max(len(c.messages)-looksBack, c.head); i-- {
		if !slices.Contains(sources, i) {
			if mark := c.messages[i].CacheMark(); mark != "" {
				return mark
			}
		}
	}
	return ""
}

func (s shown) write() *written {
	w, texts := &written{changes: s.changes, Message: s.Message, kept: true}, map[*chat.Part]string{}
	for i, cut := range s.cuts {
		if cut != nil {
			texts[s.partAt(&s.slots[i])] = cut.Text
		}
	}
	if s.replacesDigest {
		texts[s.partAt(&s.slots[0])] = s.newDigestText()
	}
	if len(texts) > 0 {
		w.Message = w.WithTexts(texts)
	}
	switch {
	case s.added == nil || s.replacesDigest:
	case s.addsFirst():
		w.Message = w.WithTextFirst(s.added.text)
	default:
		w.Message = w.WithTextAdded(s.added.text)
	}
	if s.noReasoning {
		w.Message, w.kept = w.WithoutReasoning()
	}
	return w
}

// addsFirst holds for a recall that joins what the user typed. A model answers what
// it read last, and a small one that reads a recall last doesn't answer the user.
func (s shown) addsFirst() bool {
	return s.step > 0 && s.Role == chat.User && !slices.ContainsFunc(s.Parts, func(p chat.Part) bool { return p.Kind == chat.ToolResult })
}

// newDigestText returns the text that ended in a digest, with the new one in its place.
func (s shown) newDigestText() string {
	own, _ := cutDigest(s.partAt(&s.slots[0]).Text)
	switch {
	case s.added == nil && own == "":
		return chat.Empty
	case s.added == nil:
		return own
	case own == "":
		return s.added.text
	}
	return own + "\n\n" + s.added.text
}

// count gives what counting the written messages would, but reads each text only once.
func (c *Conversation) count(list []shown) int {
	total := c.fixed.tokens
	for _, s := range list {
		total += c.countMessage(s)
	}
	return total
}

func (c *Conversation) countMessage(s shown) int {
	if s.message == nil {
		perMessage, _ := c.counter.Overhead()
		return perMessage + c.counter.Tokens(s.added.size)
	}
	if s.noReasoning {
		return s.stripped.get(func() int {
			if m, kept := s.WithoutReasoning(); kept {
				return m.Tokens(c.counter.Counter)
			}
			return 0
		})
	}
	total := s.rest.get(func() int {
		return s.TokensExcept(c.counter.Counter, func(part int) bool {
			return slices.ContainsFunc(s.slots, func(s slot) bool { return s.part == part })
		})
	})
	if s.replacesDigest {
		return total + c.counter.Count(s.newDigestText())
	}
	for i := range s.slots {
		switch slot := &s.slots[i]; {
		case slot.part == none:
		case s.cuts != nil && s.cuts[i] != nil:
			total += s.cuts[i].Tokens(c.counter)
		default:
			total += slot.whole.get(func() int {
				if part := s.partAt(slot); part.Kind != chat.Text || len(part.Text) != len(slot.Raw) {
					return s.PartTokens(c.counter.Counter, part)
				}
				return slot.Whole().Tokens(c.counter)
			})
		}
	}
	if s.added != nil {
		total += c.countAdded(s)
	}
	return total
}

// countAdded allows for tokens that straddle the join, where a block is joined to a text.
func (c *Conversation) countAdded(s shown) int {
	own, joins := s.JoinedText()
	if !joins {
		return c.counter.Tokens(s.added.size)
	}
	if last := len(s.cuts) - 1; last >= 0 && s.cuts[last] != nil {
		own = s.cuts[last].Text
	}
	var empty layout.Size
	if s.addsFirst() {
		start := own[:c.counter.FirstBoundary(own)]
		return c.counter.Tokens(c.counter.Join(s.added.size, "\n\n"+start, empty)) - c.counter.Count(start)
	}
	end := own[c.counter.LastBoundary(own):]
	return c.counter.Tokens(c.counter.Join(empty, end+"\n\n", s.added.size)) - c.counter.Count(end)
}
