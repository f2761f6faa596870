package units

import (
	"strings"
	"unicode/utf8"
)

const escape = 0x1b

// Plain returns text as a terminal leaves it: with no colour or other escape
// codes, and of a line that overwrites itself only the last state.
func Plain(text string) string {
	if strings.IndexByte(text, escape) < 0 && strings.IndexByte(text, '\r') < 0 && strings.IndexByte(text, '\b') < 0 {
		return text
	}
	var out []byte
	lineStart, returned := 0, false
	for at := 0; at < len(text); at++ {
		switch c := text[at]; c {
		case escape:
			length := EscapeLength(text[at:])
			if code := text[at+1 : at+length]; code == "[2K" || returned && (code == "[K" || code == "[0K") {
				out = out[:lineStart]
			} else if code == "[G" || code == "[0G" || code == "[1G" {
				returned = true
			}
			at += length - 1
		case '\r':
			returned = true
		case '\b':
			_, size := utf8.DecodeLastRune(out[lineStart:])
			out = out[:len(out)-size]
		case '\n':
			out = append(out, c)
			lineStart, returned = len(out), false
		default:
			if returned {
				out, returned = out[:lineStart], false
			}
			out = append(out, c)
		}
	}
	return string(out)
}

// EscapeLength returns the length of the terminal code that s starts with.
// A code never takes in a line break.
func EscapeLength(s string) int {
	const longestTitle = 2048
	if len(s) < 2 {
		return len(s)
	}
	at, lastParameter := 1, byte('/')
	switch s[1] {
	case '[':
		at, lastParameter = 2, '?'
	case ']': // A window title or a link.
		for end := 2; end < min(len(s), longestTitle) && s[end] != '\n'; end++ {
			if s[end] == '\a' {
				return end + 1
			}
			if s[end] == escape {
				return end // Its terminator is a code of its own.
			}
		}
	}
	for at < len(s) && s[at] >= ' ' && s[at] <= lastParameter {
		at++
	}
	if at < len(s) && s[at] > lastParameter && s[at] <= '~' {
		at++
	}
	return at
}

// Valid returns text with U+FFFD for each byte that isn't UTF-8.
func Valid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		out.WriteRune(r)
	}
	return out.String()
}
