package textfile_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/textfile"
)

func streamed(t *testing.T, r io.Reader) string {
	text, err := io.ReadAll(textfile.NewReader(r))
	require.NoError(t, err)
	return string(text)
}

func TestNewReaderFollowsOnlyAMark(t *testing.T) {
	for data, want := range map[string]string{
		"":                        "",
		"\xef":                    "\xef",
		"\xff\xfe":                "",
		"\xef\xbb\xbfa\xff\r\n":   "a\xff\r\n",
		"\x7fELF\x02\x01\x00\x00": "\x7fELF\x02\x01\x00\x00",
		"a\x00b\x00\x00\x00":      "a\x00b\x00\x00\x00",
		"a\x00b\x00c\x00":         "a\x00b\x00c\x00",
		"\x00a\x00b":              "\x00a\x00b",
		"\xff\xfea\x00b":          "a\ufffd",
		"\xfe\xff\xd8\x3d\x00a":   "\ufffda",
		"\xfe\xff\x00a\xde\x00":   "a\ufffd",
		"\xff\xfe\x00\x00a\x00\x00\x00\xff\xff\xff\xff": "a\ufffd",
	} {
		assert.Equal(t, want, streamed(t, strings.NewReader(data)), "%q", data)
	}
}

func TestNewReaderDoesNotWaitForMore(t *testing.T) {
	got := make([]byte, 2)
	_, err := io.ReadFull(textfile.NewReader(io.MultiReader(strings.NewReader("a\n"), failingReader{t})), got)
	require.NoError(t, err)
	assert.Equal(t, "a\n", string(got))
}

type failingReader struct{ t *testing.T }

func (r failingReader) Read([]byte) (int, error) {
	r.t.Error("read on, where a pipe would block")
	return 0, io.EOF
}

func FuzzNewReader(f *testing.F) {
	f.Add("a😀日本\r\n")
	f.Add(strings.Repeat("日😀", 2000))
	f.Fuzz(func(t *testing.T, text string) {
		text = "a" + string([]rune(text))
		for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			data, err := binary.Append(nil, order, utf16.Encode([]rune("\ufeff"+text)))
			require.NoError(t, err)
			require.Equal(t, text, streamed(t, bytes.NewReader(data)))
			require.Equal(t, text, streamed(t, iotest.OneByteReader(bytes.NewReader(data))))
		}
	})
}
