// Package shellwords reads and writes command lines as a POSIX shell does.
package shellwords

import (
	"errors"
	"strings"
	"unicode"
)

// Split cuts a command line into words as a POSIX shell does, with its quotes
// and backslashes, and expands nothing.
func Split(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var open rune
	inWord, escaped := false, false
	for _, r := range line {
		switch {
		case escaped:
			if open == '"' && !strings.ContainsRune("\"\\$`", r) {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
			escaped = false
		case r == '\\' && open != '\'':
			escaped, inWord = true, true
		case open != 0 && r == open:
			open = 0
		case open == 0 && (r == '\'' || r == '"'):
			open, inWord = r, true
		case open == 0 && unicode.IsSpace(r):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
		default:
			word.WriteRune(r)
			inWord = true
		}
	}
	if open != 0 || escaped {
		return nil, errors.New("a quote or a backslash is left open")
	}
	if inWord {
		words = append(words, word.String())
	}
	if len(words) == 0 {
		return nil, errors.New("the command is empty")
	}
	return words, nil
}

// Join is the reverse of Split. Its result is safe to paste into a shell.
func Join(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = Quote(word)
	}
	return strings.Join(words, " ")
}

// Quote makes one word safe to paste into a shell.
func Quote(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:=@%+,", r)
	}
	switch {
	case word != "" && !strings.ContainsFunc(word, special):
		return word
	case strings.Contains(word, "'") && !strings.ContainsAny(word, "\"\\$`!"):
		return `"` + word + `"`
	default:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
}
