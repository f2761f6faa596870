package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// A title or an export's details may take this many records above the header.
const maxPreamble = 50

// A table is a header, and a scanner at the record after it.
type table struct {
	scanner
	header     []string
	headerLine int
	// known counts the header's names that the spec looks for.
	known int
}

// readTable reads delimited text. The delimiters are in order of likelihood.
func readTable(text, delimiters string, spec *pb.Dataset, needs Requirements) ([]row, error) {
	t, err := findHeader(text, delimiters, spec)
	if err != nil {
		return nil, err
	}
	for i, name := range t.header {
		if name != "" && slices.Index(t.header, name) < i {
			return nil, fmt.Errorf("line %d: two columns are named %q", t.headerLine, name)
		}
	}
	lead, _ := leadField(spec)
	input := column(t.header, lead)
	var rows []row
	for !t.done() {
		line := t.line
		cells, err := t.record()
		if err != nil {
			return nil, err
		}
		if blank(cells) || len(cells) > 1 && slices.Equal(trimmed(cells), t.header) {
			continue
		}
		r, err := t.row(line, cells)
		if err == nil && strings.TrimSpace(cells[input]) == "" {
			err = fmt.Errorf("the cell for %q is empty; fill it in, or delete the row if it is no sample", t.header[input])
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		rows = append(rows, r)
	}
	if needs.Numbers && t.delimiter != ',' {
		if err := checkSeparators(rows, targetField(spec), t.delimiter); err != nil {
			return nil, err
		}
	}
	return rows, checkUnitsAndTotals(rows)
}

// findHeader returns the first record that names the input's field, unless a
// later one also names the target's: a title may happen to be "Input".
func findHeader(text, delimiters string, spec *pb.Dataset) (table, error) {
	var best, widest table
	var firstErr error
	for _, delimiter := range []byte(delimiters) {
		s := scanner{rest: text, delimiter: delimiter, line: 1}
		for seen := 0; seen < maxPreamble && !s.done(); {
			line := s.line
			cells, err := s.record()
			if err != nil && firstErr == nil {
				firstErr = err
			}
			if err == nil && blank(cells) {
				continue
			}
			seen++
			t := newTable(s, line, cells, spec)
			if t.betterThan(best) {
				best = t
			}
			if len(t.header) > len(widest.header) && (widest.header == nil || len(widest.header) == 1) {
				widest = t
			}
		}
	}
	switch {
	case best.known > 0:
		return best, nil
	case widest.header != nil:
		lead, option := leadField(spec)
		return best, fmt.Errorf("line %d: no column is named %q, only %s; dataset.%s says which to use", widest.headerLine, lead, list(widest.header), option)
	case firstErr != nil:
		return best, firstErr
	}
	return best, errors.New("the file has no header")
}

func newTable(s scanner, line int, cells []string, spec *pb.Dataset) table {
	t := table{scanner: s, header: trimmed(cells), headerLine: line}
	t.padded = len(cells) > 1 && strings.HasPrefix(cells[1], " ")
	if lead, _ := leadField(spec); column(t.header, lead) >= 0 {
		t.known = 1
		if column(t.header, targetField(spec)) >= 0 {
			t.known = 2
		}
	}
	return t
}

func (t table) betterThan(other table) bool {
	if t.known != other.known {
		return t.known > other.known
	}
	return t.headerLine < other.headerLine
}

func (t table) row(line int, cells []string) (row, error) {
	width := len(t.header)
	for width > 0 && t.header[width-1] == "" {
		width--
	}
	if len(cells) < width {
		return row{}, fmt.Errorf("the row has %d of the %d cells in the header on line %d; a cell with a line break needs quotes", len(cells), width, t.headerLine)
	}
	if !blank(cells[width:]) {
		return row{}, fmt.Errorf("the row has more cells than the %d names in the header on line %d; a cell that holds %q needs quotes", width, t.headerLine, t.delimiter)
	}
	r := row{line: line}
	for i, name := range t.header[:width] {
		if name != "" { // A column with no name, such as a data frame's index, is no field.
			r.names = append(r.names, name)
			r.values = append(r.values, cells[i])
		}
	}
	return r, nil
}

// checkSeparators refuses a target such as 1.234, which means a thousand times
// more where the decimal sign is a comma, unless another shows that it isn't.
// Spreadsheets there save with semicolons, so those put 1,234 in doubt too.
func checkSeparators(rows []row, field string, delimiter byte) error {
	ambiguous := regexp.MustCompile(`^\D*[1-9]\d{0,2}([.,])\d{3}\D*$`)
	decimalPoint := regexp.MustCompile(`^[^\d.,]*(\d[\d,]*\.\d+|\d+(,\d{3}){2,})\D*$`)
	var first error
	for _, r := range rows {
		i := find(r.names, field)
		if i < 0 {
			break
		}
		switch match := ambiguous.FindStringSubmatch(r.values[i]); {
		case match == nil && decimalPoint.MatchString(r.values[i]):
			return nil
		case match != nil && first == nil && (match[1] == "." || delimiter == ';'):
			first = fmt.Errorf("line %d: in the target %q, %q may mark thousands or decimals; leave out a thousands mark, and write decimals as in 1.2340", r.line, r.values[i], match[1])
		}
	}
	return first
}

// checkUnitsAndTotals refuses a first row of units and a last row of totals, which would
// otherwise be scored as samples.
func checkUnitsAndTotals(rows []row) error {
	if len(rows) < 2 {
		return nil
	}
	if isUnits(rows[0]) && !slices.ContainsFunc(rows[1:], isUnits) {
		return fmt.Errorf("line %d: this looks like a row of units, not a sample; delete it", rows[0].line)
	}
	last := rows[len(rows)-1]
	switch strings.ToLower(strings.Trim(last.values[0], " :")) {
	case "total", "totals", "grand total":
		return fmt.Errorf("line %d: this looks like a row of totals, not a sample; delete it, or move it up if it is one", last.line)
	}
	return nil
}

func isUnits(r row) bool {
	return len(r.values) > 1 && !slices.ContainsFunc(trimmed(r.values), func(cell string) bool {
		return cell != "" && (cell[0] != '(' || cell[len(cell)-1] != ')')
	})
}

func trimmed(cells []string) []string {
	var out []string
	for _, cell := range cells {
		out = append(out, strings.TrimSpace(cell))
	}
	return out
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
