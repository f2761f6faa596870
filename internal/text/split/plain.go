package split

import (
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"
)

const escape = 0x1b

// Plain returns text as a terminal leaves it: with no colour or other escape
// codes, and of a line that overwrites itself only the last state.
func Plain(text string) string { return new(Terminal).Show(text, len(text)) }

// Terminal makes texts plain in a buffer that it reuses.
type Terminal struct{ out []byte }

// Show is Plain, but its result lasts only until the next call. Where it would
// have to copy more than limit bytes, it returns the first limit of them.
func (t *Terminal) Show(text string, limit int) string {
	text = strings.TrimRight(text, "\r")
	if strings.IndexByte(text, escape) < 0 && strings.IndexByte(text, '\r') < 0 && strings.IndexByte(text, '\b') < 0 {
		return text
	}
	out := slices.Grow(t.out[:0], min(len(text), limit))
	lineStart, returned := 0, false
	for at := 0; at < len(text); {
		length := 1
		switch text[at] {
		case escape:
			length = EscapeLength(text[at:])
			if code := text[at+1 : at+length]; code == "[2K" || returned && (code == "[K" || code == "[0K") {
				out = out[:lineStart]
			} else if code == "[G" || code == "[0G" || code == "[1G" {
				returned = true
			}
		case '\r':
			returned = true
		case '\b':
			if len(out) < limit {
				_, size := utf8.DecodeLastRune(out[lineStart:])
				out = out[:len(out)-size]
			}
		case '\n':
			if len(out) < limit {
				out = append(out, '\n')
			}
			lineStart, returned = len(out), false
		default:
			if returned {
				out, returned = out[:lineStart], false
			}
			for at+length < len(text) && text[at+length] > escape {
				length++
			}
			out = append(out, text[at:at+min(length, limit-len(out))]...)
		}
		at += length
	}
	t.out = out
	return unsafe.String(unsafe.SliceData(out), len(out))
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

// SkipCodes returns text without the terminal codes that it starts with.
func SkipCodes(text string) string {
	for text != "" && text[0] == escape {
		text = text[EscapeLength(text):]
	}
	return text
}

// LastFrame returns where the frame that a terminal is left showing starts, in a
// line that redraws itself with "\r". In any other line it is 0.
func LastFrame(line string) int {
	if strings.IndexByte(line, '\r') < 0 {
		return 0
	}
	for {
		start := strings.LastIndexByte(line, '\r') + 1
		if start == 0 || trimSpace(SkipCodes(line[start:])) != "" {
			return start
		}
		line = line[:start-1]
	}
}

// readFrames reads a line that redraws itself.
func (p *parser) readFrames(l line) bool {
	last := l.start + LastFrame(p.Source[l.start:l.end])
	if last == l.start || len(p.Pieces)+strings.Count(p.Source[l.start:last], "\r") > mostPieces {
		return false
	}
	for at := l.start; at < last; {
		end := at + strings.IndexByte(p.Source[at:], '\r')
		if end > at {
			p.addRange(at, end, Lines, Overwritten, None)
		}
		at = end + 1
	}
	p.addRange(last, l.end, Lines, Content, None)
	p.next = l.next
	return true
}
