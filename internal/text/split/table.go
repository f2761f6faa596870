package split

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// Separator returns what parts the cells of the table with this header: a
// comma, a semicolon, a tab, a bar, or a space for aligned columns.
func Separator(header string) string {
	for _, separator := range [...]string{"\t", "│", "┃", "|", ";", ","} {
		if strings.Contains(header, separator) {
			return strings.Replace(separator, "┃", "│", 1)
		}
	}
	return " "
}

// Cells yields the cells of a row, with no space or quotes around them.
func Cells(row, separator string) iter.Seq[string] {
	if separator == " " {
		return strings.FieldsSeq(row)
	}
	return func(yield func(string) bool) {
		for rest, more := row, true; more; {
			quoted := 0
			for quoted < len(rest) && rest[quoted] == '"' {
				quoted += 2 + strings.IndexByte(rest[quoted+1:], '"')
			}
			var cell string
			start := rest
			cell, rest, more = strings.Cut(rest[quoted:], separator)
			if !yield(strings.Trim(start[:quoted+len(cell)], ` "`)) {
				return
			}
		}
	}
}

func firstCell(row, separator string) string {
	for cell := range Cells(row, separator) {
		return cell
	}
	return ""
}

func countCells(row, separator string) int {
	count := 0
	for range Cells(row, separator) {
		count++
	}
	return count
}

// readTable reads a header and its rows.
func (p *parser) readTable(l line) bool {
	if !p.mayStartTable(l) {
		return false
	}
	separator := Separator(l.text)
	if !isRow(l.text, separator) || !isRow(p.lineAt(l.next).text, separator) && !isRule(p.lineAt(l.next).text) {
		return false
	}
	columns := countCells(l.text, separator)
	if columns < 2 || !p.isHeader(l, separator, columns) {
		return false
	}
	header := p.add(l, Table, Heading, None)
	for l = p.peek(); p.more(); l = p.peek() {
		switch {
		case isRule(l.text):
			p.add(l, Table, Detail, header)
		case l.text == "" && (separator != "," || countCells(p.lineAt(l.next).text, separator) != columns):
			return true
		case l.text != "" && !isRow(l.text, separator) && !isRow(p.lineAt(l.next).text, separator):
			return true
		default:
			p.readRow(l, header, separator)
		}
	}
	return true
}

// readRow reads a row, with the further lines of a quoted cell.
func (p *parser) readRow(l line, header int32, separator string) {
	const mostLines = 50 // More, and the quote is likelier a stray one.
	row := p.add(l, Table, Content, header)
	if strings.Count(l.text, `"`)%2 == 0 || separator != "," && separator != ";" || !strings.Contains(separator+l.text, separator+`"`) {
		return
	}
	for n := 0; n < mostLines && p.more(); n++ {
		l = p.peek()
		if p.add(l, Table, Context, row); strings.Count(l.text, `"`)%2 == 1 {
			return
		}
	}
}

func isRow(text, separator string) bool {
	if separator == " " {
		return strings.Contains(text, "  ") || strings.Count(text, " ") > 3
	}
	return strings.Contains(text, separator)
}

// mayStartTable is a quick test: a table starts near the top, after a gap or a rule, or with a bar.
func (p *parser) mayStartTable(l line) bool {
	const nearTop, longestHeader = 8, 4000
	last := len(p.Pieces) - 1
	return len(l.text) < longestHeader && strings.IndexByte(l.text, '\r') < 0 &&
		(last < nearTop || l.text[0] == '|' || p.Pieces[last].Role == Blank || isRule(p.Text(last)))
}

func (p *parser) isHeader(l line, separator string, columns int) bool {
	const leastRows = 4
	row := p.lineAt(l.next)
	if isRule(row.text) && !isRule(l.text) {
		// A title is underlined too, but in one stroke.
		return strings.ContainsAny(strings.TrimSpace(row.text), " |+┼╇") && isRow(p.lineAt(row.next).text, separator)
	}
	if !namesColumns(l.text, separator) {
		return false
	}
	for n := 0; n < leastRows; n++ {
		if separator == " " && !alignsWith(l.text, row.text) || separator != " " && countCells(row.text, separator) != columns {
			return separator != " " && n > 0 && strings.Count(row.text, `"`)%2 == 1
		}
		if first := firstCell(l.text, separator); first != "" && first == firstCell(row.text, separator) {
			return false // Lines that start alike are a log's.
		}
		row = p.lineAt(row.next)
	}
	return true
}

func namesColumns(header, separator string) bool {
	const longestName, mostWords = 60, 6
	if strings.ContainsAny(header, "={}\x1b") || isLogLine(header, header) || separator != " " && isSpace(header[0]) && header[0] != '\t' ||
		hasAnyPrefix(header, "//", "# ", "* ", "- ", "import ", "from ", "?", "[") {
		return false
	}
	// A line of code may end in a comma. So may an export's header, but that has no space after the others.
	if separator != "|" && strings.HasSuffix(header, separator) && (strings.Contains(header, separator+" ") || strings.ContainsAny(header, "(:")) {
		return false
	}
	names, capitals, numbers := 0, 0, 0
	for cell := range Cells(header, separator) {
		switch {
		case len(cell) > longestName || strings.Count(cell, " ") >= mostWords || strings.Count(cell, "/") > 1 || separator == " " && strings.HasSuffix(cell, ":"):
			return false
		case cell != "" && isDigit(cell[0]):
			numbers++
		case cell != "":
			names++
			if cell[0]-'A' < 26 {
				capitals++
			}
		}
	}
	if separator == " " {
		gaps := strings.Count(strings.TrimSpace(header), "  ")
		return numbers <= 1 && names >= 3 && (gaps > 0 && 2*capitals > names || gaps >= names-1)
	}
	return names >= 2 && (numbers == 0 || !isDigit(header[0]) && columnsOfYears(header)) && (separator != "\t" || header[0] != '\t' || names > 2)
}

// columnsOfYears reports whether a header's numbers may be years.
func columnsOfYears(header string) bool {
	return strings.Contains(header, "19") && strings.Contains(header, "20") || strings.Count(header, "20") > 1
}

// alignsWith reports whether a row has a space in each wide gap of the header.
func alignsWith(header, row string) bool {
	if len(row) < len(header)/2 {
		return false
	}
	for at := skipSpace(header, 0); ; {
		gap := strings.Index(header[at:], "  ")
		if gap < 0 || at+gap >= len(row) {
			return true
		}
		gap += at
		if at = skipSpace(header, gap); !strings.Contains(row[gap:min(at+1, len(row))], " ") {
			return false
		}
	}
}

// isRule reports whether text only draws a line.
func isRule(text string) bool {
	return len(text) >= 3 && isDrawn(text[len(text)/2]) && isDrawn(text[0]) && isDrawn(text[len(text)-1]) &&
		strings.Trim(text, "-=+|: ─━┼├┤┌┐└┘┬┴╇┡┩┏┓┳") == "" && strings.ContainsAny(text, "-=─━")
}

// isDrawn is a quick test of one byte of a rule.
func isDrawn(c byte) bool {
	return c >= utf8.RuneSelf || c == '-' || c == '=' || c == '+' || c == '|' || c == ':' || c == ' '
}
