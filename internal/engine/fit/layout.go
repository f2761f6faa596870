package fit

import (
	"context"
	"errors"
	"slices"

	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
)

// remembers reports whether the strategy goes on from its last layout. The
// others choose from the raw items alone.
func (c *call) remembers() bool {
	return c.strategy.GetDistance() != nil || c.strategy.GetSummary() != nil
}

func (c *call) pinned(step int32) bool {
	return slices.Contains(c.strategy.GetDistance().GetPinnedSteps(), step)
}

// limits describe a prompt to fit: what is fixed, and the least that the history needs.
type limits struct {
	fixed, least, overhead int
	cost                   func(layout.Layout) int
}

// fit returns l if it is within the budget, and else a layout that is.
func (c *call) fit(ctx context.Context, compactor *compact.Compactor, l layout.Layout, lim limits) (layout.Layout, error) {
	budget, taken := int(c.strategy.GetTokenBudget()), int(c.req.GetReservedTokens())+lim.fixed
	if budget == 0 || taken+lim.cost(l) <= budget {
		return l, nil
	}
	if least := taken + max(lim.least, lim.cost(layout.Layout{})); budget < least {
		return l, compact.TooSmall(budget, least)
	}
	task := compact.Input{Layout: l, Cost: lim.cost, Room: budget - taken, Overhead: lim.overhead}
	for {
		out, err := compactor.Compact(task)
		switch {
		case errors.Is(err, compact.ErrFull):
			return l, compact.Full(budget, taken+lim.cost(l))
		case err != nil:
			return l, err
		case out.Request == nil && taken+lim.cost(out.Layout) > budget:
			return l, compact.TooSmall(budget, taken+lim.cost(out.Layout))
		case out.Request == nil:
			c.res.Compacted, c.res.Warnings = true, append(c.res.Warnings, out.Warnings...)
			return out.Layout, nil
		}
		result, err := c.supply(ctx, out.Request)
		if err != nil {
			return l, err
		}
		answer := out.Request.Answer(result)
		if answer.Warning != "" {
			c.res.Warnings = append(c.res.Warnings, answer.Warning)
		}
		task.Answers.List = append(task.Answers.List, answer)
	}
}

// wholeLayout shows the items as they are, or for linear those of the last step.
func (c *call) wholeLayout(items []*layout.Item) layout.Layout {
	var l layout.Layout
	for _, item := range items {
		if c.strategy.GetLinear() == nil || item.Step == items[len(items)-1].Step {
			l.Entries = append(l.Entries, item.Whole())
		}
	}
	return l
}
