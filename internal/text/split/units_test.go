package split_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	auto      = pb.TextUnit_TEXT_UNIT_UNSPECIFIED
	lines     = pb.TextUnit_TEXT_UNIT_LINE
	records   = pb.TextUnit_TEXT_UNIT_RECORD
	sentences = pb.TextUnit_TEXT_UNIT_SENTENCE
)

func all(t *testing.T, text *split.Text) []string {
	var got []string
	for n, unit := range text.Range(0, text.Len()+1) {
		require.Equal(t, unit, text.Unit(n))
		got = append(got, unit)
	}
	require.Len(t, got, text.Len())
	return got
}

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		source    string
		ask, kind pb.TextUnit
		want      []string
	}{
		{"", auto, lines, nil},
		{"\n", auto, lines, []string{""}},
		{"a\r\nb\rc\u2028d\n\ne", auto, lines, []string{"a\r", "b\rc\u2028d", "", "e"}},
		{"[1,\n2]", lines, lines, []string{"[1,", "2]"}},
		{"\uFEFF [ ]\n", auto, records, nil},
		{`[1.0 , "a,\"]\\",` + "\r\n" + `{"b": [2, {}]} ,null]`, auto, records, []string{"1.0", `"a,\"]\\"`, `{"b": [2, {}]}`, "null"}},
		{"[\"\xff\"]", auto, records, []string{"\"\xff\""}},
		{"[1,\n2,\n", records, lines, []string{"[1,", "2,"}},
		{"[1,]", auto, lines, []string{"[1,]"}},
		{"[1]\n[2]", auto, lines, []string{"[1]", "[2]"}},
		{"[INFO] built [ok]", auto, lines, []string{"[INFO] built [ok]"}},
		{" \n", sentences, sentences, nil},
		{"Dr. Lee paid 3.50 for\nit, e.g. Tea. \"Why?\" J. Doe asked!  So did I. Yes", sentences, sentences,
			[]string{"Dr. Lee paid 3.50 for\nit, e.g. Tea.", `"Why?"`, "J. Doe asked!", "So did I.", "Yes"}},
		{"# Title\nNo stop\r\n\r\n1. First\n2. Second\n- third", sentences, sentences, []string{"# Title", "No stop", "1. First", "2. Second", "- third"}},
		{"the build broke. nobody knew why. see main.go, etc. for more", sentences, sentences,
			[]string{"the build broke.", "nobody knew why.", "see main.go, etc. for more"}},
		{"He said \"stop!\" and left... then came back.", sentences, sentences, []string{"He said \"stop!\" and left... then came back."}},
		{"晴れです。「雨？」はい", sentences, sentences, []string{"晴れです。", "「雨？」", "はい"}},
	} {
		text := split.Split(c.source, c.ask)
		assert.Equal(t, c.kind, text.Kind(), "%q", c.source)
		assert.Equal(t, c.want, all(t, text), "%q", c.source)
	}
}

func TestLinesOfAnyLengthKeepTheirNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	want := make([]string, 3000)
	for i := range want {
		want[i] = strings.Repeat("x", random.IntN(1<<random.IntN(12)))
	}
	assert.Equal(t, want, all(t, split.Split(strings.Join(want, "\n")+"\n", lines)))
}

func TestPlain(t *testing.T) {
	for raw, want := range map[string]string{
		"\x1b[31;1mred\x1b[0m\x1b(B\r\nnext\r\r\n":      "red\nnext\n",
		"10%\r50%\r100%\r":                              "100%",
		"mark\r\x1b[0K$ make":                           "$ make",
		"kept\nmark\r\x1b[0K":                           "kept\n",
		"text\x1b[K more":                               "text more",
		"old\x1b[2K\x1b[1Gnew":                          "new",
		"é\b\bab\bc":                                    "ac",
		"\x1b]8;;http://a\x1b\\link\x1b]8;;\a":          "link",
		"cut \x1b[3\nshort \x1b":                        "cut \nshort ",
		"\x1b]0;a title that never ends\nthe next line": "0;a title that never ends\nthe next line",
	} {
		assert.Equal(t, want, split.Plain(raw), "%q", raw)
	}
}

func FuzzRecords(f *testing.F) {
	for _, seed := range []string{`[]`, `[1,"a,]",{"b":[2]}]`, ` [ "\\" , "\"" ] `, `[1,`, `[[[]],[]]`, "[\"\xff\"]", `{"a":1}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		var want []json.RawMessage
		isArray := json.Unmarshal([]byte(strings.TrimPrefix(source, "\uFEFF")), &want) == nil && want != nil
		text := split.Split(source, auto)
		require.Equal(t, isArray, text.Kind() == records)
		got := all(t, text)
		if !isArray {
			require.Equal(t, strings.TrimSuffix(source, "\n"), strings.Join(got, "\n"))
			return
		}
		require.Len(t, got, len(want))
		for i := range want {
			require.Equal(t, string(want[i]), got[i])
		}
	})
}

func FuzzSentencesLoseOnlySpace(f *testing.F) {
	for _, seed := range []string{"A b. C d!\n\n- e", "。。", "1. \xff. X", "#\n#"} {
		f.Add(seed)
	}
	noSpace := strings.NewReplacer(" ", "", "\n", "", "\r", "", "\t", "")
	f.Fuzz(func(t *testing.T, source string) {
		got := all(t, split.Split(source, sentences))
		require.NotContains(t, got, "")
		require.Equal(t, noSpace.Replace(source), noSpace.Replace(strings.Join(got, "")))
	})
}

func FuzzPlainKeepsEveryLine(f *testing.F) {
	f.Add("a\x1b[1mb\r\x1b[Kc\n\x1b]0;t\n\b\x1b")
	f.Fuzz(func(t *testing.T, source string) {
		rows := strings.Split(source, "\n")
		for i := range rows {
			rows[i] = split.Plain(rows[i])
		}
		require.Equal(t, strings.Join(rows, "\n"), split.Plain(source))
		require.NotContains(t, split.Plain(source), "\x1b")
	})
}
