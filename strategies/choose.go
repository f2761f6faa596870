package strategies

import (
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	"github.com/lineval/lineval/internal/compress/history/render"
)

// choice is what must change for a prompt to fit, or else a request.
type choice struct {
	layout   *layout.Layout
	cuts     [notes.Slots]*layout.Form
	warnings []string
	request  *compact.Request
}

var slotNames = [notes.Slots]string{"previous", "output", "answer"}

func (h *History) budget(b *promptBuilder) int {
	budget := int(h.strategy.GetTokenBudget())
	if b.lowered > 0 && (budget == 0 || b.lowered < budget) {
		return b.lowered
	}
	return budget
}

func (h *History) choose(ask Ask, b *promptBuilder, items slotItems) (choice, error) {
	budget, values := h.budget(b), items.values(ask.Step)
	if budget == 0 {
		return choice{}, nil
	}
	var c choice
	r, prompt := b.renderer, b.prompt(h.layout)
	if r.Slots != [notes.Slots]int{} && prompt.Count(values) > budget {
		if c = h.cutValues(b, items, &values, prompt, budget); c.request != nil {
			return c, nil
		}
	}
	if b.alone != nil {
		r, prompt = b.alone, b.liveAlone
	}
	if prompt.Count(values) <= budget && (b != h.eval || !h.compactor.Stale(h.layout)) {
		return c, nil
	}
	out, err := h.compactor.Compact(compact.Input{
		Layout: h.layout, Cost: r.Cost(values), Room: r.Room(values, budget), Overhead: r.EntryOverhead(),
		Answers: h.current.answers, NoModel: b == h.feedback,
	})
	if err != nil || out.Request != nil {
		return choice{request: out.Request}, err
	}
	if count := r.Prompt(out.Layout).Count(values); count > budget {
		return choice{}, compact.TooSmall(budget, count)
	}
	c.layout, c.warnings = &out.Layout, append(c.warnings, out.Warnings...)
	return c, nil
}

// cutValues divides the room among the template's values and the history, and
// cuts the values to their shares.
func (h *History) cutValues(b *promptBuilder, items slotItems, values *render.Values, prompt *render.Prompt, budget int) choice {
	counter, least := h.compactor.Counter, longestMarker()
	var slots []int
	var claims []compact.Claim
	shortest, markers := *values, 0
	for slot, copies := range b.renderer.Slots {
		// The input is never cut where `previous` alone shows it.
		if copies == 0 || h.newest == nil && slot == int(notes.SlotPrevious) && !b.renderer.ShowsInput() {
			continue
		}
		slots = append(slots, slot)
		claims = append(claims, compact.Claim{Least: least.Tokens(counter), Want: values.Slots[slot].Tokens(counter), Copies: copies})
		shortest.Slots[slot] = least
		markers += copies * least.Tokens(counter)
	}
	fixed := b.renderer.Fixed(shortest)
	history := compact.Claim{Copies: max(b.renderer.Copies, 1)}
	history.Want = max(prompt.Count(shortest)-fixed+history.Copies-1, 0) / history.Copies
	if history.Least = b.leastRoom(b.renderer, shortest); h.strategy.GetSimple() != nil {
		history.Least = history.Want
	}
	for room := budget - fixed + markers; ; room-- {
		var c choice
		limits := compact.Divide(room, append(claims, history))
		for i, slot := range slots {
			cut, request := h.compactor.Cut(items[slot], limits[i], h.current.answers)
			if request != nil {
				return choice{request: request}
			}
			if values.Slots[slot] = cut; !cut.IsWhole() {
				c.cuts[slot] = &cut.Form
				c.warnings = append(c.warnings, compact.CutWarning("{{"+slotNames[slot]+"}}"))
			}
		}
		// Tokens can straddle a join, so the parts may add up to a little more.
		over := min(prompt.Count(*values), b.renderer.Fixed(*values)+b.renderer.Copies*max(history.Least, 1)) - budget
		if over <= 0 || room <= 0 {
			return c
		}
		room -= over - 1
	}
}
