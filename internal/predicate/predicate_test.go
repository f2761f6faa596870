package predicate

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lineval/lineval/internal/expr"
	"github.com/lineval/lineval/internal/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestReadVerdict(t *testing.T) {
	for verdict, replies := range map[*bool][]string{
		new(true): {
			"yes", "YES.", "**Yes**", `"Yes"`, "Yes, there are no errors.", "Yes it is", "true", "Yes\nNo errors were found",
			"It has no jargon.\n\nVerdict: yes", `{"verdict": true}`, `{"answer": "yes", "why": "no flaws"}`, "It is right. Yes.", "The answer is yes.",
		},
		new(false): {"no", "No.", "No - it is too long", "No, yes is the wrong word", "False", "It rambles, so no.", "VERDICT: NO", "<verdict>no</verdict>"},
		nil: {
			"", "Lovely weather.", "No idea.", "Nothing to add", "Yesterday it was", "yes/no", "Yes and no.", "Yes or no?", "I don't know",
			"Yes.\n\nVerdict: no", "Not yes", `Begin your reply with "yes" or "no".`, "No errors found",
		},
	} {
		for _, reply := range replies {
			assert.Equal(t, verdict, ReadVerdict(reply).Verdict, "%q", reply)
		}
	}
}

func FuzzReadVerdict(f *testing.F) {
	f.Add("**Yes**, verdict: no")
	f.Fuzz(func(t *testing.T, reply string) {
		judgement := ReadVerdict(reply)
		require.Equal(t, reply, judgement.GetReply())
		if judgement.Verdict != nil {
			require.Regexp(t, map[bool]string{true: "(?i)yes|true", false: "(?i)no|false"}[judgement.GetVerdict()], reply)
		}
	})
}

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
	_, err := spec.Decode([]byte(`all: {of: [{contains: x}, {judge: {model: {name: a}, question: q}},
		{negate: {judge: {model: {name: b}, question: q}}}]}`), "p", &p)
	require.NoError(t, err)
	compiled, err := Compile(&p, "stop", nil)
	require.NoError(t, err)
	test := func(output string, replies ...string) string {
		facts := Facts{Values: &expr.Values{}, Output: Subject{Exists: true, Text: output}}
		for _, reply := range replies {
			facts.Judgements = append(facts.Judgements, ReadVerdict(reply))
		}
		outcome, err := compiled.Test(facts)
		require.NoError(t, err)
		if outcome.Ask != nil {
			return "ask " + outcome.Ask.Model.GetName()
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
