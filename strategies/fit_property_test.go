package strategies

import (
	"errors"
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func randomSpec(t testing.TB, r *rand.Rand) *pb.RunSpec {
	spec := parseSpec(t, `{"context": {%s}, "eval": {"client": {"system": %q, "prompt": %q}} %s}`,
		pick(r, `"linear": {}`, `"simple": {}`, `"window": {}`, `"mask": {}`, `"summary": {"model": {"name": "m"}}`, `"distance": {}`,
			`"distance": {"keep": "NOTE", "pinned_steps": [2, 5], "allow_peek": true, "target_fraction": 1}`,
			`"distance": {"keep": "NOTE", "compressor": {"summarize": {"name": "m"}}}`,
			`"distance": {"target_fraction": 0.2, "compressor": {"distill": {"name": "m"}}}`),
		pick(r, "", "", "Be brief.", "Step {{step}} after {{previous}}"),
		pick(r, "", "", "", "{{context}}", "{{input}}{{transcript}}s", "{{context}}{{previous}}'s {{context}}", "Improve: {{previous}}"),
		pick(r, "", `, "feedback": {"script": {}}`, `, "feedback": {"model": {}}`,
			`, "feedback": {"model": {"prompt": "{{transcript}}{{output}} is {{answer}}"}}`))
	spec.Input = new(randomLine(r, r.IntN(12)))
	setRoom(t, r, spec)
	return spec
}

// asked is one prompt of a run.
type asked struct {
	Ask
	Fitted
	transcript string
}

// randomRun plays the same run for the same seed, with providers that now and
// then refuse a prompt as too long.
func randomRun(t *testing.T, seed uint64, forgetful bool) (*driver, []asked) {
	r := rand.New(rand.NewPCG(seed, 1))
	d := newDriver(t, randomSpec(t, r))
	d.forgetful, d.supply = forgetful, moody
	least := int(minimumOf(t, proto.CloneOf(d.spec)))
	budgets := map[pb.Role]int{}
	var prompts []asked
	fit := func(ask Ask) bool {
		for range 2 {
			ask.Step, ask.Budget = d.step(), budgets[ask.Role]
			fitted, err := d.tryFit(ask)
			if errors.Is(err, ErrContextFull) && d.spec.GetContext().GetSimple() != nil {
				return false
			}
			require.NoError(t, err, "step %d of %v", ask.Step, d.spec)
			prompts = append(prompts, asked{ask, fitted, d.history.Transcript()})
			if r.IntN(25) > 0 {
				break
			}
			budgets[ask.Role] = max(int(fitted.Prompt.GetTokenCount())*9/10, least)
		}
		return true
	}
	for range 22 {
		texts := []string{randomText(r)}
		if !fit(Ask{Role: output}) {
			break
		}
		if d.spec.GetFeedback().GetModel() != nil && !fit(Ask{Role: feedback, Output: texts[0], Answer: pick(r, texts[0], randomText(r))}) {
			break
		}
		if d.spec.GetFeedback() != nil {
			texts = append(texts, randomText(r))
		}
		d.finish(texts...)
	}
	return d, prompts
}

func TestEveryPromptIsCountedExactlyAndFits(t *testing.T) {
	eachSeed(t, 70, func(t *testing.T, seed uint64) {
		d, prompts := randomRun(t, seed, false)
		for _, p := range prompts {
			messages, count := p.Prompt.GetMessages(), int(p.Prompt.GetTokenCount())
			require.Equal(t, d.countMessages(messages), count, "step %d of %v", p.Step, d.spec)
			require.LessOrEqual(t, count, int(d.spec.GetContext().GetTokenBudget()))
			if p.Budget > 0 {
				require.LessOrEqual(t, count, p.Budget)
			}
			if messages[0].GetRole() == "system" {
				require.NotEmpty(t, messages[0].GetContent())
				messages = messages[1:]
			}
			require.Equal(t, 1, len(messages)%2, "the last message is the user's")
			for i, m := range messages {
				require.Equal(t, []string{"user", "assistant"}[i%2], m.GetRole())
				require.NotEmpty(t, m.GetContent())
				require.True(t, utf8.ValidString(m.GetContent()))
				require.NotContains(t, m.GetContent(), "status 500")
			}
		}
	})
}

func requireSamePrompt(t *testing.T, want, got *pb.Prompt) {
	if !proto.Equal(want, got) {
		require.Equal(t, want.String(), got.String())
	}
}

// This is also the rule that the same history gives the same prompt.
func TestARestoredHistoryGoesOnAsTheLiveOne(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, seed uint64) {
		live, want := randomRun(t, seed+500_000, false)
		restored, got := randomRun(t, seed+500_000, true)
		for i := range want {
			requireSamePrompt(t, want[i].Prompt, got[i].Prompt)
			require.Equal(t, want[i].Warnings, got[i].Warnings)
			require.Equal(t, want[i].Compacted, got[i].Compacted)
			require.Equal(t, want[i].transcript, got[i].transcript)
		}
		require.Equal(t, live.steps, restored.steps)
	})
}

func TestNotesRenderEveryEarlierPromptWithoutChoosing(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, seed uint64) {
		d, prompts := randomRun(t, seed+1_000_000, false)
		for i, p := range prompts {
			if i+1 < len(prompts) && prompts[i+1].Step == p.Step && prompts[i+1].Role == p.Role {
				continue // It was refused as too long, and replaced.
			}
			p.Budget = 0
			again, err := d.restore(p.Step).Fit(p.Ask)
			require.NoError(t, err)
			require.Equal(t, Fitted{Prompt: again.Prompt, Compacted: p.Compacted}, again)
			requireSamePrompt(t, p.Prompt, again.Prompt)
		}
	})
}

func TestTheStatedMinimumIsTheLeastAccepted(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, seed uint64) {
		spec := randomSpec(t, rand.New(rand.NewPCG(seed, 2)))
		least := minimumOf(t, spec)
		spec.Context.TokenBudget = least
		_, err := NewHistory(spec)
		require.NoError(t, err)
		if spec.Context.TokenBudget--; least > 1 {
			_, err = NewHistory(spec)
			require.ErrorContains(t, err, "context.token_budget: ")
		}
	})
}
