package tokens

import (
	"unicode/utf8"

	"github.com/lineval/lineval/internal/text/split"
)

// LastBoundary returns an offset i near the end of text such that, for every
// more, Count(text+more) == Count(text[:i]) + Count(text[i:]+more). It is 0 if
// there is no other.
func (c *Counter) LastBoundary(text string) int {
	if c.table == nil {
		if last := split.RuneStart(text, max(len(text)-1, 0)); !utf8.FullRuneInString(text[last:]) {
			return last
		}
		return len(text)
	}
	for i := len(text) - 1; i > 0; i-- {
		if alwaysSplits(text, i) {
			return i
		}
	}
	return 0
}

// FirstBoundary returns an offset i near the start of text such that, for every
// before, Count(before+text) == Count(before+text[:i]) + Count(text[i:]). It is
// len(text) if there is no other.
func (c *Counter) FirstBoundary(text string) int {
	for i := range len(text) {
		if c.table == nil && utf8.RuneStart(text[i]) || c.table != nil && alwaysSplits(text, i) {
			return i
		}
	}
	return len(text)
}

// alwaysSplits reports whether the two characters around i part two pieces
// whatever surrounds them, and leave the pieces before i as they'd be alone.
func alwaysSplits(text string, i int) bool {
	a, aSize := utf8.DecodeLastRuneInString(text[:i])
	b, bSize := utf8.DecodeRuneInString(text[i:])
	if a == utf8.RuneError && aSize <= 1 || b == utf8.RuneError && bSize <= 1 {
		return false
	}
	before, _ := classAt(text, i-aSize)
	after, _ := classAt(text, i)
	switch {
	case before == blank:
		return false
	case before == newline:
		return after&space == 0 && b != '/'
	case before == digit:
		return after != digit
	case before&letter != 0:
		return after&(letter|mark) == 0 && b != '\''
	}
	return after&(blank|digit) != 0
}

// Prefix returns the length in bytes of a long prefix of text that ends between
// characters and counts at most budget. Its cost follows the budget, not the text.
func (c *Counter) Prefix(text string, budget int) int {
	switch {
	case budget <= 0:
		return 0
	case budget >= len(text):
		return len(text)
	case c.table == nil:
		return runesPrefix(text, budget)
	}
	for reach := 6 * budget; ; reach *= 2 {
		head := text
		if reach < len(text) {
			head = text[:split.RuneStart(text, reach)]
		}
		if end := c.piecesPrefix(head, budget); end < len(head) || len(head) == len(text) {
			return end
		}
	}
}

func runesPrefix(text string, budget int) int {
	for i := range text {
		if budget == 0 {
			return i
		}
		budget--
	}
	return len(text)
}

func (c *Counter) piecesPrefix(text string, budget int) int {
	// Counts add up at base, so only what follows it is counted again.
	base, room, left := 0, budget, budget
	for start := 0; start < len(text); {
		if alwaysSplits(text, start) {
			base, room = start, left
		}
		end := c.pieceEnd(text, start)
		if left -= countPiece(c.table, text[start:end]); left < 0 {
			return base + c.searchPrefix(text[base:end], room)
		}
		start = end
	}
	return len(text)
}

// searchPrefix bisects for a prefix, shorter than text, that fits. Counts don't
// always grow with length, so it returns only a length that it has counted.
func (c *Counter) searchPrefix(text string, budget int) int {
	fits := 0
	for low, high := 0, len(text); high-low > 1; {
		middle := (low + high) / 2
		if end := split.RuneStart(text, middle); c.Count(text[:end]) <= budget {
			low, fits = middle, end
		} else {
			high = middle
		}
	}
	return fits
}
