// Package textfile reads a text file however an editor or spreadsheet saved it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns UTF-8, UTF-16 or UTF-32 data as UTF-8 with no byte-order mark.
// Anything else is an error that names the line: guessing at a code page would
// change the text unseen.
func Decode(data []byte) (string, error) {
	text, err := decode(data)
	return strings.TrimLeft(text, "\uFEFF"), err
}

func decode(data []byte) (string, error) {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\xFF\xFE\x00\x00"):
		return decodeUTF32(data, binary.LittleEndian)
	case starts("\x00\x00\xFE\xFF"):
		return decodeUTF32(data, binary.BigEndian)
	// With no mark, UTF-16 shows in the zero bytes of its first, ASCII, letters.
	case starts("\xFF\xFE"), len(data) >= 4 && data[0] != 0 && data[1] == 0 && data[3] == 0:
		return decodeUTF16(data, binary.LittleEndian)
	case starts("\xFE\xFF"), len(data) >= 4 && data[0] == 0 && data[1] != 0 && data[2] == 0:
		return decodeUTF16(data, binary.BigEndian)
	}
	text := string(data)
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD") {
			return "", fmt.Errorf("line %d: byte 0x%02X is not UTF-8; save the file with the UTF-8 encoding", Line(text, i), text[i])
		}
	}
	return text, nil
}

func decodeUTF16(data []byte, order binary.ByteOrder) (string, error) {
	var text strings.Builder
	for len(data) > 0 {
		if len(data) < 2 {
			return "", broken(text.String(), "UTF-16")
		}
		r := rune(order.Uint16(data))
		data = data[2:]
		if utf16.IsSurrogate(r) {
			if len(data) < 2 {
				return "", broken(text.String(), "UTF-16")
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return "", broken(text.String(), "UTF-16")
			}
			data = data[2:]
		}
		text.WriteRune(r)
	}
	return text.String(), nil
}

func decodeUTF32(data []byte, order binary.ByteOrder) (string, error) {
	var text strings.Builder
	for ; len(data) > 0; data = data[4:] {
		if len(data) < 4 || !utf8.ValidRune(rune(order.Uint32(data))) {
			return "", broken(text.String(), "UTF-32")
		}
		text.WriteRune(rune(order.Uint32(data)))
	}
	return text.String(), nil
}

func broken(before, encoding string) error {
	return fmt.Errorf("line %d: the file starts as %s, but has a broken character here", Line(before, len(before)), encoding)
}

// Line returns the number, counted from 1, that an editor gives the line which
// holds the byte at offset.
func Line(text string, offset int) int {
	return 1 + LineEnds(text[:min(offset, len(text))])
}

// LineEnds counts the line ends in a text: "\n", "\r\n" and "\r" alike.
func LineEnds(text string) int {
	return strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}
