package split

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// splitSentences reports where each sentence starts. A line break inside a
// paragraph is only a wrap, but a blank line, a heading or a list item ends one.
func splitSentences(source string, start func(int)) {
	for at := skipSpace(source, 0); at < len(source); {
		start(at)
		at = skipSpace(source, at+sentenceLength(source[at:]))
	}
}

func sentenceLength(s string) int {
	for at := 0; at < len(s); {
		r, size := rune(s[at]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(s[at:])
		}
		next := at + size
		switch r {
		case '\n':
			if s[0] == '#' || startsBlock(s[next:]) {
				return at
			}
		case '。', '！', '？':
			return skipClosers(s, next)
		case '.', '!', '?', '…', '।', '؟':
			next = skipClosers(s, next)
			if endsSentence(s[:at], s[at:next], s[next:]) {
				return next
			}
		}
		at = next
	}
	return len(s)
}

func skipClosers(s string, at int) int {
	return len(s) - len(strings.TrimLeft(s[at:], `.!?。！？"')]*_”’»」』）`))
}

// endsSentence judges a stop, with any quotes and brackets that close after it.
func endsSentence(before, stop, after string) bool {
	at := skipSpace(after, 0)
	if at == 0 || stop[0] == '.' && endsInAbbreviation(before) {
		return false
	}
	if next, _ := utf8.DecodeRuneInString(after[at:]); !unicode.IsLower(next) {
		return true
	}
	// Some people write no capitals, but a quotation, an ellipsis and "etc." often go on.
	return len(stop) == 1 && !strings.HasSuffix(before, "etc") && !strings.Contains(before[max(0, len(before)-2):], ".")
}

// endsInAbbreviation reports whether a dot after s belongs to its last word:
// a title, an initial, "e.g" or a list item's number.
func endsInAbbreviation(s string) bool {
	const longest = 6
	if len(s) <= 3 && strings.Trim(s, "0123456789") == "" {
		return true
	}
	s = s[max(0, len(s)-longest-1):]
	word := s[strings.LastIndexAny(s, " \t\n(\"")+1:]
	switch word {
	case "Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "Fig", "fig", "Eq", "vs", "cf", "approx", "pp", "al", "Inc", "Ltd",
		"e.g", "i.e", "E.g", "U.S", "U.K", "z.B",
		"Jan", "Feb", "Aug", "Sep", "Sept", "Oct", "Nov", "Dec":
		return true
	}
	initial, size := utf8.DecodeRuneInString(word)
	return size == len(word) && unicode.IsUpper(initial) && initial != 'I'
}

// startsBlock reports whether the first line of s can't continue a paragraph.
func startsBlock(s string) bool {
	s = strings.TrimLeft(s, " \t\r")
	if number := strings.TrimLeft(s, "0123456789"); len(number) < len(s) {
		return len(s)-len(number) <= 2 && (strings.HasPrefix(number, ". ") || strings.HasPrefix(number, ") "))
	}
	for _, opening := range [...]string{"\n", "#", "- ", "* ", "+ ", "• ", "|", "```"} {
		if strings.HasPrefix(s, opening) {
			return true
		}
	}
	return false
}
