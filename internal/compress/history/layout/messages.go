package layout

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind says what an item of a message list is. Its key is the id that markers give.
type Kind uint8

// The kinds.
const (
	// Plain is an output or a feedback of a run of plain texts.
	Plain Kind = iota
	// Reply is the assistant's text.
	Reply
	// Arguments are those of a call, written out under the name of its tool. The first
	// line has the short ones, and each long one is a section.
	Arguments
	Result
	// Typed is the user's text.
	Typed
	// Media is a file in a result or a user's message. Its text only names it.
	Media
	// OldDigest is the digest in a list that was fitted before, and then sent back.
	OldDigest
)

// Call is what a tool call's items share.
type Call struct {
	ID, Name string
	// Line names the call in a digest: its tool and its short arguments.
	Line string
	// Arguments is the call's own item, and Result the first of its result, or nil.
	Arguments, Result *Item
	// Targets are the short arguments that name something, such as a file.
	Targets []string
	Failed  bool
	// IsPeek says that the result is a page of hidden text that the model asked for.
	IsPeek bool

	lineTokens int
}

// LineTokens counts Line, once.
func (c *Call) LineTokens(counter Counter) int {
	if c.lineTokens == 0 {
		c.lineTokens = counter.Count(c.Line)
	}
	return c.lineTokens
}

// Section is a part of an item's text under a heading of its own.
type Section struct {
	Heading, Body Span
}

// FirstLine returns the first line of the item's text.
func (it *Item) FirstLine() Span {
	line, _, _ := strings.Cut(it.Raw, "\n")
	return Span{End: len(line)}
}

// ID names an item in a marker.
func (p Place) ID() string { return "#" + strconv.Itoa(p.Key) }

// IDs names the items from first to last.
func IDs(first, last Place) string {
	if first.Key == last.Key {
		return first.ID()
	}
	return first.ID() + "-" + strconv.Itoa(last.Key)
}

// Hidden returns the marker that stands for all of a message's item.
func (it *Item) Hidden() string {
	if it.Kind == Media {
		return markerOpening + it.ID() + " " + it.Raw + "]"
	}
	return markerOpening + it.ID() + "]"
}

// renderInMessage shows a form where the item's own text stood.
func (it *Item) renderInMessage(form Form) string {
	excerpt := it.Excerpt(form.Spans, 0, func(first, last int) string {
		return markerOpening + it.ID() + " " + numbered("line", first, last) + "]"
	})
	switch {
	case form.Written.Text != "":
		return strings.TrimSuffix(markerOpening+it.ID()+summarized+"\n"+form.Written.Text+"\n"+excerpt, "\n")
	case len(form.Spans) == 0 && it.Raw != "":
		return it.Hidden()
	}
	return excerpt
}

// Excerpt writes spans of the item's text that lie after an offset. marker
// writes what stands for hidden lines. Within a line, "[…]" does, except that
// the first marker always comes from the caller, so that it can give the id.
//
// Where a tool has numbered the lines, spans leave the numbers out, and only
// the first line of each passage gets its number back.
func (it *Item) Excerpt(spans []Span, from int, marker func(first, last int) string) string {
	var out strings.Builder
	raw, at, line, marked := it.Raw, from, 1+strings.Count(it.Raw[:from], "\n"), false
	hide := func(end int) {
		hidden, first := raw[at:end], line
		line += strings.Count(hidden, "\n")
		// The hidden text is the end of one line, whole lines, and the start of another.
		startsLine := strings.LastIndexByte(hidden, '\n') + 1
		prefix := hidden[startsLine:]
		atLineStart := (startsLine > 0 || at == from) && isLineNumber(prefix)
		rest, between, _ := strings.Cut(hidden[:startsLine], "\n")
		if at == from {
			rest, between = "", hidden[:startsLine]
		}
		if strings.TrimSpace(rest) == "" && atLineStart && allLineNumbers(between) || strings.TrimSpace(hidden) == "" {
			if at == from {
				out.WriteString(trimNumber(prefix))
			} else if end < len(raw) {
				out.WriteString(gapOf(hidden, prefix))
			}
			return
		}
		last := line
		if atLineStart {
			last--
		}
		endsLine := at > from && startsLine > 0 && strings.TrimSpace(rest) == ""
		if endsLine {
			first++
		}
		text := withinLine
		if startsLine > 0 || !marked {
			text, marked = marker(first, max(first, last)), true
		}
		switch {
		case endsLine:
			out.WriteByte('\n')
		case at > from:
			out.WriteByte(' ')
		}
		switch out.WriteString(text); {
		case end == len(raw):
		case atLineStart:
			out.WriteString("\n" + trimNumber(prefix))
		default:
			out.WriteByte(' ')
		}
	}
	for _, s := range spans {
		if s.End > from {
			hide(max(s.Start, from))
			shown := raw[max(s.Start, from):s.End]
			out.WriteString(shown)
			at, line = s.End, line+strings.Count(shown, "\n")
		}
	}
	if out.Len() > 0 {
		hide(len(raw))
	}
	return out.String()
}

// gapOf writes a gap that hides nothing but white space and line numbers.
func gapOf(hidden, prefix string) string {
	if strings.TrimSpace(hidden) == "" {
		return hidden
	}
	_, indent := cutLineNumber(prefix)
	return strings.Repeat("\n", strings.Count(hidden, "\n")) + indent
}

// cutLineNumber cuts a number such as "  12→" off the start of a line.
func cutLineNumber(line string) (number, rest string) {
	digits := strings.TrimLeft(line, " ")
	after := strings.TrimLeft(digits, "0123456789")
	separator, size := utf8.DecodeRuneInString(strings.TrimPrefix(after, " "))
	if len(after) == len(digits) || after == "" || !strings.ContainsRune("→\t|│:-", separator) {
		return "", line
	}
	rest = strings.TrimPrefix(after, " ")[size:]
	return digits[:len(digits)-len(rest)], rest
}

// isLineNumber reports whether text is white space, with or without a line number in front.
func isLineNumber(text string) bool {
	_, rest := cutLineNumber(text)
	return strings.TrimFunc(rest, unicode.IsSpace) == ""
}

func allLineNumbers(lines string) bool {
	for line := range strings.Lines(lines) {
		if !isLineNumber(line) {
			return false
		}
	}
	return true
}

// trimNumber takes the padding off a line's number.
func trimNumber(prefix string) string {
	number, rest := cutLineNumber(prefix)
	return number + rest
}
