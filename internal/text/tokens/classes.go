package tokens

import (
	"unicode"
	"unicode/utf8"
)

// class is a set of the kinds of character that tiktoken's patterns tell apart.
type class uint8

const (
	upper    class = 1 << iota // Lu, Lt
	lower                      // Ll
	caseless                   // Lm, Lo
	mark                       // M
	digit                      // N
	blank                      // white space other than a newline
	newline                    // \r, \n
	other

	letter    = upper | lower | caseless
	space     = blank | newline
	symbol    = mark | other
	wordStart = upper | caseless | mark
	wordRest  = lower | caseless | mark
)

// asciiClasses holds the class of each ASCII character, as a constant so that
// nothing runs at start-up.
const asciiClasses = "" +
	"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x20\x40\x20\x20\x40\x80\x80" +
	"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80" +
	"\x20\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80" +
	"\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x80\x80\x80\x80\x80\x80" +
	"\x80\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01" +
	"\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x80\x80\x80\x80\x80" +
	"\x80\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02" +
	"\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x02\x80\x80\x80\x80\x80"

// classAt returns the class and size of the character at i: none, past the end.
func classAt(text string, i int) (class, int) {
	if i >= len(text) {
		return 0, 0
	}
	if b := text[i]; b < utf8.RuneSelf {
		return class(asciiClasses[b]), 1
	}
	r, size := utf8.DecodeRuneInString(text[i:])
	return classOf(r), size
}

// skip returns the end of the run of characters in set that starts at i.
func skip(text string, i int, set class) int {
	for i < len(text) {
		if b := text[i]; b < utf8.RuneSelf {
			if class(asciiClasses[b])&set == 0 {
				break
			}
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if classOf(r)&set == 0 {
			break
		}
		i += size
	}
	return i
}

func classOf(r rune) class {
	switch {
	case r >= 0x4E00 && r <= 0x9FFF, r >= 0xAC00 && r <= 0xD7A3: // Han and Hangul, without a search
		return caseless
	case r >= '‐' && r <= '‧', r >= '←' && r <= '⏿', r >= '─' && r <= '◿': // dashes, quotes and "…"; arrows; box drawing
		return other
	}
	return lookUpClass(r)
}

func lookUpClass(r rune) class {
	switch {
	case unicode.IsLower(r):
		return lower
	case unicode.IsUpper(r), unicode.IsTitle(r):
		return upper
	case unicode.IsLetter(r):
		return caseless
	case unicode.IsMark(r):
		return mark
	case unicode.IsNumber(r):
		return digit
	case r == '\r', r == '\n':
		return newline
	case unicode.IsSpace(r):
		return blank
	}
	return newerClassOf(r)
}
