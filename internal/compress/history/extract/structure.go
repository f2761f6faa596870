package extract

import (
	"math"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/text/split"
	"github.com/lineval/lineval/internal/text/tokens"
)

// noParent is the parent of a unit that can be shown alone.
const noParent = -1

// AnalyzeItem reads an item of a message list. Its units have parents, without
// which they are never shown, and leave out a tool's line numbers.
func AnalyzeItem(item *layout.Item, counter *tokens.Counter) *Doc {
	d := analyzeItem(item)
	for i, u := range d.units {
		// Ids cost several times as much for each byte as words do, so each unit is counted.
		count := counter.Count(d.text[u.start:min(int(u.end)+1, len(d.text))])
		d.units[i].tokens = int16(min(count, math.MaxInt16))
	}
	return d
}

func analyzeItem(item *layout.Item) *Doc {
	text := item.Raw
	if len(text) > longestParsed {
		d := Analyze(text)
		d.parents = slices.Repeat([]int32{noParent}, len(d.units))
		return d
	}
	d := &Doc{text: text, units: make([]unit, 0, len(text)/40+1), terms: make([]term, 0, len(text)/10+1), parents: []int32{}}
	top := int32(noParent)
	switch item.Kind {
	case layout.Arguments:
		top = d.addHeading(item.FirstLine(), noParent)
	case layout.OldDigest:
	default:
		d.addStructure(layout.Span{End: len(text)}, noParent)
	}
	for _, section := range item.Sections {
		d.addStructure(section.Body, d.addHeading(section.Heading, top))
	}
	return d
}

// addHeading adds a line as one unit. It returns that, or the parent if the line is blank.
func (d *Doc) addHeading(line layout.Span, parent int32) int32 {
	if d.addUnit(line.Start, line.End, 0); len(d.units) == len(d.parents) {
		return parent
	}
	d.parents = append(d.parents, parent)
	return int32(len(d.units) - 1)
}

// longestParsed is in bytes. Of a longer text, Analyze reads only a part.
const longestParsed = 1 << 20

// Format returns what most of an item's text is.
func (d *Doc) Format() split.Format { return d.format }

// addStructure adds the units of a part of the text, under the unit `top`.
func (d *Doc) addStructure(part layout.Span, top int32) {
	outline := split.Parse(d.text[part.Start:part.End])
	d.format = outline.Format
	// firstUnit is where each piece's units start, and the last is where they all end.
	firstUnit := make([]int32, len(outline.Pieces)+1)
	var fenced marks
	for i, piece := range outline.Pieces {
		firstUnit[i] = int32(len(d.units))
		start := part.Start + int(piece.Body)
		line := d.text[start : part.Start+int(piece.End)]
		trimmed := strings.TrimSpace(line)
		switch {
		case trimmed == "" || piece.Role == split.Overwritten && !reportsError(line):
		case strings.HasPrefix(trimmed, "```"):
			d.addLine(start, line, markFenced)
			fenced ^= markFenced
		default:
			d.addLine(start, line, fenced|marksOf(piece))
		}
	}
	firstUnit[len(outline.Pieces)] = int32(len(d.units))
	for i, piece := range outline.Pieces {
		parent := piece.Parent
		for parent != split.None && (firstUnit[parent] == firstUnit[parent+1] || isBareBracket(outline, parent)) {
			parent = outline.Pieces[parent].Parent
		}
		for u := firstUnit[i]; u < firstUnit[i+1]; u++ {
			switch {
			case u > firstUnit[i] && piece.Format != split.Lines && piece.Format != split.Document:
				// The start of a long member holds its key, and that of a match its file.
				d.parents = append(d.parents, firstUnit[i])
			case parent == split.None:
				d.parents = append(d.parents, top)
			default:
				d.parents = append(d.parents, firstUnit[parent])
			}
		}
	}
}

// isBareBracket reports whether a piece says nothing of what is within it: it opens
// the whole value, or a list with no key.
func isBareBracket(outline *split.Outline, i int32) bool {
	text := strings.TrimSpace(outline.Text(int(i)))
	return text == "[" || text == "{" && outline.Pieces[i].Container == split.None
}

func marksOf(piece split.Piece) (m marks) {
	switch piece.Format {
	case split.JSON, split.Indented, split.Table:
		m = markData
	case split.Code, split.Diff:
		m = markCode
	}
	return m
}

// InContext returns the units that a span touches, with their parents.
func (d *Doc) InContext(span layout.Span) []layout.Span {
	chosen := make([]bool, len(d.units))
	for i, u := range d.units {
		if int(u.start) < span.End && int(u.end) > span.Start {
			for at := int32(i); at != noParent && !chosen[at]; at = d.parents[at] {
				chosen[at] = true
			}
		}
	}
	if !slices.Contains(chosen, true) {
		// This part of a very long text wasn't read.
		return []layout.Span{span}
	}
	return layout.Tidy(d.text, d.spansOf(func(i int) bool { return chosen[i] }))
}

// parentCost is what showing unit u adds in parents that lie outside the block
// from first to u, and that no unit of the block has paid for.
func (s *Selection) parentCost(src *source, first, u int) (cost float32) {
	for p := src.Doc.parents[u]; p != noParent && !src.units[p].chosen && src.units[p].paidAt != s.visit; p = src.Doc.parents[p] {
		if src.units[p].paidAt = s.visit; int(p) < first || int(p) > u {
			cost += src.units[p].cost + flag(int(p) != first-1 && int(p) != u+1)*s.costs.Marker
		}
	}
	return cost
}

// takeWithParents takes a block after its parents, so that undo gives them back last.
func (s *Selection) takeWithParents(i, first, last int) {
	src := &s.sources[i]
	for u := first; u <= last; u++ {
		if p := int(src.Doc.parents[u]); p != noParent && !src.units[p].chosen && (p < first || p > last) {
			if s.takeWithParents(i, p, p); src.units[u].chosen || slices.ContainsFunc(src.units[first:last+1], isChosen) {
				// The parent's own parent lay within the block, so the rest goes one by one.
				for rest := first; rest <= last; rest++ {
					if !src.units[rest].chosen {
						s.takeWithParents(i, rest, rest)
					}
				}
				return
			}
		}
	}
	b := s.measure(i, first, last)
	if !src.open() {
		b.cost += s.openingCost(i)
	}
	s.mark(b, true)
	s.picks = append(s.picks, b)
}

func isChosen(u unitState) bool { return u.chosen }

// adjoins reports whether a unit can share a span with the one before it: nothing
// lies between them that should stay hidden, such as a line's number.
func (d *Doc) adjoins(i int) bool {
	const spaceAndItsEscapes = " \t\r\n" + `\trn`
	return d.parents == nil || strings.Trim(d.text[d.units[i-1].end:d.units[i].start], spaceAndItsEscapes) == ""
}
