package textfile

import (
	"bytes"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// NewReader reads UTF-8, UTF-16 or UTF-32 as UTF-8 with no byte-order mark.
// Unlike Decode it refuses nothing and replaces nothing, which suits a program's
// output: other bytes pass through, and half of a surrogate pair becomes the
// three bytes that UTF-8 would give it. It never waits for more than it needs.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, &transcoder{}) }

// transcoder learns the encoding from the first bytes.
type transcoder struct {
	width int // Of a code unit, in bytes. Zero: not yet known.
	order binary.ByteOrder
}

func (t *transcoder) Reset() { *t = transcoder{} }

func (t *transcoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if t.width == 0 {
		if read = t.detect(src, atEOF); t.width == 0 {
			return 0, 0, transform.ErrShortSrc
		}
	}
	if t.width == 1 {
		written, _, err = transform.Nop.Transform(dst, src[read:], atEOF)
		return written, read + written, err
	}
	for read < len(src) {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		out, size := t.appendNext(dst[:written], src[read:], atEOF)
		if size == 0 {
			return written, read, transform.ErrShortSrc
		}
		written, read = len(out), read+size
	}
	return written, read, nil
}

// detect sets the encoding, unless more bytes are needed to tell, and returns
// the length of its mark.
func (t *transcoder) detect(start []byte, atEOF bool) int {
	for _, known := range [...]struct {
		mark string
		transcoder
	}{
		{"\xFF\xFE\x00\x00", transcoder{4, binary.LittleEndian}}, {"\x00\x00\xFE\xFF", transcoder{4, binary.BigEndian}},
		{"\xFF\xFE", transcoder{2, binary.LittleEndian}}, {"\xFE\xFF", transcoder{2, binary.BigEndian}},
		{"\xEF\xBB\xBF", transcoder{width: 1}},
	} {
		if bytes.HasPrefix(start, []byte(known.mark)) {
			*t = known.transcoder
			return len(known.mark)
		}
		if !atEOF && bytes.HasPrefix([]byte(known.mark), start) {
			return 0
		}
	}
	switch {
	case readsAsASCII(start, binary.LittleEndian):
		*t = transcoder{2, binary.LittleEndian}
	case readsAsASCII(start, binary.BigEndian):
		*t = transcoder{2, binary.BigEndian}
	default:
		t.width = 1
	}
	return 0
}

// readsAsASCII reports whether data, read as UTF-16, is mostly ASCII text and
// has none of the control codes that binary data has.
func readsAsASCII(data []byte, order binary.ByteOrder) bool {
	const sample = 512
	count, ascii := min(len(data)/2, sample), 0
	for i := range count {
		unit := order.Uint16(data[2*i:])
		if unit < '\a' {
			return false
		}
		if unit < utf8.RuneSelf {
			ascii++
		}
	}
	return count >= 2 && 2*ascii > count
}

// appendNext converts one character. Its size is 0 if it isn't all there yet.
func (t *transcoder) appendNext(dst, src []byte, atEOF bool) (out []byte, size int) {
	switch {
	case len(src) < t.width && !atEOF:
		return dst, 0
	case len(src) < t.width:
		return append(dst, src...), len(src)
	case t.width == 4:
		if r := rune(t.order.Uint32(src)); utf8.ValidRune(r) {
			return utf8.AppendRune(dst, r), 4
		}
		return append(dst, src[:4]...), 4
	}
	r := rune(t.order.Uint16(src))
	if !utf16.IsSurrogate(r) {
		return utf8.AppendRune(dst, r), 2
	}
	if len(src) < 4 && !atEOF {
		return dst, 0
	}
	if len(src) >= 4 {
		if pair := utf16.DecodeRune(r, rune(t.order.Uint16(src[2:]))); pair != utf8.RuneError {
			return utf8.AppendRune(dst, pair), 4
		}
	}
	return append(dst, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F), 2
}
