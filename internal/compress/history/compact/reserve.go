package compact

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
)

// reserve gives pinned steps and `keep` lines, newest first, up to half of what
// the held entries leave. It then sets what the rest may cost.
func (p *tierPlan) reserve(held int) {
	rest := p.Room - held
	left, kept := rest/2, 0
	for i, e := range slices.Backward(p.before) {
		switch {
		case p.held[i]:
		case e.IsSummary() && p.estimate(e) < rest*3/4:
			p.after[i], p.held[i] = e, true
			held += p.estimate(e)
		case e.IsFold():
		case e.Item.Pinned && p.estimate(e.Item.Whole()) <= left:
			p.after[i], p.held[i] = e.Item.Whole(), true
			left -= p.estimate(p.after[i])
			held += p.estimate(p.after[i])
		default:
			spans, cost := p.keepLines(e.Item, left-p.Overhead)
			if p.kept[i] = append(p.kept[i], spans...); len(spans) > 0 {
				cost += p.Overhead
				left, kept = left-cost, kept+cost
			}
		}
	}
	p.goal = max(p.target(), held+kept+share(olderShare, min(p.Room, p.target()*3/2)))
	p.goal = min(p.goal, p.Room)
	p.free = p.goal - held
}

// keepLines returns the newest of an item's `keep` lines that fit, and their
// cost with markers.
func (c *Compactor) keepLines(item *layout.Item, limit int) (spans []layout.Span, cost int) {
	matches := c.matches(item)
	if len(matches) == 0 {
		return nil, 0
	}
	marker := c.Counter.Count("[… lines 10-20]\n")
	cost = c.Counter.Count(" step 10") + marker
	for _, line := range slices.Backward(matches) {
		if cost >= limit {
			break
		}
		more := c.Counter.Tokens(c.Counter.Measure(item.Raw[line.Start:line.End])) + 1
		if line.Start > 0 && (len(spans) == 0 || spans[len(spans)-1].Start > line.End+1) {
			more += marker
		}
		if cost+more <= limit {
			spans, cost = append(spans, line), cost+more
		}
	}
	slices.Reverse(spans)
	return spans, cost
}

// losses returns a warning if pinned steps or `keep` lines have just given way.
func (p *tierPlan) losses() []string {
	var pinned, kept []int32
	for i, before := range p.before {
		after := p.after[i]
		if before.IsFold() || after != nil && after.IsWhole() {
			continue
		}
		if before.Item.Pinned && before.Text == before.Item.Raw && (after == nil || after.Text != before.Text) {
			pinned = append(pinned, before.Item.Step)
		}
		lost := func(s layout.Span) bool {
			line := before.Item.Raw[s.Start:s.End]
			return (after == nil || !strings.Contains(after.Text, line)) && (before.IsWhole() || strings.Contains(before.Text, line))
		}
		if slices.ContainsFunc(p.matches(before.Item), lost) {
			kept = append(kept, before.Item.Step)
		}
	}
	var warnings []string
	if len(pinned) > 0 {
		warnings = append(warnings, "pinned "+listSteps(pinned)+" gave way: the room for pinned steps and keep lines is full")
	}
	if len(kept) > 0 {
		warnings = append(warnings, "keep lines of "+listSteps(kept)+" gave way: the room for pinned steps and keep lines is full")
	}
	return warnings
}

func listSteps(steps []int32) string {
	const mostNamed = 5
	switch steps = slices.Compact(steps); {
	case len(steps) == 1:
		return fmt.Sprint("step ", steps[0])
	case len(steps) > mostNamed:
		return fmt.Sprintf("steps between %d and %d", steps[0], steps[len(steps)-1])
	}
	return "steps " + strings.ReplaceAll(strings.Trim(fmt.Sprint(steps), "[]"), " ", ", ")
}
