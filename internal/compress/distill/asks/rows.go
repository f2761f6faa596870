// Package asks turns a text into questions for a model that chooses its units,
// and reads the numbers in the replies. It does no I/O.
package asks

import (
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/text/secrets"
	"github.com/lineval/lineval/internal/text/split"
)

// MaxRowChars is the most of one unit that a model sees.
const MaxRowChars = 400

// Row is a unit as a model sees it: plain, masked, on one line and short.
type Row struct {
	Number int
	Text   string
}

func (r Row) String() string { return strconv.Itoa(r.Number) + "| " + r.Text }

// Rows returns the rows of the units from first to last. Secrets are masked
// before a row is cut, since half a secret may no longer look like one.
func Rows(text *split.Text, first, last int) []Row {
	// A private key may have begun before the first unit.
	const lookBack = 400
	from := max(1, first-lookBack)
	var texts []string
	for _, unit := range text.Range(from, last) {
		texts = append(texts, split.Plain(unit))
	}
	secrets.MaskRows(texts)

	rows := make([]Row, 0, max(0, last-first+1))
	for i := first - from; i < len(texts); i++ {
		rows = append(rows, Row{Number: from + i, Text: shorten(texts[i])})
	}
	return rows
}

// shorten puts a unit on one line, so that nothing in it can pass for a row of
// its own, and cuts it to MaxRowChars.
func shorten(unit string) string {
	if len(unit) <= MaxRowChars && !strings.Contains(unit, "\n") {
		return split.Valid(unit)
	}
	row := make([]rune, 0, MaxRowChars)
	indenting := false
	for _, r := range unit {
		switch {
		case len(row) == MaxRowChars:
			return string(row)
		case indenting && (r == ' ' || r == '\t' || r == '\n'):
		case r == '\n':
			row, indenting = append(row, ' '), true
		default:
			row, indenting = append(row, r), false
		}
	}
	return string(row)
}

// Numbers returns the rows' numbers.
func Numbers(rows []Row) []int {
	numbers := make([]int, len(rows))
	for i, row := range rows {
		numbers[i] = row.Number
	}
	return numbers
}
