package compact

import (
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Shares of the room in a message list.
const (
	// newestCutShare is what the newest step is cut to, if it is over wholeShare.
	newestCutShare = 0.4
	// The steps before the newest stay as messages while they take up to
	// recentCallsShare, or recentTurnsShare if they are turns of a chat.
	recentCallsShare = 0.04
	recentTurnsShare = 0.15
	// The user's texts get typedShare if each is under shortTypedShare. Longer ones
	// are mostly pasted, and beyond longTypedShare they compete with the rest.
	typedShare      = 1.0 / 3
	shortTypedShare = typedShare / 10
	longTypedShare  = 0.12
	callLinesShare  = 0.1
	// mostGoalShare leaves room for the next step, however large the newest is.
	mostGoalShare = 0.85
)

// sentenceTokens is a text that counts as short in any room.
const sentenceTokens = 50

// messagePlan is a distance compaction of a message list.
type messagePlan struct {
	*tierPlan
	// live is the index of the first entry of the steps that stay messages.
	live int
}

// messages gives out the room in the order of docs/reference/conversations.md.
func (c *compaction) messages(entries []*layout.Entry) Outcome {
	byModel := c.byModel()
	// A model makes a tier only once, so with one, what is folded stays so.
	if c.near = c.newestItems(); !byModel {
		c.near = c.nearItems()
	}
	p := &messagePlan{tierPlan: c.newPlan(c.unfold(entries, c.near))}
	if whole := (layout.Layout{Entries: uncut(p.before)}); len(whole.Entries) == len(c.Items) && c.Cost(whole) <= c.target() {
		return Outcome{Layout: whole}
	}
	p.holdNewest()
	newest := p.Cost(p.layout())
	p.holdRecent()
	p.holdTyped()
	p.reserve(p.Cost(p.layout()))
	// The target is for the older steps, so that a large step doesn't erase them.
	more := max(min(newest+p.target(), share(mostGoalShare, p.Room))-p.goal, 0)
	p.goal, p.free = p.goal+more, p.free+more
	p.listCalls()
	if !byModel {
		p.choosePieces()
	} else if request := p.tierByModel(); request != nil {
		return Outcome{Request: request}
	}
	p.settle()
	return Outcome{Layout: p.layout(), Warnings: append(p.losses(), p.newestWarnings()...)}
}

func (p *messagePlan) hold(from int, entries ...*layout.Entry) {
	for n, e := range entries {
		p.after[from+n], p.held[from+n] = e, true
	}
}

// holdNewest gives the newest step half of the room, or more if the others don't want it.
func (p *messagePlan) holdNewest() {
	p.live = p.newestStart(p.before)
	limit := share(wholeShare, p.Room)
	if p.Cost(layout.Layout{Entries: uncut(p.before[p.live:])}) > limit {
		limit = share(newestCutShare, p.Room)
	}
	step := p.fitStep(max(limit, p.target()-p.wanted()))
	p.hold(p.live, step.Entries...)
	if p.quoted = step.Quoted; p.quoted == 0 && p.live > 0 {
		p.quoted = p.before[p.live-1].Last.Key
	}
}

// wanted returns what the digest would take to quote all its texts whole, up to the target.
func (p *messagePlan) wanted() (tokens int) {
	for _, e := range p.before[:p.live] {
		if tokens > p.target() || e.IsFold() {
			return p.target()
		}
		tokens += p.estimate(e.Item.Whole()) + p.Overhead
	}
	return tokens
}

// holdRecent keeps the steps before the newest as messages, while they are small or
// the digest doesn't want the room. Media can be shown nowhere else.
func (p *messagePlan) holdRecent() {
	limit, spent := share(recentTurnsShare, p.Room), 0
	// The user's words and the digest's label must still have room.
	left := p.target() - p.Cost(p.layout()) - min(share(typedShare, p.Room), p.typedTokens())
	unwanted := left - p.wanted()
	for p.live > 0 && p.quoted < p.before[p.live].First.Key {
		start := p.live - 1
		for start > 0 && p.before[start-1].Last.Step == p.before[p.live-1].Last.Step {
			start--
		}
		step := uncut(p.before[start:p.live])
		if slices.ContainsFunc(step, func(e *layout.Entry) bool { return e.IsFold() || e.Item.Kind == layout.OldDigest }) {
			return
		}
		for _, e := range step {
			if e.Item.Call != nil {
				limit = share(recentCallsShare, p.Room)
			} else if e.Item.Kind == layout.Typed {
				left += e.Tokens(p.Counter)
			}
		}
		if spent += p.Cost(layout.Layout{Entries: step}); spent > min(max(limit, unwanted), left) {
			return
		}
		p.hold(start, step...)
		p.live, p.quoted = start, step[0].First.Key-1
	}
}

// typed returns the indexes of the user's texts in the digest: the request in
// flight, which is the last that began a turn, and then the rest, newest first.
func (p *messagePlan) typed() []int {
	var order []int
	found := false
	for i, e := range slices.Backward(p.before) {
		if e.IsFold() || e.Item.Kind != layout.Typed {
			continue
		}
		beginsTurn := i > 0 && !p.before[i-1].IsFold() && p.before[i-1].Item.Kind == layout.Reply
		switch {
		case p.held[i]:
		case beginsTurn && !found:
			order = slices.Insert(order, 0, i)
		default:
			order = append(order, i)
		}
		found = found || beginsTurn
	}
	return order
}

func (p *messagePlan) typedTokens() (total int) {
	for _, i := range p.typed() {
		total += p.estimate(p.before[i].Item.Whole())
	}
	return total
}

// holdTyped keeps what the user typed. Long texts wait for the short ones, so
// that a pasted log doesn't push out an instruction. Only the first is ever cut.
func (p *messagePlan) holdTyped() {
	limit := share(typedShare, p.Room)
	for i, e := range p.before[:p.newestStart(p.before)] {
		if p.held[i] && e.Item.Kind == layout.Typed {
			limit -= p.after[i].Tokens(p.Counter)
		}
	}
	left, order, seen := min(limit, p.Room-p.Cost(p.layout())-p.labelTokens()), p.typed(), map[string]bool{}
	take := func(i int, e *layout.Entry, most int) {
		if cost := p.estimate(e); !seen[e.Item.Raw] && cost <= min(left, most) {
			p.hold(i, e)
			left, seen[e.Item.Raw] = left-cost, true
		}
	}
	if len(order) > 0 {
		item, most := p.before[order[0]].Item, left
		if len(order) > 1 {
			most = left * 2 / 3
		}
		e := item.Whole()
		if p.estimate(e) > most {
			e = p.shorten(item, pb.Tier_TIER_LOW, most-p.Overhead, p.core(item, most))
		}
		take(order[0], e, left)
	}
	for _, i := range order {
		take(i, p.before[i].Item.Whole(), max(share(shortTypedShare, p.Room), sentenceTokens*p.perToken()))
	}
	for _, i := range order {
		take(i, p.before[i].Item.Whole(), left-share(typedShare-longTypedShare, p.Room))
	}
	p.keepOfOldDigest(left, func(s layout.Section, heading string) (layout.Span, bool) {
		return layout.Span{Start: s.Heading.Start, End: s.Body.End}, strings.HasSuffix(heading, " user]")
	})
}

// labelTokens is about what a digest costs before it shows anything.
func (c *compaction) labelTokens() int { return 45 * c.perToken() }

// listCalls gives the newest calls of the digest a line each. The rest are counted.
func (p *messagePlan) listCalls() {
	left, seen := min(share(callLinesShare, p.Room), p.free), map[string]bool{}
	for i, e := range slices.Backward(p.before[:p.live]) {
		if e.IsFold() || e.Item.Kind != layout.Arguments || p.held[i] || seen[e.Item.Call.Line] {
			continue
		}
		// The line of the last call stays even in the smallest room.
		if left -= p.lineTokens(e.Item.Call); left < 0 && len(seen) > 0 {
			return
		}
		p.kept[i], seen[e.Item.Call.Line] = append(p.kept[i], e.Item.FirstLine()), true
	}
	p.keepOfOldDigest(left, func(s layout.Section, heading string) (layout.Span, bool) {
		return s.Heading, strings.Contains(heading, " called ")
	})
}

func (c *compaction) lineTokens(call *layout.Call) int {
	return call.LineTokens(c.Counter) + c.Overhead
}

// keepOfOldDigest keeps the newest wanted parts of a digest that was sent back.
func (p *messagePlan) keepOfOldDigest(left int, wanted func(s layout.Section, heading string) (layout.Span, bool)) {
	if p.before[0].IsFold() || p.before[0].Item.Kind != layout.OldDigest || p.held[0] {
		return
	}
	item := p.before[0].Item
	for _, section := range slices.Backward(item.Sections) {
		span, want := wanted(section, item.Raw[section.Heading.Start:section.Heading.End])
		if cost := p.Counter.Count(item.Raw[span.Start:span.End]) + p.Overhead; want && cost <= left {
			p.kept[0], left = append(p.kept[0], span), left-cost
		}
	}
}

func (p *messagePlan) newestWarnings() []string {
	newest := p.newestItems()[0]
	if p.quoted < newest.Key || newest.Kind == layout.OldDigest {
		return nil
	}
	return []string{"the newest step was shortened into the digest: the assistant's own message is never cut, and doesn't fit"}
}
