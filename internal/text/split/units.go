package split

import (
	"iter"
	"math"
	"strings"
	"unicode/utf8"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Text is a source cut into units, which count from 1. It never copies the
// source, and is safe for concurrent use.
type Text struct {
	source string
	kind   pb.TextUnit
	starts offsets
	end    int // Where the last unit's separator ends.
}

// Split cuts source. With no kind given, a JSON array is cut into records and
// anything else into lines. Records of what is no JSON array are lines too.
func Split(source string, kind pb.TextUnit) *Text {
	t := &Text{source: source, kind: kind, starts: newOffsets(len(source)), end: len(source)}
	switch kind {
	case pb.TextUnit_TEXT_UNIT_SENTENCE:
		splitSentences(source, t.starts.add)
	case pb.TextUnit_TEXT_UNIT_UNSPECIFIED, pb.TextUnit_TEXT_UNIT_RECORD:
		if end, ok := splitRecords(source, t.starts.add); ok {
			t.kind, t.end = pb.TextUnit_TEXT_UNIT_RECORD, end
			break
		}
		t.starts.clear()
		fallthrough
	default:
		t.kind = pb.TextUnit_TEXT_UNIT_LINE
		splitLines(source, t.starts.add)
	}
	t.starts.index()
	return t
}

func splitLines(source string, start func(int)) {
	for at := 0; at < len(source); {
		start(at)
		length := strings.IndexByte(source[at:], '\n')
		if length < 0 {
			return
		}
		at += length + 1
	}
}

// Source returns the whole text.
func (t *Text) Source() string { return t.source }

// Kind says what the units are. It is never unspecified.
func (t *Text) Kind() pb.TextUnit { return t.kind }

// Noun names one of the text's units.
func (t *Text) Noun() string { return Noun(t.kind) }

// Noun names one unit of a kind: "line", "record" or "sentence".
func Noun(kind pb.TextUnit) string {
	switch kind {
	case pb.TextUnit_TEXT_UNIT_RECORD:
		return "record"
	case pb.TextUnit_TEXT_UNIT_SENTENCE:
		return "sentence"
	default:
		return "line"
	}
}

// Len returns the number of units.
func (t *Text) Len() int { return t.starts.count }

// Unit returns unit n verbatim, without what separates it from the next: a
// line's "\n", a record's comma, the space after a sentence.
func (t *Text) Unit(n int) string {
	start, end := t.Bounds(n)
	return t.source[start:end]
}

// Bounds returns the byte offsets of Unit(n) in the source.
func (t *Text) Bounds(n int) (start, end int) {
	start = t.starts.nth(n - 1)
	return start, start + len(t.trim(t.source[start:t.starts.after(start, t.end)]))
}

// Range yields the units from first to last, as far as they exist.
func (t *Text) Range(first, last int) iter.Seq2[int, string] {
	first, last = max(first, 1), min(last, t.Len())
	return func(yield func(int, string) bool) {
		if first > last {
			return
		}
		start := t.starts.nth(first - 1)
		for n := first; n <= last; n++ {
			next := t.starts.after(start, t.end)
			if !yield(n, t.trim(t.source[start:next])) {
				return
			}
			start = next
		}
	}
}

// Finished returns the number of units that more text could not extend.
func (t *Text) Finished() int {
	switch {
	case t.Len() == 0 || t.kind == pb.TextUnit_TEXT_UNIT_RECORD:
		return t.Len()
	case t.kind == pb.TextUnit_TEXT_UNIT_LINE && strings.HasSuffix(t.source, "\n"):
		return t.Len()
	default:
		return t.Len() - 1
	}
}

func (t *Text) trim(unit string) string {
	switch t.kind {
	case pb.TextUnit_TEXT_UNIT_RECORD:
		return trimSpace(strings.TrimSuffix(trimSpace(unit), ","))
	case pb.TextUnit_TEXT_UNIT_SENTENCE:
		return trimSpace(unit)
	default:
		return strings.TrimSuffix(unit, "\n")
	}
}

func trimSpace(s string) string {
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func skipSpace(s string, at int) int {
	for at < len(s) && isSpace(s[at]) {
		at++
	}
	return at
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// RuneStart moves an offset back to the start of its character. One past the end becomes the end.
func RuneStart(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	for back := at; back >= 0 && back > at-utf8.UTFMax; back-- {
		if utf8.RuneStart(text[back]) {
			return back
		}
	}
	return at
}

// UnitsOf returns the unit that each piece of the text's outline is in. A piece
// outside the units, such as an array's bracket, counts as the nearest one's.
func (t *Text) UnitsOf(pieces []Piece) []int32 {
	units := make([]int32, len(pieces))
	n, next := int32(1), t.starts.after(t.starts.nth(0), math.MaxInt)
	for i, piece := range pieces {
		// A record's first piece starts before it, with its indentation.
		for start := skipSpace(t.source[:piece.End], int(piece.Start)); next <= start; {
			n, next = n+1, t.starts.after(next, math.MaxInt)
		}
		units[i] = n
	}
	return units
}
