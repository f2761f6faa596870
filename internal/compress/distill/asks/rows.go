// Package asks turns a text into questions for a model that chooses its units,
// and reads the numbers in the replies. It does no I/O.
package asks

import (
	"fmt"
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

// ValueRows returns a row for each value among some pieces of JSON, after its path. A row's number is its piece's, from 1.
func ValueRows(o *split.Outline, from, to int) []Row {
	texts := make([]string, to-from)
	for i := range texts {
		texts[i] = split.Plain(o.Text(from + i))
	}
	secrets.MaskRows(texts)
	var rows []Row
	var paths []string
	for i, text := range texts {
		if role := o.Pieces[from+i].Role; role == split.Opener || role == split.Quote || role >= split.Detail {
			continue
		}
		path := ""
		if container := o.Pieces[from+i].Container; container != split.None {
			path = o.Path(int(container))
		}
		rows, paths = append(rows, Row{Number: from + i + 1, Text: strings.TrimSpace(text)}), append(paths, path)
	}
	secrets.MaskRows(paths) // A key may be a secret too.
	for i := range rows {
		rows[i].Text = shorten(strings.TrimSpace(paths[i] + " " + rows[i].Text))
	}
	return rows
}

// Under says which rows a row belongs under, for an ask that doesn't hold them.
func Under(parents []Row) string {
	const longestParent = 100
	texts := make([]string, len(parents))
	for i, parent := range parents {
		texts[i] = fmt.Sprintf("%.*s", longestParent, strings.TrimSpace(parent.Text))
	}
	return shorten(strings.Join(texts, " > "))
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
