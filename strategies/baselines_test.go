package strategies

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// baseline is the definition of window and mask, done the slow way from the
// whole history, for a prompt that is the context alone.
func baseline(steps []StoredStep, mask bool, budget int) string {
	var items []string
	for _, s := range steps {
		items = append(items, s.Output, s.Feedback)
	}
	length := utf8.RuneCountInString
	over := length(strings.Join(items, "\n")) - budget
	for i := 1; mask && i < len(items)-1 && over > 0; i += 2 {
		marker := fmt.Sprintf("[… step %d]", i/2+1)
		over, items[i] = over-length(items[i])+length(marker), marker
	}
	lines := strings.Split(strings.Join(items, "\n"), "\n")
	for ; over > 0; lines = lines[1:] {
		over -= length(lines[0]) + 1
	}
	return strings.Join(lines, "\n")
}

func TestWindowAndMaskAreAsDefined(t *testing.T) {
	eachSeed(t, 24, func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 4))
		kind, budget := pick(r, "window", "mask"), 60+r.IntN(600)
		d := newDriver(t, parseSpec(t, `{"context": {%q: {}, "token_budget": %d, "tokenizer": "chars"},
			"eval": {"client": {"prompt": "{{context}}"}}, "feedback": {"script": {}}}`, kind, budget))
		d.forgetful = r.IntN(2) == 0
		text := func() string {
			lines := make([]string, pick(r, 1, 1, 2, 5, 40))
			for i := range lines {
				lines[i] = strings.Repeat(pick(r, "é", "x"), 1+r.IntN(30))
			}
			return strings.Join(lines, "\n")
		}
		for range 40 {
			d.finish(text(), text())
			fitted := d.fit()
			require.Equal(t, baseline(d.steps[:len(d.steps)-1], kind == "mask", budget), fitted.Prompt.GetContext(), "step %d", d.step())
			assert.Less(t, len(fitted.Note), 28)
		}
	})
}

func TestAWindowShowsTheEndOfALineThatIsTooLong(t *testing.T) {
	d := newDriver(t, parseSpec(t, `{"context": {"window": {}, "token_budget": 30, "tokenizer": "chars"}}`))
	d.finish(strings.Repeat("x", 100) + " the end\n")
	assert.Equal(t, "[… step 1 line 1]\nxx the end\n", d.fit().Prompt.GetContext())
}

func summaryRun(t *testing.T, supply func(*Need) Result) (d *driver, warnings []string) {
	d = newDriver(t, parseSpec(t, `{"input": "Go.", "context": {"summary": {"model": {"name": "m"}}, "token_budget": 1000, "tokenizer": "chars"}}`))
	d.supply = supply
	for step := 1; step <= 30; step++ {
		d.finish(fmt.Sprintf("Output %d. %s", step, strings.Repeat("words ", 15)))
		warnings = append(warnings, d.fit().Warnings...)
	}
	return d, warnings
}

func TestASummaryTakesInEveryOlderItemOnce(t *testing.T) {
	calls := 0
	d, warnings := summaryRun(t, func(need *Need) Result {
		if calls++; calls > 1 {
			assert.Contains(t, need.Messages[1].GetContent(), fmt.Sprintf("Summary %d.", calls-1))
		}
		return Result{Text: fmt.Sprintf("Summary %d.", calls)}
	})
	assert.Empty(t, warnings)
	context, seen := d.fit().Prompt.GetContext(), ""
	assert.Regexp(t, fmt.Sprintf(`^\[… steps 1-\d+, summarized\]\nSummary %d\.\nOutput`, calls), context)
	for _, need := range d.needs {
		seen += need.Messages[1].GetContent()
	}
	for _, s := range d.steps[:30] {
		assert.Equal(t, 1, strings.Count(seen+context, s.Output), s.Output)
	}
	var stored []byte
	for _, s := range d.steps {
		for _, note := range s.Notes {
			stored = append(stored, note...)
		}
	}
	assert.Equal(t, 1, strings.Count(string(stored), "Summary 2."), "a model's text is stored once")
}

func TestABadSummaryNeverReplacesTheHistory(t *testing.T) {
	for want, result := range map[string]Result{
		"failed: status 500":        {Err: errors.New("status 500"), Text: "oops"},
		"returned nothing":          {Text: " \n"},
		"returned more than it got": {Text: strings.Repeat("oops ", 1000)},
	} {
		d, warnings := summaryRun(t, func(*Need) Result { return result })
		require.NotEmpty(t, warnings)
		assert.Contains(t, warnings[0], "fell back to extract")
		assert.Contains(t, warnings[0], want)
		prompt := d.fit().Prompt
		assert.NotContains(t, prompt.GetContext(), "oops")
		assert.Contains(t, prompt.GetContext(), d.steps[29].Output)
		assert.LessOrEqual(t, prompt.GetTokenCount(), int32(1000))
	}
}

func TestASimpleContextThatOutgrowsItsBudgetIsFull(t *testing.T) {
	d := newDriver(t, parseSpec(t, `{"input": "12345", "context": {"simple": {}, "token_budget": 9, "tokenizer": "chars"}}`))
	d.finish("abc")
	assert.Equal(t, []*pb.ChatMessage{{Role: "user", Content: "12345\nabc"}}, d.fit().Prompt.GetMessages())
	d.finish("")
	_, err := d.tryFit(Ask{})
	assert.ErrorIs(t, err, ErrContextFull)
}
