package fit

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/compress/history/layout"
)

// slot is one message of the list that is sent back.
type slot struct {
	// source is an index into the chat's messages, or -1 for markers alone.
	source int
	// texts run beside the source's.
	texts []*layout.Entry
	// markers follow the last text.
	markers []*layout.Entry
}

// arrange turns a layout into messages. A step of which anything is shown keeps
// every message, so a tool call is never parted from its result.
func (c *chat) arrange(l layout.Layout) []slot {
	shown := map[int32]bool{0: true}
	for _, e := range l.Shown() {
		if !e.IsFold() {
			shown[e.First.Step] = true
		}
	}
	markers := c.markers(l, shown)
	var slots []slot
	flush := func(upTo int32) {
		for ; len(markers) > 0 && markers[0].First.Step <= upTo; markers = markers[1:] {
			if n := len(slots); n == 0 || slots[n-1].source >= 0 && c.messages[slots[n-1].source].role != "user" {
				slots = append(slots, slot{source: -1})
			}
			slots[len(slots)-1].markers = append(slots[len(slots)-1].markers, markers[0])
		}
	}
	for i, m := range c.messages {
		if m.role == "assistant" && m.step > 0 {
			flush(m.step)
		}
		if shown[m.step] {
			slots = append(slots, slot{source: i, texts: m.shownTexts(l)})
		}
	}
	if len(c.items) > 0 {
		flush(c.items[len(c.items)-1].Step)
	}
	return slots
}

// markers returns what stands for the steps that aren't shown, in order.
func (c *chat) markers(l layout.Layout, shown map[int32]bool) []*layout.Entry {
	var markers []*layout.Entry
	for _, e := range l.Shown() {
		first, last := e.First, e.Last
		if c.earlier != nil && first.Key == c.earlier.Key {
			first.Step = 1
		}
		switch {
		case e.IsSummary():
			markers = append(markers, layout.Summary(first, last, e.Written))
		case e.IsFold():
			if shown[e.First.Step] {
				first.Step = e.First.Step + 1
			}
			if shown[last.Step] {
				last.Step--
			}
			// A mask folds each feedback on its own, so several can name one step.
			named := len(markers) > 0 && markers[len(markers)-1].Last.Step >= last.Step
			if first.Step <= last.Step && !named {
				markers = append(markers, layout.Fold(first, last))
			}
		case e.Item == c.earlier:
			markers = append(markers, e)
		}
	}
	return markers
}

func (m *message) shownTexts(l layout.Layout) []*layout.Entry {
	texts := make([]*layout.Entry, len(m.texts))
	for i, t := range m.texts {
		texts[i] = t.Whole()
		if m.step == 0 || t.Raw == "" {
			continue
		}
		if e := l.Covering(t.Key); e != nil && !e.IsFold() {
			texts[i] = e
		} else if marker := layout.Fold(t.Place, t.Place); len(marker.Text) < len(t.Raw) {
			texts[i] = marker
		}
	}
	return texts
}

// joinsMarkers reports whether a slot's markers go on the end of its last text.
// Where the content ends in anything else, they are a part of their own.
func (c *chat) joinsMarkers(s slot) bool {
	if s.source < 0 {
		return false
	}
	m := c.messages[s.source]
	last := m.texts[len(m.texts)-1].part
	return last == inContent || last >= 0 && last == len(m.field("content").GetListValue().GetValues())-1
}

// count returns the token_count of a layout's messages.
func (c *chat) count(l layout.Layout) int {
	perMessage, total := c.counter.Overhead()
	for _, s := range c.arrange(l) {
		texts, tail := s.texts, s.markers
		if s.source < 0 {
			total += perMessage
		} else {
			total += c.messages[s.source].extra
		}
		if n := len(texts); len(tail) > 0 && c.joinsMarkers(s) {
			texts, tail = texts[:n-1], slices.Concat(texts[n-1:], tail)
		}
		for _, e := range texts {
			total += e.Tokens(c.counter)
		}
		if len(tail) > 0 {
			size := tail[0].Size(c.counter)
			for _, e := range tail[1:] {
				size = c.counter.Join(size, "\n", e.Size(c.counter))
			}
			total += c.counter.Tokens(size)
		}
	}
	return total
}

// write returns a slot's message. It shares what it doesn't change with the request.
func (c *chat) write(s slot) *structpb.Struct {
	markers := layout.Layout{Entries: s.markers}.Context()
	if s.source < 0 {
		return object("role", "user", "content", markers)
	}
	m := c.messages[s.source]
	fields := maps.Clone(m.source.GetFields())
	parts := slices.Clone(m.field("content").GetListValue().GetValues())
	for i, t := range m.texts {
		shown := s.texts[i].Text
		if i == len(m.texts)-1 && markers != "" && c.joinsMarkers(s) {
			shown, markers = shown+"\n"+markers, ""
		}
		switch value := structpb.NewStringValue(shown); {
		case t.part == inContent:
			fields["content"] = value
		case t.part != nowhere:
			parts[t.part] = withText(parts[t.part], value)
		}
	}
	if markers != "" {
		parts = append(parts, structpb.NewStructValue(object("type", "text", "text", markers)))
	}
	if len(parts) > 0 {
		fields["content"] = structpb.NewListValue(&structpb.ListValue{Values: parts})
	}
	return &structpb.Struct{Fields: fields}
}

func withText(part, text *structpb.Value) *structpb.Value {
	if part.GetStructValue() == nil {
		return text
	}
	fields := maps.Clone(part.GetStructValue().GetFields())
	fields["text"] = text
	return structpb.NewStructValue(&structpb.Struct{Fields: fields})
}

func object(key1, value1, key2, value2 string) *structpb.Struct {
	return &structpb.Struct{Fields: map[string]*structpb.Value{
		key1: structpb.NewStringValue(value1), key2: structpb.NewStringValue(value2),
	}}
}
