package extract

import (
	"hash/crc32"
	"slices"
	"strings"
	"unicode"
	"unsafe"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Sizes in bytes.
const (
	// A longer line is cut into sentences, if it has any.
	sentenceLine = 120
	// A longer line or sentence is cut into chunks of about chunkBytes.
	longestUnit = 360
	chunkBytes  = 160
	// Of a longer text, only the two ends and the lines that report errors are read.
	longestRead = 192 << 10
)

// Doc is a text cut into units, with the terms of each. It depends on nothing
// but the text, so it is made once.
type Doc struct {
	text  string
	units []unit
	terms []term
	// The rest is for an item of a message list. parents run beside the units.
	parents []int32
	format  split.Format
}

// unit is the least that is shown or hidden: a line, or a piece of a long one.
type unit struct {
	start, end int32
	// termsEnd is where the unit's terms end. The first stands for the whole unit.
	termsEnd int32
	// width leaves out the white space around it.
	width int16
	// tokens is set in an item of a message list.
	tokens int16
	marks  marks
}

// marks say what a unit looks like.
type marks uint16

const (
	markProse marks = 1 << iota
	markFenced
	markIndented
	markComment
	markNumbered
	markError
	markOpensBlock
	markAssigns
	markPiece
	// markAfterSkip follows text that wasn't read, so a marker always precedes it.
	markAfterSkip
	// markCode is what would be fenced, had the text any fences.
	markCode
	// markData is JSON, YAML or a table, in a message list.
	markData
)

// Analyze reads a text.
func Analyze(text string) *Doc {
	read := min(len(text), longestRead)
	d := &Doc{text: text, units: make([]unit, 0, read/40+1), terms: make([]term, 0, read/10+1)}
	if len(text) <= longestRead {
		d.addLines(0, len(text))
		d.markUnfencedCode()
		return d
	}
	headEnd, tailStart := lineStartNear(text, longestRead/2), lineStartNear(text, len(text)-longestRead/4)
	d.addLines(0, headEnd)
	for _, line := range errorLines(text[headEnd:tailStart]) {
		d.addAfterSkip(headEnd+line.Start, headEnd+line.End)
	}
	d.addAfterSkip(tailStart, len(text))
	return d
}

// markUnfencedCode treats what isn't prose as fenced, in a text with no fences:
// not every agent puts its commands in them.
func (d *Doc) markUnfencedCode() {
	if slices.ContainsFunc(d.units, func(u unit) bool { return u.marks&markFenced != 0 }) {
		return
	}
	for i := range d.units {
		if m := &d.units[i].marks; *m&markProse == 0 || *m&markIndented != 0 {
			*m |= markCode
		}
	}
}

// Bytes returns how much of a text of this length Analyze reads.
func Bytes(length int) int { return min(length, longestRead) }

func lineStartNear(text string, at int) int {
	if next := strings.IndexByte(text[at:min(at+longestUnit, len(text))], '\n'); next >= 0 {
		return at + next + 1
	}
	return split.RuneStart(text, at)
}

func (d *Doc) addAfterSkip(start, end int) {
	first := len(d.units)
	if d.addLines(start, end); first < len(d.units) {
		d.units[first].marks |= markAfterSkip
	}
}

// addLines makes no unit of a blank line: it is shown if both neighbours are.
func (d *Doc) addLines(at, end int) {
	var state marks
	for line := range strings.Lines(d.text[at:end]) {
		start := at
		at += len(line)
		line = strings.TrimSuffix(line, "\n")
		trimmed := strings.TrimSpace(line)
		switch {
		case trimmed == "":
		case strings.HasPrefix(trimmed, "```"):
			d.addLine(start, line, state|markFenced)
			state ^= markFenced
		default:
			d.addLine(start, line, state)
		}
	}
}

func (d *Doc) addLine(start int, line string, m marks) {
	if line[0] == ' ' || line[0] == '\t' {
		m |= markIndented
	}
	switch prose := isProse(line); {
	case prose && len(line) > sentenceLine:
		sentences := split.Split(line, pb.TextUnit_TEXT_UNIT_SENTENCE)
		if m |= markProse; sentences.Len() > 1 {
			m |= markPiece
		}
		for n := 1; n <= sentences.Len(); n++ {
			from, to := sentences.Bounds(n)
			if n == 1 {
				from = 0
			}
			if n == sentences.Len() {
				to = len(line)
			}
			d.addChunks(start+from, start+to, m)
		}
	case prose:
		d.addChunks(start, start+len(line), m|markProse)
	default:
		d.addChunks(start, start+len(line), m)
	}
}

func (d *Doc) addChunks(start, end int, m marks) {
	if end-start > longestUnit {
		for m |= markPiece; end-start > chunkBytes*3/2; {
			cut := start + chunkEnd(d.text[start:end])
			d.addUnit(start, cut, m)
			start = cut
		}
	}
	d.addUnit(start, end, m)
}

// chunkEnd prefers the end of a record, then of a clause, then of a word.
func chunkEnd(text string) int {
	const from = chunkBytes / 2
	for _, separator := range [...]string{"\r", "},", "; ", ", ", "，", "、", ",", " "} {
		if at := strings.LastIndex(text[from:chunkBytes], separator); at >= 0 {
			return from + at + len(separator)
		}
	}
	return split.RuneStart(text, chunkBytes)
}

func (d *Doc) addUnit(start, end int, m marks) {
	text := strings.TrimSpace(d.text[start:end])
	if text == "" {
		return
	}
	switch first, last := text[0], text[len(text)-1]; {
	case first == '#' || strings.HasPrefix(text, "//"):
		m |= markComment
	case unicode.IsDigit(rune(first)):
		m |= markNumbered
	case last == ':' || last == '{':
		m |= markOpensBlock
	}
	if strings.Contains(text, " = ") {
		m |= markAssigns
	}
	if reportsError(text) {
		m |= markError
	}
	d.terms = append(d.terms, term{hash: hashOf(text), kind: kindUnit})
	scanTerms(text, d.styleOf(m), func(t term, _, _ int) { d.terms = append(d.terms, t) })
	d.units = append(d.units, unit{start: int32(start), end: int32(end), termsEnd: int32(len(d.terms)), width: int16(len(text)), marks: m})
}

func (d *Doc) styleOf(m marks) style {
	return style{prose: m&markProse != 0, inMessage: d.parents != nil, data: m&markData != 0}
}

func hashOf(text string) uint32 {
	return crc32.Checksum(unsafe.Slice(unsafe.StringData(text), len(text)), crc32.MakeTable(crc32.Castagnoli))
}

// termsOf returns the range of a unit's terms.
func (d *Doc) termsOf(i int) (from, to int32) {
	if i > 0 {
		from = d.units[i-1].termsEnd
	}
	return from, d.units[i].termsEnd
}

func (u unit) span() layout.Span { return layout.Span{Start: int(u.start), End: int(u.end)} }
