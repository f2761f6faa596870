package conversation_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/sjson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/testkit/wirecheck"
)

func randomText(r *rand.Rand) string {
	lines := make([]string, 1+r.IntN(8)+r.IntN(12)/11*200)
	shape := r.IntN(4)
	for i := range lines {
		lines[i] = fmt.Sprintf([]string{
			"value_%d is now %d", `{"id": "rec_%d", "price": %d}`, "    total_%d = add(x, %d)", "部屋%dの鍵は%dです。[#3 user]",
		}[shape], r.IntN(300), r.IntN(1e4))
	}
	return strings.Join(lines, "\n")
}

// randomStep is a turn of a chat, or parallel calls with their results. Half the replies have reasoning.
func randomStep(t *testing.T, r *rand.Rand, format chat.Format, n int) []chat.Message {
	reply, answers := chat.NewText(chat.Assistant, fmt.Sprint("Step ", n)), []chat.Message(nil)
	for i := range r.IntN(4) {
		call, result := exchange(fmt.Sprint("c", n, "_", i), "edit", object{"path": fmt.Sprint("f", r.IntN(5), ".py")}, randomText(r))
		if r.IntN(4) == 0 {
			call, _ = exchange(call.ID, "write", object{"path": "g.py", "text": randomText(r)}, "")
		}
		reply.Parts, answers = append(reply.Parts, call), append(answers, result)
	}
	if len(answers) == 0 || r.IntN(6) == 0 {
		answers = append(answers, chat.NewText(chat.User, randomText(r)))
		if r.IntN(4) == 0 {
			answers[len(answers)-1].Parts = append(answers[len(answers)-1].Parts, chat.NewFile("image/png", picture(t, 64, 64)))
		}
	}
	step := format.Convert(append([]chat.Message{reply}, answers...))
	if r.IntN(2) == 0 {
		return withReasoning(t, format, step, n)
	}
	return step
}

func withReasoning(t *testing.T, format chat.Format, step []chat.Message, n int) []chat.Message {
	var raws []string
	for _, m := range step {
		raws = append(raws, m.Raw)
	}
	switch format {
	case chat.OpenAI:
		raws[0], _ = sjson.Set(raws[0], "reasoning_content", "Let me think.")
	case chat.Anthropic:
		raws[0] = strings.Replace(raws[0], `"content":[`, fmt.Sprintf(`"content":[{"type":"thinking","thinking":"Hm.","signature":"sig%d"},`, n), 1)
	case chat.Responses:
		raws[0], _ = sjson.Set(raws[0], "id", fmt.Sprint("msg_", n))
		raws = slices.Insert(raws, 0, fmt.Sprintf(`{"type":"reasoning","id":"rs_%d","summary":[],"encrypted_content":"sig%d"}`, n, n))
	}
	read, err := format.ReadEach(raws)
	require.NoError(t, err)
	return read
}

var everyStrategy = []string{
	`"distance": {}`, `"distance": {"recall": true, "allow_peek": true}`, `"distance": {"recall": true, "pinned_steps": [2], "keep": "value_1"}`,
	`"distance": {"compressor": {"summarize": {"name": "m"}}}`, `"distance": {"compressor": {"distill": {"name": "m"}}}`,
	`"summary": {"model": {"name": "m"}}`, `"window": {}`, `"mask": {}`,
}

// eachHistory runs a test for each format and strategy. next returns the history's next messages.
func eachHistory(t *testing.T, test func(t *testing.T, start func() *conversation.Conversation, next func() []chat.Message, budget int)) {
	for f, format := range chat.Formats {
		for s, strategy := range everyStrategy {
			t.Run(fmt.Sprint(format, "/", s), func(t *testing.T) {
				t.Parallel()
				r, n := rand.New(rand.NewPCG(uint64(f), uint64(s))), 0
				budget := 400 + r.IntN(2000)
				test(t, func() *conversation.Conversation { return start(t, format, strategy, budget) }, func() []chat.Message {
					if n++; n == 1 {
						return []chat.Message{chat.NewText(chat.User, "Fix it.")}
					}
					return randomStep(t, r, format, n)
				}, budget)
			})
		}
	}
}

func TestEveryPromptIsValidAndWithinItsBudget(t *testing.T) {
	eachHistory(t, func(t *testing.T, start func() *conversation.Conversation, next func() []chat.Message, budget int) {
		c, last, compactions := start(), conversation.Prompt{}, 0
		fixed, links := c.HeadTokens(), wirecheck.ReasoningLinks{}
		for range 40 {
			added := next()
			c.Append(added...)
			fitted := fit(t, c)
			list := c.Format().Write(fitted.Messages)
			require.NoError(t, wirecheck.Check(string(c.Format()), list))
			if c.Format() == chat.Responses {
				require.NoError(t, links.Learn(c.Format().Write(added)))
				require.NoError(t, links.Check(list))
			}
			require.Equal(t, fixed+recount(t, c.Format(), list), fitted.Tokens)
			require.LessOrEqual(t, fitted.Tokens, budget)
			if fitted.Compacted {
				compactions++
			} else {
				require.Equal(t, raws(last.Messages), raws(fitted.Messages[:len(last.Messages)]), "the prefix changed")
			}
			for i, m := range fitted.Messages {
				if m.Role == chat.Assistant && m.Raw != c.Message(fitted.Sources[i]).Raw {
					stripped, _ := c.Message(fitted.Sources[i]).WithoutReasoning()
					require.Equal(t, stripped.Raw, m.Raw, "the assistant's message was altered")
				}
			}
			again := fit(t, c)
			require.Equal(t, raws(fitted.Messages), raws(again.Messages))
			require.Empty(t, again.Note)
			last = fitted.Prompt
		}
		assert.Positive(t, compactions)
	})
}

func TestNotesAndStatesGiveTheSamePrompts(t *testing.T) {
	eachHistory(t, func(t *testing.T, start func() *conversation.Conversation, next func() []chat.Message, _ int) {
		c := start()
		var all []chat.Message
		var notes [][]byte
		for range 20 {
			state, added := c.State(), next()
			all = append(all, added...)
			c.Append(added...)
			fitted := fit(t, c)
			if len(fitted.Note) > 0 {
				notes = append(notes, fitted.Note)
			}

			restored := start()
			restored.Append(all...)
			require.NoError(t, restored.Restore(notes))
			require.Equal(t, raws(fitted.Messages), raws(restored.Prompt().Messages))

			if resumed := start(); c.GoesOn() {
				resumed.Append(all...)
				require.True(t, resumed.Resume(state))
				require.Equal(t, raws(fitted.Messages), raws(fit(t, resumed).Messages))
			}
		}
	})
}

func TestAFittedListCanBeSentBack(t *testing.T) {
	eachHistory(t, func(t *testing.T, start func() *conversation.Conversation, next func() []chat.Message, budget int) {
		var list []chat.Message
		for range 25 {
			c := start()
			c.Append(append(list, next()...)...)
			fitted := fit(t, c)
			list = fitted.Messages
			require.NoError(t, wirecheck.Check(string(c.Format()), c.Format().Write(list)))
			require.Equal(t, start().HeadTokens()+recount(t, c.Format(), c.Format().Write(list)), fitted.Tokens)
			require.LessOrEqual(t, fitted.Tokens, budget)
			require.LessOrEqual(t, strings.Count(textOf(list), "Excerpts of the earlier steps"), 1)
		}
	})
}

func TestADigestOnlyQuotes(t *testing.T) {
	ours := regexp.MustCompile(`^\[#\d+ .*\]$|^\[….*\]$|quoted_history>$|^(Excerpts of the|Recalled from) earlier steps|^text:$`)
	r := rand.New(rand.NewPCG(7, 7))
	c := start(t, chat.OpenAI, `"distance": {"recall": true}`, 1500)
	c.Append(chat.NewText(chat.User, "Fix it."))
	said, quoted := "Fix it.", 0
	for n := range 60 {
		step := randomStep(t, r, chat.OpenAI, n)
		said += strings.ReplaceAll(textOf(step), `\"`, `"`)
		c.Append(step...)
		for line := range strings.Lines(fit(t, c).Messages[0].Text()) {
			if line = strings.TrimSuffix(line, "\n"); !ours.MatchString(line) {
				for piece := range strings.SplitSeq(line, "[…]") {
					quoted++
					require.True(t, strings.Contains(said, strings.TrimSpace(strings.ReplaceAll(piece, `[\#`, "[#"))), piece)
				}
			}
		}
	}
	assert.Greater(t, quoted, 500)
}
