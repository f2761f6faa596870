package dataset_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	"github.com/lineval/lineval/internal/eval/dataset"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var scored = dataset.Requirements{CheckTarget: func(string) error { return nil }, Vars: []string{"topic"}}

func read(name, content string) ([]*pb.Sample, error) {
	return dataset.Read([]byte(content), &pb.Dataset{Path: name}, scored)
}

func TestEveryWayOfSavingGivesTheSameSamples(t *testing.T) {
	want := []*pb.Sample{
		{Id: "1", Input: `a, "b"`, Target: "0", Vars: map[string]string{"topic": `{"k":1}`}},
		{Id: "2", Input: "café\nau lait", Target: "12345678901234567890", Vars: map[string]string{"topic": "x"}},
	}
	const (
		header = "input,target,topic\n"
		first  = `"a, ""b""",0,{"k":1}` + "\n"
		second = "\"café\nau lait\",12345678901234567890,x\n"
		clean  = header + first + second
		one    = `{"input": "a, \"b\"", "target": 0, "topic": {"k": 1}}`
		two    = `{"input": "caf\u00e9\nau lait", "target": 12345678901234567890, "topic": "x", "note": null}`
	)
	delimited := func(d string) string {
		return strings.ReplaceAll(strings.ReplaceAll(clean, ",", d), "a"+d+" ", "a, ")
	}
	lineEnds := func(end string) string {
		return strings.ReplaceAll(strings.ReplaceAll(clean, "\n", end), "café"+end, "café\n")
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(delimited("\t"))
	require.NoError(t, err)
	for name, content := range map[string]string{
		"clean.csv":          clean,
		"excel.CSV":          "\uFEFF" + lineEnds("\r\n"),
		"mac.csv":            lineEnds("\r"),
		"unicode.txt":        utf16,
		"semicolons.csv":     delimited(";"),
		"sep.csv":            "sep=;\n" + delimited(";"),
		"tabs.tsv":           delimited("\t"),
		"padded.csv":         delimited(", "),
		"title.csv":          "\"Quiz\" of May; final\nInput,,\n\n" + clean,
		"blank.csv":          header + "\n" + first + ",,\n  \n" + second + "\n,,\n",
		"case.csv":           "Input ,TARGET,Topic\n" + first + second,
		"empty column.csv":   strings.ReplaceAll(lineEnds(",\n"), "café,", "café"),
		"index.csv":          "," + header + "0," + first + "1," + second,
		"joined.csv":         "\uFEFF" + header + first + "\uFEFF" + header + second,
		"no last end.csv":    strings.TrimSpace(clean),
		"fence.csv":          "```csv\n" + clean + "```\n",
		"clean.jsonl":        one + "\n" + two + "\n",
		"windows.jsonl":      "\uFEFF" + one + "\r\n\r\n\uFEFF" + two,
		"array.jsonl":        "[" + one + ",\n" + two + "]",
		"lines.json":         one + "\n" + two,
		"wrapped.json":       `{"version": 2, "tags": ["a"], "rows": [` + one + "," + two + "]}",
		"no extension":       one + two,
		"case.jsonl":         strings.NewReplacer("input", "Input", "topic", "TOPIC").Replace(one + two),
		"nested vars.ndjson": one + strings.Replace(two, `"topic": "x"`, `"vars": {"topic": "x"}`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := read(name, content)
			require.NoError(t, err)
			require.Empty(t, cmp.Diff(want, got, protocmp.Transform()))
		})
	}
}

func TestFaultsNameTheLineAndTheCause(t *testing.T) {
	const good = `{"input": "a", "target": "b"}` + "\n"
	for _, c := range [][3]string{
		{"a.csv", "input,answer\nq,1\n", `a.csv: line 2: no value for the field "target", only for "input", "answer"`},
		{"a.csv", "Quiz\nquestion;target\nq;1\n", `line 2: no column is named "input", only "question", "target"`},
		{"a.csv", "input,target\n\"a\nb\",1\n\"open,2\nc,3\n", "line 4: column 1: the quote that opens this cell is never closed"},
		{"a.csv", "input,target\n\"say \"hi\"\",1\n", "line 2: column 1: text follows"},
		{"a.csv", "input,target\na,1,000\n", "line 2: the row has more cells"},
		{"a.csv", "input,target,\na,1,000\n", "line 2: the row has more cells"},
		{"a.csv", "input,target\r\na,1\r\nb\r\n", "line 3: the row has 1 of the 2 cells"},
		{"a.csv", "input,target,target\na,1,2\n", `line 1: two columns are named "target"`},
		{"a.csv", "input,target\na, \n", `line 2: the field "target" is missing or empty`},
		{"a.csv", "input,target\n,1\n", `line 2: the cell for "input" is empty`},
		{"a.csv", "input,target\na,1\nTotal,1\n", "line 3: this looks like a row of totals"},
		{"a.csv", "input,target\n(text),(kg)\na,1\n", "line 2: this looks like a row of units"},
		{"a.csv", "id,input,target\nx,a,1\nx,b,2\n", `line 3: the id "x" is also on line 2`},
		{"a.csv", "input,target\ncaf\xE9,1\n", "line 2: byte 0xE9 is not UTF-8"},
		{"a.csv", "input,target\n", "the file has no samples"},
		{"a.csv", " \n", "the file is empty"},
		{"a.csv", "PK\x03\x04...", "a workbook"},
		{"a.jsonl", good + `{"input": "a", "target": "b"` + "\n" + good, "line 3: not valid JSON (in the value that starts on line 2)"},
		{"a.jsonl", good + `{"input": "a`, "line 2: the JSON that starts here is never closed"},
		{"a.jsonl", good + `{"input": "a",}`, "line 2: not valid JSON: JSON takes no comma"},
		{"a.jsonl", "// hi\n" + good, "line 1: not valid JSON: JSON has no comments"},
		{"a.jsonl", good + `{"input": null, "target": 1}`, `line 2: no value for the field "input"`},
		{"a.jsonl", good + `{"input": "a", "input": "b"}`, `line 2: the field "input" is given twice`},
		{"a.json", "[\n" + good + ",\n\n7]", "line 5: a sample is a JSON object"},
		{"a.json", "[]", "the file has no samples"},
	} {
		_, err := read(c[0], c[1])
		require.ErrorContains(t, err, c[2], c[1])
	}
}

func TestANumberThatDependsOnTheLocaleIsNotGuessedAt(t *testing.T) {
	needs := dataset.Requirements{Numbers: true}
	for content, refused := range map[string]bool{
		"input;target\na;7\nb;1.234\n":         true,
		"input;target\na;7\nb;1,234\n":         true,
		"input\ttarget\na\t7\nb\t-1.234 €\n":   true,
		"input;target\na;1.234\nb;2.5\n":       false,
		"input;target\na;1,234\nb;1,450,000\n": false,
		"input;target\na;0.125\n":              false,
		"input\ttarget\na\t1,234\n":            false,
		"input,target\na,1.234\nb,\"1,234\"\n": false,
	} {
		_, err := dataset.Read([]byte(content), &pb.Dataset{Path: "a.csv"}, needs)
		if refused {
			require.ErrorContains(t, err, "line 3: in the target", content)
		} else {
			require.NoError(t, err, content)
		}
	}
}

func TestNamedFieldsAndTheTargetPattern(t *testing.T) {
	spec := &pb.Dataset{Path: "a.jsonl", InputField: "question", TargetField: "answer", IdField: "n", TargetPattern: `#### (.*)`}
	const line = `{"n": 7, "question": "q", "answer": "2*9=18\n#### 18", "Answer": "18", "level": true}` + "\n"
	got, err := dataset.Read([]byte(line), spec, scored)
	require.NoError(t, err)
	want := []*pb.Sample{{Id: "7", Input: "q", Target: "18", Vars: map[string]string{"n": "7", "level": "true"}}}
	require.Empty(t, cmp.Diff(want, got, protocmp.Transform()), "no spelling of the target is a var")

	_, err = dataset.Read([]byte(line+`{"n": 8, "question": "q", "answer": "18"}`), spec, scored)
	require.ErrorContains(t, err, `line 2: dataset.target_pattern doesn't match the target "18"`)
	_, err = dataset.Read([]byte(line), spec, dataset.Requirements{CheckTarget: func(string) error { return errors.New("no good") }})
	require.ErrorContains(t, err, "line 1: no good")
	_, err = dataset.Read([]byte(line), &pb.Dataset{InputField: "answer", TargetField: "answer"}, scored)
	require.ErrorContains(t, err, "both the input and the target")
}

func TestATargetIsOptionalIfNothingNeedsIt(t *testing.T) {
	got, err := dataset.Read([]byte("input\n  indented\ninput\n"), &pb.Dataset{Path: "a.csv"}, dataset.Requirements{})
	require.NoError(t, err)
	require.Len(t, got, 2)
	require.Equal(t, "  indented", got[0].GetInput())
}

func TestWhatACSVWriterWroteIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringOf(rapid.RuneFrom([]rune("ab é,;\t|\"\r\n")))
		var file bytes.Buffer
		writer := csv.NewWriter(&file)
		writer.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "delimiter")
		records := [][]string{{"input", "target", "topic"}}
		for range rapid.IntRange(1, 4).Draw(t, "rows") {
			records = append(records, []string{cell.Draw(t, "input") + "x", "t" + cell.Draw(t, "target"), cell.Draw(t, "topic")})
		}
		require.NoError(t, writer.WriteAll(records))
		samples, err := read("a.csv", file.String())
		require.NoError(t, err)
		got := records[:1:1]
		for _, s := range samples {
			got = append(got, []string{s.GetInput(), s.GetTarget(), s.GetVars()["topic"]})
		}
		require.Equal(t, records, got)
	})
}

func FuzzRead(f *testing.F) {
	f.Add("T\ninput;target\n\"a\"\"\r\n\";1\n")
	f.Add(`{"rows": [{"input": [1], "target": 2, "vars": {"a": null}}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		samples, err := read("file", content)
		require.NotEqual(t, err == nil, len(samples) == 0)
		for _, s := range samples {
			require.True(t, utf8.ValidString(s.GetInput()) && utf8.ValidString(s.GetTarget()))
		}
	})
}
