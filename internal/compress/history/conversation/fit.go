package conversation

import (
	"errors"
	"slices"

	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
)

// entryOverhead is about what an item's heading costs in a digest.
const entryOverhead = 6

// Limits may differ from one Fit to the next.
type Limits struct {
	// Budget, if it is set and lower, takes the place of the strategy's.
	Budget int
	// Reserved is taken off the budget, and isn't counted in the prompt's tokens.
	Reserved int
	// DropReasoning strips the open step's signed reasoning too, once what came
	// before it has been changed. It is for a provider that refuses its signature.
	DropReasoning bool
	// StripReasoning strips all the signed reasoning so far, whatever has voided it.
	StripReasoning bool
}

// Fitted is a prompt, or else what is needed to make one.
type Fitted struct {
	// Request, if set, is all that is set. Supply its result, and call Fit again.
	Request *compact.Request
	Prompt
	// Note, unless it is empty, is to be stored for [Conversation.Restore].
	Note []byte
	// Compacted says that the prompt is more than the last with new messages added.
	Compacted bool
	// Warnings say what gave way or fell back.
	Warnings []string
}

// Fit returns a prompt within the budget. With no new messages and the same limits
// it returns the same prompt again, with no note. It fails with [compact.Full] or
// [compact.TooSmall].
func (c *Conversation) Fit(limits Limits) (Fitted, error) {
	c.SetBudget(limits.Budget)
	f := &fitting{Conversation: c, Limits: limits, next: c.view}
	f.next.extend(&c.history)
	if err := f.choose(); err != nil || f.Request != nil {
		c.pending = f.Request
		return Fitted{Request: f.Request}, err
	}
	var warnings []string
	for _, answer := range c.answers.List {
		if answer.Warning != "" {
			warnings = append(warnings, answer.Warning)
		}
	}
	switch added := f.next.recalls[min(len(c.recalls), len(f.next.recalls)):]; {
	case f.newLayout:
		f.Note = f.next.note().Encode()
		c.digest.keepQuotes(f.next.layout)
	case len(added) > 0:
		f.Note = recallNote(added).Encode()
	}
	c.view, c.answers = f.next, compact.Answers{}
	f.Fitted.Prompt, f.Warnings = c.Prompt(), append(warnings, f.Warnings...)
	return f.Fitted, nil
}

// Supply answers the last request. A result that is of no use makes Fit fall back,
// with a warning. Storing the note saves the call from being made again after a restart.
func (c *Conversation) Supply(result compact.Result) (note []byte) {
	if c.pending == nil {
		return nil
	}
	answer := c.pending.Answer(result)
	c.pending, c.answers.List = nil, append(c.answers.List, answer)
	return answer.Encode()
}

// FitWith is Fit for a caller that makes each request's call at once.
func (c *Conversation) FitWith(limits Limits, call func(*compact.Request) (compact.Result, error)) (Fitted, error) {
	for {
		fitted, err := c.Fit(limits)
		if err != nil || fitted.Request == nil {
			return fitted, err
		}
		result, err := call(fitted.Request)
		if err != nil {
			return Fitted{}, err
		}
		c.Supply(result)
	}
}

// cover adds the messages that came since the last Fit to its layout, whole.
func (c *Conversation) cover() { c.extend(&c.history) }

func (v *view) extend(h *history) {
	v.layout.Entries = slices.Clip(v.layout.Entries)
	for _, m := range h.messages[v.covered:] {
		for _, s := range m.slots {
			v.layout.Entries = append(v.layout.Entries, s.Whole())
		}
	}
	v.covered = len(h.messages)
}

// fitting is one call of Fit. It changes the conversation only once it succeeds.
type fitting struct {
	*Conversation
	Limits
	Fitted
	next view
	// newLayout says that next is more than the last view with messages and recalls added.
	newLayout bool
}

func (f *fitting) choose() error {
	if f.strategy.GetLinear() != nil {
		f.keepLastStep()
	}
	if f.DropReasoning && f.next.editedAt >= max(f.next.reasoningFrom, 1) {
		f.next.reasoningFrom, f.newLayout = f.next.editedAt+1, true
		f.Compacted = f.count(f.arrange(f.next)) != f.count(f.arrange(f.next.withReasoningFrom(f.reasoningFrom)))
	}
	if f.StripReasoning && f.next.reasoningFrom <= f.step {
		f.next.reasoningFrom, f.newLayout, f.Compacted = f.step+1, true, true
	}
	if f.budget == 0 {
		return nil
	}
	if f.spare(f.next) < 0 || f.compactor.Stale(f.next.layout) && f.covered < len(f.messages) {
		if err := f.shorten(); err != nil || f.Request != nil {
			return err
		}
	}
	return f.recall()
}

func (v view) withReasoningFrom(step int32) view {
	v.reasoningFrom = step
	return v
}

// spare returns the tokens that a view leaves of the budget.
func (f *fitting) spare(v view) int { return f.budget - f.Reserved - f.count(f.arrange(v)) }

func (f *fitting) keepLastStep() {
	entries := f.next.layout.Entries
	if start := slices.IndexFunc(entries, func(e *layout.Entry) bool { return e.First.Step == f.step }); start > 0 {
		f.next, f.newLayout = f.edited(layout.Layout{Entries: entries[start:]}), true
	}
}

// edited returns the view of a layout that changes what was sent before. That voids
// the signed reasoning, of which only the open step's stays: its calls need it.
func (f *fitting) edited(l layout.Layout) view {
	v := view{layout: l, covered: len(f.messages), editedAt: f.step, reasoningFrom: max(f.next.reasoningFrom, f.step)}
	if f.DropReasoning || f.reply == nil || !f.reply.hasCalls {
		v.reasoningFrom = f.step + 1
	}
	return v
}

// input describes the history to the compactor, with viewOf to show each layout that it tries.
func (f *fitting) input(viewOf func(layout.Layout) view) compact.Input {
	room := f.spare(view{})
	return compact.Input{
		Layout: f.next.layout, Items: f.items, Room: room, Overhead: entryOverhead, Answers: f.answers,
		Cost: func(l layout.Layout) int { return room - f.spare(viewOf(l)) },
	}
}

// shorten cuts only the new results if that is enough, and else compacts.
func (f *fitting) shorten() error {
	least := view{}
	if len(f.items) > 0 {
		least.layout.Entries = []*layout.Entry{layout.Fold(f.items[0].Place, f.newest().Place)}
	}
	if spare := f.spare(least); spare < 0 {
		return compact.TooSmall(f.budget, f.budget-spare)
	}
	f.compactor.SetInput(f.request())
	first, _ := f.stepOf(f.newest().Key)
	if f.strategy.GetDistance() != nil && f.owner(first.Key).index >= f.covered {
		unedited := func(l layout.Layout) view {
			v := f.next
			v.layout = l
			return v
		}
		if l, enough := f.compactor.CutNewest(f.input(unedited)); enough {
			f.next, f.newLayout, f.Compacted = unedited(l), true, f.Compacted || f.covered == 0
			return nil
		}
	}
	return f.compact()
}

func (f *fitting) compact() error {
	out, err := f.compactor.Compact(f.input(f.edited))
	if errors.Is(err, compact.ErrFull) {
		return compact.Full(f.budget, f.budget-f.spare(f.next))
	}
	if f.Request = out.Request; err != nil || out.Request != nil {
		return err
	}
	f.next, f.newLayout, f.Compacted, f.Warnings = f.edited(out.Layout), true, true, out.Warnings
	if spare := f.spare(f.next); spare < 0 {
		return compact.TooSmall(f.budget, f.budget-spare)
	}
	if shown := out.Layout.Shown(); len(shown) == 0 || shown[len(shown)-1].IsFold() {
		f.Warnings = append(f.Warnings, "the newest step was left out: the assistant's own message is never cut, and doesn't fit")
	}
	return nil
}
