package strategies

import (
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/frame"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
)

// choice is what must change for a prompt to fit, or else a request.
type choice struct {
	layout   *layout.Layout
	cuts     [notes.Slots]*layout.Form
	warnings []string
	request  *compact.Request
}

var slotNames = [notes.Slots]string{"previous", "output", "answer"}

func (h *History) budget(s *side) int {
	budget := int(h.strategy.GetTokenBudget())
	if s.lowered > 0 && (budget == 0 || s.lowered < budget) {
		return s.lowered
	}
	return budget
}

func (h *History) choose(ask Ask, s *side, items slotItems) (choice, error) {
	budget, values := h.budget(s), items.values(ask.Step)
	if budget == 0 {
		return choice{}, nil
	}
	var c choice
	tallies := s.tally(h.layout)
	if s.tooLongWithValues(tallies.prompt, values, budget) {
		if c = h.cutValues(s, items, &values, tallies.prompt, budget); c.request != nil {
			return c, nil
		}
	}
	f, tally := s.frame, tallies.prompt
	if s.alone != nil {
		f, tally = s.alone, tallies.alone
	}
	if tally.Count(values) <= budget && (s != h.eval || !h.compactor.Stale(h.layout)) {
		return c, nil
	}
	gauge := f.Gauge(values)
	out, err := h.compactor.Compact(compact.Task{
		Layout: h.layout, Cost: gauge.Cost, Room: gauge.Room(budget), Overhead: f.EntryOverhead(),
		Answers: h.current.answers, NoModel: s == h.feedback,
	})
	if err != nil || out.Request != nil {
		return choice{request: out.Request}, err
	}
	if count := f.Tally(out.Layout).Count(values); count > budget {
		return choice{}, compact.TooSmall(budget, count)
	}
	c.layout, c.warnings = &out.Layout, append(c.warnings, out.Warnings...)
	return c, nil
}

func (s *side) tooLongWithValues(tally *frame.Tally, values frame.Values, budget int) bool {
	return s.frame.Slots != [notes.Slots]int{} && tally.Count(values) > budget
}

// cutValues divides the room among the template's values and the history, and
// cuts the values to their shares.
func (h *History) cutValues(s *side, items slotItems, values *frame.Values, tally *frame.Tally, budget int) choice {
	meter, least := h.compactor.Meter, longestStub()
	var slots []int
	var claims []compact.Claim
	shortest, stubs := *values, 0
	for slot, copies := range s.frame.Slots {
		// The input is never cut where `previous` alone shows it.
		if copies == 0 || h.newest == nil && slot == int(notes.SlotPrevious) && !s.frame.ShowsInput() {
			continue
		}
		slots = append(slots, slot)
		claims = append(claims, compact.Claim{Least: least.Tokens(meter), Want: values.Slots[slot].Tokens(meter), Copies: copies})
		shortest.Slots[slot] = least
		stubs += copies * least.Tokens(meter)
	}
	gauge := s.frame.Gauge(shortest)
	history := compact.Claim{Copies: max(s.frame.Copies, 1)}
	history.Want = max(tally.Count(shortest)-gauge.Fixed+history.Copies-1, 0) / history.Copies
	if history.Least = s.leastRoom(s.frame, gauge); h.strategy.GetSimple() != nil {
		history.Least = history.Want
	}
	for room := budget - gauge.Fixed + stubs; ; room-- {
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
		over := min(tally.Count(*values), s.frame.Gauge(*values).Fixed+s.frame.Copies*max(history.Least, 1)) - budget
		if over <= 0 || room <= 0 {
			return c
		}
		room -= over - 1
	}
}
