package predicate

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/judge"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func levenshtein(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func TestWithinEditsAgreesWithTheTextbook(t *testing.T) {
	text := rapid.SliceOfN(rapid.SampledFrom([]rune("ab日")), 0, 12)
	rapid.Check(t, func(t *rapid.T) {
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		for allowed := range 14 {
			require.Equal(t, levenshtein(a, b) <= allowed, withinEdits(a, b, allowed), "allowed %d", allowed)
		}
	})
}

func TestLongTextsConvergeOnlyIfTheyAreAlike(t *testing.T) {
	var counting strings.Builder
	for i := range 20_000 {
		counting.WriteRune(rune(0x4e00 + i))
	}
	text := []rune(counting.String())
	near := &pb.Converged{Similarity: new(0.7)}
	assert.True(t, converged(near, string(text), string(text[5000:])))
	assert.False(t, converged(near, string(text), string(text[:10_000])+strings.Repeat("x", 10_000)))
}

func TestJudgesAreAskedInOrderAndOnlyIfNeeded(t *testing.T) {
	var p pb.Predicate
	_, err := specfile.Decode([]byte(`all: {of: [{contains: x}, {judge: {model: {name: a}, question: q}},
		{negate: {judge: {model: {name: b}, question: q}}}]}`), "p", &p)
	require.NoError(t, err)
	compiled, err := Compile(&p, "stop", nil)
	require.NoError(t, err)
	test := func(output string, replies ...string) string {
		facts := StepData{Values: &expr.Values{}, Output: Subject{Exists: true, Text: output}}
		for _, reply := range replies {
			facts.Judgements = append(facts.Judgements, judge.ReadVerdict(reply))
		}
		outcome, err := compiled.Test(facts)
		require.NoError(t, err)
		if outcome.Question != nil {
			return "ask " + outcome.Question.Model.GetName()
		}
		return map[bool]string{true: "stop", false: "go on"}[outcome.Holds]
	}
	assert.Equal(t, "go on", test("y"))
	assert.Equal(t, "ask a", test("x"))
	assert.Equal(t, "go on", test("x", "no"))
	assert.Equal(t, "ask b", test("x", "yes"))
	assert.Equal(t, "stop", test("x", "yes", "no"))
	assert.Equal(t, "go on", test("x", "yes", "hmm"))
}
