package conversation

import (
	"slices"

	"github.com/lineval/lineval/internal/compress/history/layout"
)

// What a conversation needs when its client sends the requests.

// SetBudget does what [Limits.Budget] does, for the pages that Peek gives before the next Fit.
func (c *Conversation) SetBudget(budget int) {
	if c.budget = int(c.strategy.GetTokenBudget()); budget > 0 && (c.budget == 0 || budget < c.budget) {
		c.budget = budget
	}
}

// Tokens counts the last prompt with any later messages added whole. If that is over
// the budget, the next Fit has to shorten it.
func (c *Conversation) Tokens() int {
	v := c.view
	v.extend(&c.history)
	return c.count(c.arrange(v))
}

// PeekToolTokens returns what a prompt counts for the peek tool, and how much of that isn't sent.
func (c *Conversation) PeekToolTokens() (counted, unsent int) {
	return c.fixed.peekTokens, c.fixed.unsentTokens
}

// StepTokens counts the messages from an index on as they would be sent with no
// budget: whole, and with no peeks. It leaves out those that [Conversation.HeadTokens] counts.
func (c *Conversation) StepTokens(from int) (total int) {
	isPeek := func(s slot) bool { return s.Call != nil && s.Call.IsPeek }
	for _, m := range c.messages[min(from, len(c.messages)):] {
		if m.step == 0 || !slices.ContainsFunc(m.slots, func(s slot) bool { return !isPeek(s) }) {
			continue
		}
		total += c.countMessage(shown{message: m})
		for _, s := range m.slots {
			if isPeek(s) {
				total -= s.Whole().Tokens(c.counter)
			}
		}
	}
	return total
}

// NoteBeforeLastStep returns a note that shows the steps before the last as the last
// prompt did, for a list that differs from this one only in that step. It returns nil
// if that prompt changed nothing, or if its digest reaches into the step.
func (c *Conversation) NoteBeforeLastStep() []byte {
	if c.step == 0 || c.editedAt == 0 {
		return nil
	}
	first, _ := c.stepOf(c.newest().Key)
	v := c.view
	kept := slices.IndexFunc(v.layout.Entries, func(e *layout.Entry) bool { return e.Last.Key >= first.Key })
	if kept < 0 || v.layout.Entries[kept].First.Key < first.Key || c.quotedIn(v.layout) >= first.Key {
		return nil
	}
	v.layout.Entries, v.covered = v.layout.Entries[:kept], c.owner(first.Key).index
	v.recalls = slices.DeleteFunc(slices.Clone(v.recalls), func(r recalled) bool { return r.message >= v.covered })
	return v.note().Encode()
}
