package textfile_test

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/lineval/lineval/internal/api/textfile"
)

func TestEveryUnicodeEncodingGivesTheSameText(t *testing.T) {
	const text = "id,input\r\n1,café 日本語 👩‍🔬 \uFFFD\n"
	for name, e := range map[string]encoding.Encoding{
		"UTF-8":            unicode.UTF8,
		"UTF-8, marked":    unicode.UTF8BOM,
		"UTF-16LE, marked": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE, marked": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16LE":         unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE":         unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-32LE, marked": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"UTF-32BE, marked": utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		data, err := e.NewEncoder().Bytes([]byte(text))
		require.NoError(t, err)
		got, err := textfile.DecodeDataset(data)
		require.NoError(t, err, name)
		require.Equal(t, text, got, name)

		if got, err = textfile.Decode(data); name == "UTF-16LE" || name == "UTF-16BE" {
			require.ErrorContains(t, err, "UTF-16 with no byte-order mark")
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, text, got, name)
	}
}

func TestOtherBytesAreRefusedByLine(t *testing.T) {
	for data, want := range map[string]string{
		"a\r\nb\rcaf\xE9\n":                  "line 3: byte 0xE9 is not UTF-8",
		"\uFFFD\n\uFFFD\n\xEF\xBF":           "line 3: byte 0xEF is not UTF-8",
		"\xFF\xFEa\x00\n\x00b":               "line 2: the file starts as UTF-16",
		"\xFF\xFEa\x00\x3D\xD8b\x00":         "line 1: the file starts as UTF-16",
		"\xFF\xFE\x00\x00\xFF\xFF\xFF\xFF\n": "line 1: the file starts as UTF-32",
	} {
		_, err := textfile.Decode([]byte(data))
		require.ErrorContains(t, err, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xFF\xFEa\x00\x3D\xD8\x00\xDE"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, _ := textfile.Decode(data)
		require.True(t, utf8.ValidString(text))
	})
}
