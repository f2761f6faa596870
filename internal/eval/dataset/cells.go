package dataset

import (
	"errors"
	"fmt"
	"strings"

	"github.com/lineval/lineval/internal/api/textfile"
)

// A scanner cuts delimited text into records. encoding/csv won't do: it changes
// the line ends inside a cell, and if it lets a bare quote be text, it also lets
// an unclosed one swallow the rest of the file.
type scanner struct {
	rest      string
	delimiter byte
	line      int
	// padded says that the writer put spaces around its delimiters.
	padded bool
}

func (s *scanner) done() bool { return s.rest == "" }

// record reads the next record. After an error, the scanner is at the line after
// the one on which the record began.
func (s *scanner) record() ([]string, error) {
	start := *s
	s.rest = strings.TrimPrefix(s.rest, "\uFEFF") // Left where files were joined.
	var cells []string
	for {
		cell, err := s.cell()
		if err != nil {
			err = fmt.Errorf("line %d: column %d: %w", s.line, len(cells)+1, err)
			*s = start
			s.skipLine()
			return nil, err
		}
		cells = append(cells, cell)
		if s.done() || s.rest[0] != s.delimiter {
			s.skipLine()
			return cells, nil
		}
		s.rest = s.rest[1:]
	}
}

func (s *scanner) cell() (string, error) {
	if quoted, ok := strings.CutPrefix(strings.TrimLeft(s.rest, " "), `"`); ok {
		return s.quotedCell(quoted)
	}
	end := 0
	for !s.endsCell(s.rest[end:]) {
		end++
	}
	cell := s.rest[:end]
	s.rest = s.rest[end:]
	if s.padded {
		cell = strings.Trim(cell, " ")
	}
	return cell, nil
}

func (s *scanner) quotedCell(text string) (string, error) {
	end := 0
	for {
		quote := strings.IndexByte(text[end:], '"')
		if quote < 0 {
			return "", errors.New("the quote that opens this cell is never closed")
		}
		end += quote
		if !strings.HasPrefix(text[end:], `""`) {
			break
		}
		end += 2
	}
	after := strings.TrimLeft(text[end+1:], " ")
	if !s.endsCell(after) {
		return "", errors.New(`text follows the cell's closing quote; write a quote inside a quoted cell twice ("")`)
	}
	s.line += textfile.LineEnds(text[:end])
	s.rest = after
	return strings.ReplaceAll(text[:end], `""`, `"`), nil
}

func (s *scanner) endsCell(text string) bool {
	return text == "" || text[0] == s.delimiter || text[0] == '\n' || text[0] == '\r'
}

func (s *scanner) skipLine() {
	end := strings.IndexAny(s.rest, "\r\n")
	switch {
	case end < 0:
		s.rest = ""
	case strings.HasPrefix(s.rest[end:], "\r\n"):
		s.rest = s.rest[end+2:]
	default:
		s.rest = s.rest[end+1:]
	}
	s.line++
}
