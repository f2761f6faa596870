package view

import (
	"strings"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/compress/distill/salience"
	"github.com/lineval/lineval/internal/text/split"
)

// leastPiece is the fewest bytes worth showing as a second or third piece of a unit.
const leastPiece = 60

// part shows as much of unit n as room holds: its best values if it is JSON.
func (s *selection) part(n int, room cost) (pick, bool) {
	if p, ok := s.job.partByValues(n, s.worth, room); ok {
		return p, true
	}
	j := s.job
	rows := j.cut(j.plain(j.Text.Unit(n)), j.partMarker(n), room)
	shown := strings.Join(rows, "\n")
	return pick{number: n, text: shown, partial: true, cost: j.costOf(shown, unlimited)}, rows != nil
}

// cut returns the rows that show as much of text as room holds: its start, and with
// enough room its end and the place inside it that matters most. A marker stands for
// each cut. There are none if nothing fits, or all does.
func (j *Job) cut(text, marker string, room cost) []string {
	markerCost := j.costOf(marker, unlimited)
	room = room.minus(markerCost).minus(cost{tokens: min(j.MaxTokens, 1), bytes: 1})
	head := j.start(text, room)
	if head == "" || len(head) == len(text) {
		return nil
	}
	rows := []string{head, marker}
	if cutShort := len(text) == plainLimit; len(head) >= 4*leastPiece && !cutShort {
		rows = j.excerpts(text, marker, room.minus(markerCost.times(2)), len(head))
	}
	for i, row := range rows {
		rows[i] = split.Valid(row)
	}
	return rows
}

// excerpts cuts text, of which about reach bytes fit in room, into rows.
func (j *Job) excerpts(text, marker string, room cost, reach int) []string {
	focus := salience.Focus(text, j.req.GetQuestion())
	if focus < reach/2 || focus > len(text)-reach/4 {
		head := j.start(text, room.times(0.6))
		return []string{head, marker, j.end(text[len(head):], room.times(0.39))}
	}
	head := j.start(text[:split.RuneStart(text, reach/4)], room.times(0.25))
	from := split.RuneStart(text, focus-reach/8)
	if space := strings.IndexAny(text[from:focus], " \n"); space >= 0 {
		from += space + 1
	}
	middle := j.start(text[from:], room.times(0.49))
	rest := text[from+len(middle):]
	tail := j.end(rest, room.times(0.25))
	if len(tail) == len(rest) {
		return []string{head, marker, text[from:]}
	}
	return []string{head, marker, middle, marker, tail}
}

// start returns the longest start of text that fits room once it is valid UTF-8.
func (j *Job) start(text string, room cost) string {
	if room.tokens <= 0 || room.bytes <= 0 {
		return ""
	}
	if j.MaxTokens > 0 {
		text = text[:split.RuneStart(text, j.Counter.Prefix(text[:split.RuneStart(text, room.bytes)], room.tokens))]
	}
	return j.shrink(min(len(text), room.bytes), room, func(size int) string { return text[:split.RuneStart(text, size)] })
}

// end is as start, for the end of text.
func (j *Job) end(text string, room cost) string {
	const generousTokenBytes = 8
	size := min(len(text), room.bytes, min(room.tokens, room.bytes)*generousTokenBytes)
	return j.shrink(size, room, func(size int) string {
		at := len(text) - size
		for skipped := 0; at < len(text) && skipped < utf8.UTFMax && !utf8.RuneStart(text[at]); skipped++ {
			at++
		}
		return text[at:]
	})
}

// shrink lowers size until cut(size) fits room.
func (j *Job) shrink(size int, room cost, cut func(size int) string) string {
	for size > 0 {
		piece := cut(size)
		shown := split.Valid(piece)
		over := max(float64(len(shown))/float64(room.bytes), float64(j.countUpTo(shown, unlimited))/float64(max(room.tokens, 1)))
		if over <= 1 {
			return piece
		}
		size = min(size-1-size/100, int(float64(size)/over))
	}
	return ""
}
