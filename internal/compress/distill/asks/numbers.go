package asks

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"
)

// Chosen returns the rows that a reply names, in order and once each. It reads
// single numbers and ranges, and drops those that aren't rows of this ask. The
// cost depends on the reply's length, not on the size of its numbers.
func (a Ask) Chosen(reply string) []Row {
	position := func(number int) int {
		i, _ := slices.BinarySearchFunc(a.Rows, number, func(row Row, n int) int { return cmp.Compare(row.Number, n) })
		return i
	}
	opened := make([]int, len(a.Rows)+1)
	for first, last := range ranges(reply) {
		opened[position(first)]++
		opened[position(last+1)]--
	}
	var chosen []Row
	open := 0
	for i, row := range a.Rows {
		if open += opened[i]; open > 0 {
			chosen = append(chosen, row)
		}
	}
	return chosen
}

// ranges yields each range's ends, the lower first. A range stays on one line,
// or a bulleted list would read as one.
func ranges(reply string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for line := range strings.Lines(reply) {
			rest := withoutCopiedRow(line)
			for {
				start := strings.IndexFunc(rest, isDigit)
				if start < 0 {
					break
				}
				var first int
				first, rest = cutNumber(rest[start:])
				last := first
				if end, isRange := cutDash(rest); isRange {
					last, rest = cutNumber(end)
				}
				if !yield(min(first, last), max(first, last)) {
					return
				}
			}
		}
	}
}

// withoutCopiedRow drops the text of a row that the model copied out, such as
// "12| expected 200, got 404", whose own numbers choose nothing.
func withoutCopiedRow(line string) string {
	number, text, found := strings.Cut(line, "|")
	number = strings.TrimLeft(number, " \t-*>`")
	if found && number != "" && strings.TrimFunc(number, isDigit) == "" && strings.ContainsFunc(text, unicode.IsLetter) {
		return number
	}
	return line
}

// cutNumber reads leading digits. A number too large to be a row stays too large.
func cutNumber(text string) (number int, rest string) {
	const tooLarge = math.MaxInt32 - 1
	rest = strings.TrimLeftFunc(text, isDigit)
	var value int64
	for _, digit := range text[:len(text)-len(rest)] {
		value = min(value*10+int64(digit-'0'), tooLarge)
	}
	return int(value), rest
}

// cutDash reads what joins a range's ends, if a number follows it.
func cutDash(text string) (rest string, found bool) {
	const spaces = " \t\u00a0\u2009\u202f"
	text = strings.TrimLeft(text, spaces)
	for _, dash := range [...]string{"-", "–", "—", "\u2010", "\u2011", "\u2212", "to ", "through "} {
		if rest, found = strings.CutPrefix(text, dash); found {
			rest = strings.TrimPrefix(strings.TrimLeft(rest, spaces), "L")
			return rest, rest != "" && isDigit(rune(rest[0]))
		}
	}
	return "", false
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }
