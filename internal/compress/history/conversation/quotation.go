package conversation

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/lineval/lineval/internal/compress/history/layout"
)

// block is a text that is added to a message, or a part of one.
type block struct {
	text string
	size layout.Size
}

func (c *Conversation) newBlock(text string) *block { return &block{text, c.counter.Measure(text)} }

// quoteKey names an entry as it is quoted. The first of a call's entries has the call's heading too.
type quoteKey struct {
	entry     *layout.Entry
	opensCall bool
}

// quotation is entries written out, each under a line that says whose it is.
type quotation struct {
	*Conversation
	blocks []*block
	// known has the entries that have been written before.
	known map[quoteKey]*block
	// calls counts those written of each tool, and typed the user's texts.
	calls map[string]int
	typed int
}

// quote writes each result straight after its call.
func (c *Conversation) quote(entries []*layout.Entry, known map[quoteKey]*block) *quotation {
	q, ofCall := &quotation{Conversation: c, known: known, calls: map[string]int{}}, map[*layout.Call][]*layout.Entry{}
	for _, e := range entries {
		if !e.IsFold() && e.Item.Call != nil {
			ofCall[e.Item.Call] = append(ofCall[e.Item.Call], e)
		}
	}
	for _, e := range entries {
		switch {
		case e.IsFold() && !e.IsSummary():
		case e.IsFold() || e.Item.Call == nil:
			q.add(quoteKey{entry: e})
		case ofCall[e.Item.Call][0] == e:
			q.calls[e.Item.Call.Name]++
			for _, part := range ofCall[e.Item.Call] {
				q.add(quoteKey{part, part == e})
			}
		}
	}
	return q
}

func (q *quotation) add(key quoteKey) {
	e, b := key.entry, q.known[key]
	if b == nil {
		text := quoteEntry(e)
		if key.opensCall {
			text = headingOf(e.Item.Call.Arguments) + "\n" + text
		}
		b = q.newBlock(text)
		q.known[key] = b
	}
	if b.text == "" {
		return
	}
	if q.blocks = append(q.blocks, b); !e.IsFold() && e.Item.Kind == layout.Typed {
		q.typed++
	}
}

// under returns the whole quotation, with its tags and a label.
func (q *quotation) under(label string) *block {
	texts := make([]string, 0, len(q.blocks)+2)
	var size layout.Size
	for _, b := range slices.Concat([]*block{q.newBlock(opening + label)}, q.blocks, []*block{q.newBlock(closing)}) {
		texts, size = append(texts, b.text), q.counter.Join(size, "", b.size)
	}
	return &block{strings.Join(texts, ""), size}
}

// quoteEntry returns an entry's lines, which may be none.
func quoteEntry(e *layout.Entry) string {
	if e.IsSummary() {
		return "[" + layout.IDs(e.First, e.Last) + " summarized]\n" + escape(e.Written.Text) + "\n"
	}
	if e.Item.Kind == layout.Arguments {
		if text := excerptOf(e, min(e.Item.FirstLine().End+1, len(e.Item.Raw))); text != "" {
			return escape(text) + "\n"
		}
		return ""
	}
	switch text := excerptOf(e, 0); {
	case strings.TrimSpace(text) == "":
		return ""
	case e.Item.Kind == layout.Media:
		return e.Item.Hidden() + "\n"
	case e.Item.Kind == layout.OldDigest:
		return text + "\n"
	default:
		return headingOf(e.Item) + "\n" + escape(text) + "\n"
	}
}

var speakers = map[layout.Kind]string{layout.Reply: "assistant", layout.Typed: "user", layout.Result: "result", layout.Media: "media", layout.OldDigest: "digest"}

func headingOf(item *layout.Item) string {
	if item.Kind != layout.Arguments {
		return "[" + item.ID() + " " + speakers[item.Kind] + "]"
	}
	heading := "[" + item.ID() + " called " + escape(item.Call.Line)
	if item.Call.Failed {
		heading += " (failed)"
	}
	return heading + "]"
}

// excerptOf writes what an entry shows after an offset.
func excerptOf(e *layout.Entry, from int) string {
	if e.IsWhole() {
		return strings.TrimRight(e.Item.Raw[from:], "\r\n")
	}
	text := e.Item.Excerpt(e.Spans, from, func(int, int) string { return gap })
	if e.Written.Text != "" {
		text = "[… summarized] " + e.Written.Text + "\n" + text
	}
	return strings.TrimRight(text, "\r\n")
}

// lookalike finds what could pass for a heading or for the tag.
var lookalike = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)(^|\r)([ \t]*\[)(#\d+(?:-\d+)? )|(<)(/?quoted_history)`)
})

// escape keeps quoted text from ending the quotation, or from passing for the user's.
func escape(text string) string {
	mayHaveTag := strings.Contains(text, "_h") || strings.Contains(text, "_H")
	if !strings.Contains(text, "[#") && (!mayHaveTag || !strings.Contains(strings.ToLower(text), "quoted_history")) {
		return text
	}
	return lookalike().ReplaceAllString(text, `$1$2$4\$3$5`)
}
