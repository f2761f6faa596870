package shellwords

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSplitReadsQuotesAndExpandsNothing(t *testing.T) {
	for line, want := range map[string][]string{
		`go test  ./...`:        {"go", "test", "./..."},
		`sh -c 'echo "$HOME"'`:  {"sh", "-c", `echo "$HOME"`},
		`a\ b "c\"d\n" '' *.go`: {"a b", `c"d\n`, "", "*.go"},
	} {
		got, err := Split(line)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, line := range []string{"", " ", `a "b`, `a\`} {
		_, err := Split(line)
		assert.Error(t, err, line)
	}
}

func FuzzSplitUndoesJoin(f *testing.F) {
	f.Add("sh|-c|echo 'a' \"$b\"||it's\n")
	f.Fuzz(func(t *testing.T, words string) {
		if !utf8.ValidString(words) {
			t.Skip()
		}
		argv := strings.Split(words, "|")
		got, err := Split(Join(argv))
		require.NoError(t, err)
		require.Equal(t, argv, got)
	})
}
