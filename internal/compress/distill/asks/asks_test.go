package asks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func askOf(numbers ...int) Ask {
	var ask Ask
	for _, n := range numbers {
		ask.Rows = append(ask.Rows, Row{Number: n})
	}
	return ask
}

var replies = map[string][]int{
	"":                                       {},
	"NONE":                                   {},
	"3, 5-7":                                 {3, 5, 6, 7},
	"7–5 and 12 — 11":                        {5, 6, 7, 11, 12},
	"Lines 3 to 5, L11-L12.":                 {3, 4, 5, 11, 12},
	"[4,4,3]":                                {3, 4},
	"- 3\n- 7\n-11":                          {3, 7, 11},
	"3-\n7":                                  {3, 7},
	"0, 1, 8, 9, 13":                         {},
	"6-11":                                   {6, 7, 11},
	"007":                                    {7},
	"3|5|7":                                  {3, 5, 7},
	"4| expected 5, got 6-7\n11| exit 3":     {4, 11},
	"18446744073709551619":                   {},
	"12-99999999999999999999999999999999999": {12, 404},
}

func TestChosenReadsOnlyThisAsksNumbers(t *testing.T) {
	ask := askOf(3, 4, 5, 6, 7, 11, 12, 404)
	for reply, want := range replies {
		assert.Equal(t, want, Numbers(ask.Chosen(reply)), reply)
	}
}

func FuzzChosen(f *testing.F) {
	for reply := range replies {
		f.Add(reply)
	}
	ask := askOf(3, 4, 5, 6, 7, 11, 12, 404)
	f.Fuzz(func(t *testing.T, reply string) {
		chosen := Numbers(ask.Chosen(reply))
		require.IsIncreasing(t, chosen)
		require.Subset(t, Numbers(ask.Rows), chosen)
		if !strings.ContainsAny(reply, "0123456789") {
			require.Empty(t, chosen)
		}
		// A further line adds its own rows, and changes no others.
		want := slices.Compact(slices.Sorted(slices.Values(append(chosen, 5, 6))))
		require.Equal(t, want, Numbers(ask.Chosen(reply+"\n6–5")))
	})
}

func TestRowsAreMaskedBeforeTheyAreCut(t *testing.T) {
	// Cut first, the URL would lose its "@", and the password would get through.
	line := strings.Repeat("é", 380) + " db://ann:hunter2hunter2hunter2@example.com " + strings.Repeat("x", 100)
	rows := Rows(split.Split("skipped\n"+line+"\n\x1b[31mTOKEN\x1b[0m=abc\xff ok\xff\r\n", pb.TextUnit_TEXT_UNIT_LINE), 2, 3)
	require.Len(t, rows, 2)
	assert.Equal(t, "2| "+strings.Repeat("é", 380)+" db://ann:[masked]@e", rows[0].String())
	assert.Equal(t, "3| TOKEN=[masked] ok\ufffd", rows[1].String())
}

func TestRowsMaskAKeyThatBeganEarlier(t *testing.T) {
	text := split.Split("-----BEGIN PRIVATE "+"KEY-----\na\nb\n-----END PRIVATE KEY-----\nc\n", pb.TextUnit_TEXT_UNIT_LINE)
	assert.Equal(t, []Row{{3, "[masked]"}, {4, "-----END PRIVATE KEY-----"}, {5, "c"}}, Rows(text, 3, 5))
}

func TestARecordIsOneRow(t *testing.T) {
	text := split.Split("[{\n  \"a\": 1,\n  \"password\":\n    \"x\"\n}, 2]", pb.TextUnit_TEXT_UNIT_RECORD)
	assert.Equal(t, []Row{{1, `{ "a": 1, "password": "[masked]" }`}, {2, "2"}}, Rows(text, 1, 2))
}

func TestCutKeepsEveryRowAndDividesTheShare(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	words := func(text string) int { return len(strings.Fields(text)) }
	for range 200 {
		whole := Ask{Share: 1 + random.IntN(40)}
		for n := range 1 + random.IntN(100) {
			whole.Rows = append(whole.Rows, Row{Number: n + 1, Text: strings.Repeat("é ", random.IntN(20))})
		}
		room := Room{Chars: 50 + random.IntN(500), Tokens: 21 + random.IntN(200), Count: words}
		cut := whole.Cut(room)
		var rows []Row
		shares := 0
		for _, ask := range cut {
			var text strings.Builder
			for _, row := range ask.Rows {
				fmt.Fprintln(&text, row)
			}
			require.LessOrEqual(t, utf8.RuneCountInString(text.String()), room.Chars)
			require.LessOrEqual(t, words(text.String()), room.Tokens)
			require.InDelta(t, cut[0].Share, ask.Share, 1)
			rows, shares = append(rows, ask.Rows...), shares+ask.Share
		}
		require.Equal(t, whole.Rows, rows)
		require.Equal(t, max(whole.Share, len(cut)), shares)
	}
}

func TestRecutJoinsOnlyNeighbours(t *testing.T) {
	var got [][]int
	for _, ask := range Recut([]Ask{askOf(4, 5, 6), askOf(1, 2, 3), askOf(9)}, Room{Chars: 4 * len("1| \n")}) {
		got = append(got, Numbers(ask.Rows))
	}
	assert.Equal(t, [][]int{{1, 2, 3, 4}, {5, 6}, {9}}, got)
}
