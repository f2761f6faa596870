package dataset_test

import (
	"bytes"
	"compress/gzip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/eval/dataset"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func readOne(t *testing.T, spec *pb.Dataset, needs dataset.Requirements, content string) *pb.Sample {
	t.Helper()
	samples, err := dataset.Read([]byte(content), spec, needs)
	require.NoError(t, err)
	require.Len(t, samples, 1)
	return samples[0]
}

func TestAGzippedFileIsReadUnlessItIsCutShort(t *testing.T) {
	for name, content := range map[string]string{"a.jsonl.gz": `{"input": "q", "target": "a"}`, "a.CSV.GZ": "input;target\nq;a\n"} {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := writer.Write([]byte(content))
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		require.Equal(t, "a", readOne(t, &pb.Dataset{Path: name}, scored, packed.String()).GetTarget())
		_, err = read(name, packed.String()[:packed.Len()-6])
		require.ErrorContains(t, err, "damaged or cut short")
	}
}

func TestNaNCountsAsMissing(t *testing.T) {
	sample := readOne(t, &pb.Dataset{}, scored, `{"input": "is \"NaN\" NaN?", "target": "a", "x": NaN, "y": [-Infinity, 1]}`)
	require.Equal(t, `is "NaN" NaN?`, sample.GetInput())
	require.Equal(t, map[string]string{"y": "[null,1]"}, sample.GetVars())
	_, err := read("a.jsonl", `{"input": "q", "target": NaN}`)
	require.ErrorContains(t, err, `no value for the field "target"`)
}

func TestPathsLeadIntoNestedFieldsAndKeepTheTargetFromTheEval(t *testing.T) {
	const line = `{"q": {"text": ["Where?", "Why?"]}, "meta": {"n": 7}, "a": {"kind": "city", "all": [{"text": "Mumbai"}, {"text": "Bombay"}]}}`
	sample := readOne(t, &pb.Dataset{InputField: "q.text[-1]", TargetField: "a.all[*].text", IdField: "meta.n"}, scored, line)
	require.Equal(t, []string{"7", "Why?"}, []string{sample.GetId(), sample.GetInput()})
	require.Equal(t, []string{"Mumbai", "Bombay"}, sample.GetTargets())
	require.JSONEq(t, `{"kind": "city"}`, sample.GetVars()["a"])
	kind, _ := dataset.Lookup(sample.GetVars(), "a.kind")
	require.Equal(t, "city", kind)

	for want, spec := range map[string]*pb.Dataset{
		`no value for the field "q.text[2]"`: {InputField: "q.text[2]", TargetField: "meta.n"},
		"both the input and the target":      {InputField: "a", TargetField: "a.kind"},
	} {
		_, err := dataset.Read([]byte(line), spec, scored)
		require.ErrorContains(t, err, want)
	}
}

func TestOnlyAListOfTextsIsSeveralRightAnswers(t *testing.T) {
	for target, want := range map[string][]string{
		`["Mumbai", "", "Bombay"]`: {"Mumbai", "Bombay"},
		`[1, 2, 3]`:                nil,
		`"[\"a\", \"b\"]"`:         nil,
	} {
		require.Equal(t, want, readOne(t, &pb.Dataset{}, scored, `{"input": "q", "target": `+target+`}`).GetTargets(), target)
	}
	require.Equal(t, []string{"1", "2.50"}, readOne(t, &pb.Dataset{}, dataset.Requirements{Numbers: true}, `{"input": "q", "target": [1, 2.50]}`).GetTargets())
}

func TestANestedValueIsTheSameWhetherOrNotItsWriterEscapedIt(t *testing.T) {
	sample := readOne(t, &pb.Dataset{}, dataset.Requirements{}, `{"input": "q", "x": ["caf\u00E9 \ud83e\udda9", "\\u00e9 \u0022\u000a"]}`)
	require.Equal(t, map[string]string{"x": `["café 🦩","\\u00e9 \u0022\u000a"]`}, sample.GetVars())
}
