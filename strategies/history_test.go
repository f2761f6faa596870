package strategies

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestBadSpecsNameTheField(t *testing.T) {
	for spec, want := range map[string]string{
		`"context": {"distance": {}}`:                                                           "context.token_budget: is required",
		`"context": {"token_budget": -1}`:                                                       "context.token_budget: must not be negative",
		`"context": {"tokenizer": "gpt2"}`:                                                      "context.tokenizer: unknown tokenizer",
		`"context": {"summary": {}, "token_budget": 99}`:                                        "context.summary.model: is required",
		`"context": {"distance": {"target_fraction": 1.5}, "token_budget": 99}`:                 "context.distance.target_fraction: must be above 0",
		`"context": {"distance": {"target_fraction": "NaN"}, "token_budget": 99}`:               "context.distance.target_fraction: must be above 0",
		`"context": {"distance": {"pinned_steps": [1, 0]}, "token_budget": 99}`:                 "context.distance.pinned_steps[1]: steps count from 1",
		`"context": {"distance": {"compressor": {"summarize": {}}}, "token_budget": 99}`:        "context.distance.compressor.summarize.name: is required",
		`"eval": {"model": {"prompt": "{{output}}"}}`:                                           "eval.model.prompt: {{output}} is unknown",
		`"feedback": {"client": {"system": "{{vars.x}}"}}`:                                      "feedback.client.system: {{vars.x}} names no var",
		`"input": "123456", "context": {"simple": {}, "token_budget": 5, "tokenizer": "chars"}`: "the minimum is 6",
	} {
		_, err := NewHistory(parseSpec(t, "{%s}", spec))
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fault.Invalid, fault.Of(err).Kind)
	}
}

func TestTheSystemMessageIsWithinTheBudget(t *testing.T) {
	d := newDriver(t, parseSpec(t, `{"input": "Go.", "eval": {"client": {"system": %q}},
		"context": {"distance": {}, "token_budget": 1000, "tokenizer": "chars"}}`, strings.Repeat("s", 600)))
	for i := range 10 {
		d.finish(strings.Repeat(string(rune('a'+i)), 200))
		assert.LessOrEqual(t, d.countMessages(d.fit().Prompt.GetMessages()), 1000)
	}
}

func TestAHugeItemShowsInPart(t *testing.T) {
	for name, text := range map[string]string{
		"one line": strings.Repeat("x", 5000),
		"words":    strings.Repeat("some words, ", 500),
		"wide":     strings.Repeat("語", 5000),
		"megabyte": strings.Repeat("x", 1<<20),
	} {
		for _, kind := range []string{"distance", "linear", "window", "mask"} {
			d := newDriver(t, parseSpec(t, `{"input": "Go.", "context": {%q: {}, "token_budget": 200, "tokenizer": "chars"}}`, kind))
			d.finish(text)
			prompt := d.fit().Prompt
			assert.LessOrEqual(t, prompt.GetTokenCount(), int32(200))
			assert.Contains(t, prompt.GetContext(), text[:60], name, kind)
			assert.Contains(t, prompt.GetContext(), "[… step 1 line 1]", name, kind)
			assert.LessOrEqual(t, len(d.needs), 1)
		}
	}
}

func TestAHugeItemLeavesRoomForOlderOnes(t *testing.T) {
	d := newDriver(t, parseSpec(t, `{"context": {"distance": {"keep": "line 4321 "}, "token_budget": 1000}}`))
	d.finish("The gate code is 7431, said Marta.")
	var log strings.Builder
	for n := range 20_000 {
		fmt.Fprintf(&log, "line %d of a long log\n", n)
	}
	d.finish(log.String() + "fatal error: out of disk\n" + log.String()[:5000])
	context := d.fit().Prompt.GetContext()
	assert.Contains(t, context, "The gate code is 7431")
	assert.Contains(t, context, "line 4321 of")
	assert.Contains(t, context, "fatal error: out of disk")
	assert.Equal(t, pb.Tier_TIER_LOW, d.items()[1].GetTier())
	require.Len(t, d.needs, 1, "an oversize item goes through Distill")
}

// chatter is about 400 characters, most of them new.
func chatter(r *rand.Rand) string {
	words := strings.Fields("the a of to and we it is that should try next because value result first then check again model answer step case")
	var text strings.Builder
	for text.Len() < 380 {
		for range 9 {
			text.WriteString(pick(r, words...) + " ")
		}
		fmt.Fprintf(&text, "item_%d.\n", r.IntN(1e5))
	}
	return text.String()
}

func TestALongRunCostsNoMoreThanAShortOne(t *testing.T) {
	const steps = 400
	for _, kind := range []string{`"distance": {"pinned_steps": [2]}`, `"window": {}`, `"mask": {}`, `"linear": {}`, `"summary": {"model": {"name": "m"}}`} {
		r := rand.New(rand.NewPCG(5, 5))
		d := newDriver(t, parseSpec(t, `{"context": {%s, "token_budget": 4000}, "feedback": {"script": {}}}`, kind))
		var texts []weak.Pointer[byte]
		noteBytes := 0
		for range steps {
			noteBytes += len(d.fit().Note)
			text := chatter(r)
			texts = append(texts, weak.Make(unsafe.StringData(text)))
			d.finish(text, "ok")
		}
		assert.Less(t, noteBytes/steps, 100, kind)
		d.restore(steps)
		assert.Less(t, d.stepsRead, 200, kind)

		d.steps, d.needs = nil, nil
		runtime.GC()
		held := 0
		for _, text := range texts {
			if text.Value() != nil {
				held++
			}
		}
		assert.Less(t, held, 120, "%s lets go of folded text", kind)
		runtime.KeepAlive(d.history)
	}
}

func TestAllTiersAppearAndShrinkInOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	d := newDriver(t, parseSpec(t, `{"context": {"distance": {}, "token_budget": 4000}}`))
	shown, whole := map[pb.Tier]float64{}, map[pb.Tier]float64{}
	for range 60 {
		d.finish(chatter(r) + chatter(r) + chatter(r))
		if fitted := d.fit(); fitted.Compacted {
			assert.InDelta(t, 0.73*4000, fitted.Prompt.GetTokenCount(), 200)
			for _, item := range d.items() {
				shown[item.GetTier()] += float64(len(item.GetData()))
				whole[item.GetTier()] += float64(len(item.GetRawData()))
			}
		}
	}
	for tier := pb.Tier_TIER_LOW; tier <= pb.Tier_TIER_FOLDED; tier++ {
		assert.Less(t, shown[tier]/whole[tier], shown[tier-1]/whole[tier-1], tier)
	}
}

func TestStepsWithNoNotesAreLaidOutByTheNextFit(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	d := newDriver(t, parseSpec(t, `{"context": {"distance": {}, "token_budget": 500}}`))
	for range 300 {
		d.finish(chatter(r), "ok")
	}
	d.history = d.restore(d.step())
	fitted := d.fit()
	assert.True(t, fitted.Compacted)
	assert.LessOrEqual(t, fitted.Prompt.GetTokenCount(), int32(500))
}

func TestAModelThatIsDownIsAskedOnceAStep(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 8))
	d := newDriver(t, parseSpec(t, `{"context": {"distance": {"compressor": {"summarize": {"name": "m"}}}, "token_budget": 1000}}`))
	d.supply = func(*Need) Result { return Result{Err: errors.New("status 500")} }
	for range 20 {
		d.finish(chatter(r))
	}
	fitted := d.fit()
	assert.Len(t, d.needs, 1)
	assert.Len(t, fitted.Warnings, 1)
	assert.Greater(t, fitted.Prompt.GetTokenCount(), int32(500), "extract fills the room")
}

func TestALowerBudgetAppliesWhereTheSpecHasNone(t *testing.T) {
	d := newDriver(t, parseSpec(t, `{"context": {"tokenizer": "chars"}}`))
	d.finish(strings.Repeat("a line\n", 100))
	assert.EqualValues(t, 700, d.fit().Prompt.GetTokenCount())
	fitted, err := d.tryFit(Ask{Budget: 300})
	require.NoError(t, err)
	assert.LessOrEqual(t, fitted.Prompt.GetTokenCount(), int32(300))
	assert.Equal(t, []string{"step 1's output was distilled to fit the token budget"}, fitted.Warnings)
	_, err = d.tryFit(Ask{Budget: 3})
	assert.ErrorContains(t, err, "the minimum is")
}

func TestADamagedNoteIsAnErrorAndNoPrompt(t *testing.T) {
	d := newDriver(t, parseSpec(t, `{"context": {"distance": {}, "token_budget": 100}}`))
	d.finish("a")
	for _, note := range [][]byte{{0x21}, {0x11, 1, 9}, {0x11, 1, 1, 0x23, 2, 1, 0, 99}} {
		d.steps[1].Notes = [][]byte{note}
		_, err := Restore(d.spec, 2, d.archive)
		assert.Equal(t, fault.DataLoss, fault.Of(err).Kind, note)
	}
}

func FuzzRestore(f *testing.F) {
	f.Add([]byte{0x11, 1, 2, 0x21, 1, 0x03, 2, 1, 0, 3})
	f.Add([]byte{0x13, 1, 2, 9, 1, 0, 2, 0, 0})
	f.Fuzz(func(t *testing.T, note []byte) {
		d := newDriver(t, parseSpec(t, `{"context": {"distance": {}, "token_budget": 100}}`))
		d.finish("one\ntwo", "日本語")
		d.finish("three\nfour")
		d.steps[2].Notes = [][]byte{note}
		if history, err := Restore(d.spec, 3, d.archive); err == nil {
			_, _ = history.Fit(Ask{Step: 3})
		}
	})
}

func BenchmarkStep(b *testing.B) {
	for _, kind := range []string{"distance", "window", "linear"} {
		b.Run(kind, func(b *testing.B) {
			r := rand.New(rand.NewPCG(9, 9))
			texts := make([]string, 1000)
			for i := range texts {
				texts[i] = chatter(r)
			}
			history := newDriver(b, parseSpec(b, `{"input": "Go on.", "context": {%q: {}, "token_budget": 4000}}`, kind)).history
			step, noteBytes, compactions := int32(0), 0, 0
			for b.Loop() {
				step++
				fitted, err := history.Fit(Ask{Step: step})
				if noteBytes += len(fitted.Note); err != nil {
					b.Fatal(err)
				} else if fitted.Compacted {
					compactions++
				}
				history.Append(step, output, texts[int(step)%len(texts)])
			}
			b.ReportMetric(float64(noteBytes)/float64(step), "note-B/op")
			b.ReportMetric(float64(compactions)/float64(step), "compactions/op")
		})
	}
}

func BenchmarkHugeItem(b *testing.B) {
	for name, unit := range map[string]string{"line": "x", "log": "a line of a long log\n", "blank": "\n"} {
		text := strings.Repeat(unit, 16<<20/len(unit))
		for _, kind := range []string{"distance", "window"} {
			b.Run(name+"/"+kind, func(b *testing.B) {
				for b.Loop() {
					d := newDriver(b, parseSpec(b, `{"context": {%q: {}, "token_budget": 4000}}`, kind))
					d.finish("Before.")
					d.finish(text)
					d.fit()
				}
			})
		}
	}
}
