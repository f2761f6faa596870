package split_test

import (
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/text/split"
)

// In any text, a path selects only what is there. In a JSON list, `.[]` selects the elements.
func FuzzFind(f *testing.F) {
	f.Add(`[{"a b": [1, "x\ny"], "c": {}}, [2], "{\"d\": 3}"]`, `.[0]["a b"][1:]`)
	f.Add("log: {\"items\": [{\"name\": \"a\"}, {\"name\"", ".items[].name")
	every, err := split.ParsePath(".[]")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, text, written string) {
		outline := split.Parse(text)
		for i := range outline.Pieces {
			outline.Path(i)
			outline.File(i)
		}
		textsAt := func(path split.JSONPath) (texts []json.RawMessage) {
			for _, piece := range outline.Find(path) {
				texts = append(texts, json.RawMessage(text[piece.Start:piece.End]))
			}
			return texts
		}
		if path, err := split.ParsePath(written); err == nil {
			textsAt(path)
		}
		var want []json.RawMessage
		if json.Unmarshal([]byte(text), &want) == nil && len(want) > 0 && outline.Format == split.JSON {
			require.Equal(t, want, textsAt(every))
		}
	})
}

// A row has the cells that encoding/csv finds in it.
func FuzzCells(f *testing.F) {
	f.Add(`a,"b,""c"",d",, e`)
	f.Fuzz(func(t *testing.T, row string) {
		got := slices.Collect(split.Cells(row, ","))
		if want, err := csv.NewReader(strings.NewReader(row)).Read(); err == nil && !strings.ContainsAny(row, "\r\n") {
			require.Len(t, got, len(want))
		}
	})
}
