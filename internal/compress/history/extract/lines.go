package extract

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/compress/history/layout"
)

// errorSigns leave out first letters, to match either case.
var errorSigns = [...]string{"rror", "RROR", "xception", "ailed", "ailure", "FAIL", "atal", "FATAL", "panic", "Traceback"}

func reportsError(line string) bool {
	for _, sign := range errorSigns {
		if strings.Contains(line, sign) {
			return true
		}
	}
	return false
}

// errorLines returns the first short lines with each sign, in order.
func errorLines(text string) []layout.Span {
	const mostForEach = 30
	var lines []layout.Span
	for _, sign := range errorSigns {
		at := 0
		for range mostForEach {
			found := strings.Index(text[at:], sign)
			if found < 0 {
				break
			}
			at += found
			start := strings.LastIndexByte(text[:at], '\n') + 1
			rest, _, _ := strings.Cut(text[at:], "\n")
			if at += len(rest); at-start <= longestUnit {
				lines = append(lines, layout.Span{Start: start, End: at})
			}
		}
	}
	slices.SortFunc(lines, func(a, b layout.Span) int { return a.Start - b.Start })
	return slices.Compact(lines)
}

// isProse reports whether a line is mostly words, in any script.
func isProse(line string) bool {
	letters, wide, spaces, symbols := 0, 0, 0, 0
	line = strings.TrimSpace(line[:min(len(line), 2*longestUnit)])
	for i := range len(line) {
		switch c := line[i]; {
		case c >= utf8.RuneSelf:
			wide++
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			letters++
		case c == ' ':
			spaces++
		case c == '_' || c == '=' || c == '(' || c == '{' || c == '[' || c == '<' || c == '/' || c == '\\' || c == '|' || c == ';':
			symbols++
		}
	}
	wordy := spaces >= 3 && spaces*14 >= letters || wide > len(line)/2
	return wordy && (letters+wide)*2 > len(line) && symbols*25 <= len(line)
}
