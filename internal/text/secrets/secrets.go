// Package secrets masks credentials in text that is about to be sent to a
// model. It errs towards masking, and takes time linear in the text.
package secrets

import (
	"cmp"
	"slices"
	"strings"
)

// Masked stands in for a secret.
const Masked = "[masked]"

// span is the bytes of a secret.
type span struct{ start, end int }

// MaskRows masks neighbouring rows of one text, in place. They come together
// because a private key runs over many of them.
func MaskRows(rows []string) {
	maskKeyBlocks(rows)
	for i, row := range rows {
		rows[i] = replace(row, slices.Concat(assignedValues(row), urlPasswords(row), knownTokens(row), randomWords(row)))
	}
}

// replace puts one mask in place of each run of overlapping spans.
func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	done := 0
	for i, s := range spans {
		if i == 0 || s.start > done {
			masked.WriteString(text[done:s.start])
			masked.WriteString(Masked)
		}
		done = max(done, s.end)
	}
	masked.WriteString(text[done:])
	return masked.String()
}

// skip returns the offset of the first byte from i on that isn't in a class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool { return isLower(c) || isUpper(c) || isDigit(c) }
func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }
func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

func isVisible(c byte) bool { return c > ' ' }
func isBase64(c byte) bool  { return isAlnum(c) || c == '+' || c == '/' }
func isWord(c byte) bool    { return isAlnum(c) || c == '_' || c == '-' }
func isName(c byte) bool    { return isWord(c) || c == '.' }
