// Package textfile turns a file's bytes into UTF-8. A byte-order mark selects
// UTF-16 or UTF-32, and without one the bytes are taken as UTF-8.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

type format struct {
	name, mark string
	encoding   encoding.Encoding
}

var (
	utf16LE = format{"UTF-16", "\xFF\xFE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	utf16BE = format{"UTF-16", "\xFE\xFF", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
	// The first that matches wins. unicode.BOMOverride would read UTF-32 as UTF-16.
	formats = []format{
		{"UTF-32", "\xFF\xFE\x00\x00", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
		{"UTF-32", "\x00\x00\xFE\xFF", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
		utf16LE,
		utf16BE,
		{"UTF-8", "\xEF\xBB\xBF", encoding.Nop},
		{"UTF-8", "", encoding.Nop},
	}
)

// formatOf reports false if more bytes could change the answer.
func formatOf(start []byte, atEOF bool) (format, bool) {
	for _, f := range formats {
		if bytes.HasPrefix(start, []byte(f.mark)) {
			return f, true
		}
		if !atEOF && bytes.HasPrefix([]byte(f.mark), start) {
			break
		}
	}
	return format{}, false
}

// unmarkedUTF16 recognizes UTF-16 by the zero bytes of two ASCII characters at its start.
func unmarkedUTF16(data []byte) (format, bool) {
	switch {
	case len(data) < 4:
	case data[0] != 0 && data[1] == 0 && data[3] == 0:
		return utf16LE, true
	case data[0] == 0 && data[1] != 0 && data[2] == 0:
		return utf16BE, true
	}
	return format{}, false
}

// Decode returns a file's text, without its byte-order mark. Bytes that aren't
// valid in its encoding are an error that names the line.
func Decode(data []byte) (string, error) {
	f, _ := formatOf(data, true)
	if _, unmarked := unmarkedUTF16(data); unmarked && f.mark == "" {
		return "", errors.New("line 1: the file has zero bytes, like UTF-16 with no byte-order mark; save it with the UTF-8 encoding")
	}
	return f.decode(data)
}

// DecodeDataset is Decode that also reads UTF-16 with no mark, as databases export it.
func DecodeDataset(data []byte) (string, error) {
	f, _ := formatOf(data, true)
	if wide, unmarked := unmarkedUTF16(data); unmarked && f.mark == "" {
		f = wide
	}
	return f.decode(data)
}

func (f format) decode(data []byte) (string, error) {
	data = bytes.TrimPrefix(data, []byte(f.mark))
	text, err := f.encoding.NewDecoder().String(string(data))
	if err != nil {
		return "", err
	}
	// Invalid bytes now read as U+FFFD. They differ from a real one in what the file has there.
	encoder, checked := f.encoding.NewEncoder(), 0
	for i, r := range text {
		if r != utf8.RuneError {
			continue
		}
		want, _ := encoder.Bytes([]byte(text[checked:i] + "\uFFFD"))
		var valid bool
		if data, valid = bytes.CutPrefix(data, want); !valid && f.encoding == encoding.Nop {
			return "", fmt.Errorf("line %d: byte 0x%02X is not UTF-8; save the file with the UTF-8 encoding", Line(text, i), text[i])
		} else if !valid {
			return "", fmt.Errorf("line %d: the file starts as %s, but has a broken character here", Line(text, i), f.name)
		}
		checked = i + len("\uFFFD")
	}
	return strings.TrimLeft(text, "\uFEFF"), nil
}

// NewReader decodes a stream, such as a program's output. It refuses nothing:
// bytes that aren't UTF-8 pass through, and broken UTF-16 or UTF-32 becomes U+FFFD.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, &streamDecoder{}) }

// streamDecoder chooses its decoder as soon as the first bytes allow, so that a pipe isn't held up.
type streamDecoder struct{ decoder transform.Transformer }

func (d *streamDecoder) Reset() { d.decoder = nil }

func (d *streamDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	markBytes := 0
	if d.decoder == nil {
		f, known := formatOf(src, atEOF)
		if !known {
			return 0, 0, transform.ErrShortSrc
		}
		d.decoder, markBytes = f.encoding.NewDecoder(), len(f.mark)
	}
	written, read, err = d.decoder.Transform(dst, src[markBytes:], atEOF)
	return written, markBytes + read, err
}
