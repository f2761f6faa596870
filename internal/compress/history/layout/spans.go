package layout

import (
	"slices"
	"strings"
)

// Span is a range of bytes of a raw text. It doesn't hold its last line's "\n".
type Span struct {
	Start, End int
}

// Tidy sorts spans, drops empty ones, and joins those that overlap or that only
// a little white space parts.
func Tidy(raw string, spans []Span) []Span {
	const shorterThanMarker = 8
	blank := func(from, to int) bool {
		return to <= from || to-from <= shorterThanMarker && strings.TrimSpace(raw[from:to]) == ""
	}
	spans = slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return a.Start - b.Start })
	tidy := spans[:0]
	for _, s := range spans {
		switch last := len(tidy) - 1; {
		case s.End <= s.Start:
		case last >= 0 && blank(tidy[last].End, s.Start):
			tidy[last].End = max(tidy[last].End, s.End)
		default:
			tidy = append(tidy, s)
		}
	}
	if len(tidy) == 0 {
		return nil
	}
	if blank(0, tidy[0].Start) {
		tidy[0].Start = 0
	}
	if last := &tidy[len(tidy)-1]; blank(last.End, len(raw)) {
		last.End = len(raw)
	}
	return tidy
}

func (it *Item) render(form Form) string {
	switch {
	case it.Kind != Plain:
		return it.renderInMessage(form)
	case form.Bare:
		return it.Raw[form.Spans[0].Start:]
	case form.Written.Text != "":
		text := summaryMarker(it.Step, it.Step) + "\n" + form.Written.Text
		if len(form.Spans) > 0 {
			text += "\n" + it.renderSpans(form.Spans)
		}
		return text
	case it.Raw == "":
		return ""
	case len(form.Spans) == 0 && it.Step == 0:
		return withinLine
	case len(form.Spans) == 0:
		return foldMarker(it.Place, it.Place)
	case form.Spans[0] == Span{0, len(it.Raw)}:
		return it.Raw
	}
	return it.renderSpans(form.Spans)
}

func (it *Item) renderSpans(spans []Span) string {
	rows := make([]string, 0, 2*len(spans)+1)
	at, line, step := 0, 1, it.Step
	hideUpTo := func(end int) {
		hidden := it.Raw[at:end]
		first, whole := line, at == 0
		if at > 0 && strings.HasPrefix(hidden, "\n") {
			first, whole = line+1, true
		}
		line += strings.Count(hidden, "\n")
		last := line
		if strings.HasSuffix(hidden, "\n") {
			last--
		} else if end < len(it.Raw) {
			whole = false
		}
		switch {
		case hidden == "" || last < first:
		case first == last && !whole && step == 0:
			rows = append(rows, withinLine)
		default:
			rows, step = append(rows, gapMarker(step, first, last)), 0
		}
	}
	for _, s := range spans {
		hideUpTo(s.Start)
		shown := it.Raw[s.Start:s.End]
		rows = append(rows, shown)
		at, line = s.End, line+strings.Count(shown, "\n")
	}
	hideUpTo(len(it.Raw))
	return strings.Join(rows, "\n")
}
