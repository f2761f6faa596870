package compact

import (
	"cmp"
	"slices"
	"sort"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Shares of the room.
const (
	// wholeShare is the most that the newest item takes whole, if older ones want the rest.
	wholeShare = 0.5
	// cutShare is what it gets when it is cut.
	cutShare = 0.45
	// coreShare is the part of that which Distill chooses, where extract adds the rest.
	coreShare = 0.2
	// olderShare is the least that older items get, whatever the target.
	olderShare = 0.15
)

// leastCore is in a model's tokens. In less room, Distill chooses it all.
const leastCore = 100

// tierPlan is a distance compaction under way. Its slices run beside each other.
type tierPlan struct {
	*compaction
	before []*layout.Entry
	// after is nil for an entry that is folded.
	after []*layout.Entry
	// held entries are settled before the rest are chosen.
	held []bool
	// kept are the `keep` lines that have room.
	kept [][]layout.Span
	// goal is what the result should cost, and free the part of it that isn't held.
	goal, free int
	// quoted is the layout's Quoted.
	quoted int
}

func (c *compaction) newPlan(entries []*layout.Entry) *tierPlan {
	n := len(entries)
	return &tierPlan{compaction: c, before: entries, after: make([]*layout.Entry, n), held: make([]bool, n), kept: make([][]layout.Span, n)}
}

func (c *compaction) byModel() bool {
	return c.writer != nil && c.strategy.GetDistance() != nil && !c.NoModel
}

func (c *compaction) distance(entries []*layout.Entry) Outcome {
	if len(c.Items) > 0 {
		return c.messages(entries)
	}
	n, p, byModel := len(entries), c.newPlan(entries), c.byModel()
	newest, request := c.fitNewest(entries, !byModel)
	if request != nil {
		return Outcome{Request: request}
	}
	p.after[n-1], p.held[n-1] = newest, true
	p.reserve(p.estimate(newest))
	if byModel {
		request = p.tierByModel()
	} else {
		p.tierByExtract()
	}
	if request != nil {
		return Outcome{Request: request}
	}
	p.settle()
	return Outcome{Layout: p.layout(), Warnings: p.losses()}
}

func (c *compaction) target() int {
	return share(cmp.Or(c.strategy.GetDistance().GetTargetFraction(), defaultTargetFraction), c.Room)
}

// fitNewest returns the last entry whole if it leaves room for the others, and else
// cut. If it may grow, Distill chooses only a core, and extract adds to that.
func (c *compaction) fitNewest(entries []*layout.Entry, mayGrow bool) (*layout.Entry, *Request) {
	last, older := entries[len(entries)-1], entries[:len(entries)-1]
	if last.IsFold() {
		return last, nil
	}
	wanted := 0
	for _, e := range older {
		wanted += c.estimate(e)
	}
	whole := last.Item.Whole()
	beside := c.estimate(whole) - whole.Tokens(c.Counter)
	least := []*layout.Entry{whole}
	if len(older) > 0 {
		least = []*layout.Entry{layout.Fold(older[0].First, older[len(older)-1].Last), whole}
	}
	small := whole.Tokens(c.Counter) <= share(wholeShare, c.Room+c.Overhead+1) || c.estimate(whole)+wanted <= c.target()
	if small && c.fits(least) {
		return whole, nil
	}
	limit := max(min(share(cutShare, c.Room), c.target()*2/3), c.target()-wanted-beside)
	if core := share(coreShare, c.Room); mayGrow && core >= leastCore*c.perToken() {
		limit = max(min(core, limit), c.target()-wanted-beside)
	}
	return c.cutNewest(last.Item, min(limit, whole.Tokens(c.Counter)-1))
}

// settle makes sure of the room, which the choice so far has only estimated.
// Entries give way oldest first: to their `keep` lines, and then altogether.
func (p *tierPlan) settle() {
	if p.Cost(p.layout()) <= p.Room {
		return
	}
	chosen, older := slices.Clone(p.after), len(p.after)-1
	giveWay := func(steps int) bool {
		copy(p.after, chosen)
		for i := range min(steps, older) {
			if !p.held[i] {
				p.after[i] = p.onlyKept(i)
			}
		}
		clear(p.after[:max(steps-older, 0)])
		return p.Cost(p.layout()) <= p.Room
	}
	if giveWay(sort.Search(2*older, giveWay)) {
		return
	}
	newest := p.after[older]
	for !newest.IsFold() && len(newest.Spans) > 0 || newest.IsWhole() {
		newest = p.shorten(newest.Item, pb.Tier_TIER_LOW, newest.Tokens(p.Counter)-(p.Cost(p.layout())-p.Room), newest.Spans)
		if p.after[older] = newest; p.Cost(p.layout()) <= p.Room {
			return
		}
	}
	p.after[older] = nil
}

// onlyKept returns an entry with nothing but its `keep` lines, or nil if it has none.
func (p *tierPlan) onlyKept(i int) *layout.Entry {
	if len(p.kept[i]) == 0 {
		return nil
	}
	item := p.before[i].Item
	// This is as far as the item goes, so no model is asked for its high tier again.
	return item.Show(layout.Form{Tier: pb.Tier_TIER_HIGH, Spans: layout.Tidy(item.Raw, p.kept[i]), ByModel: p.writer != nil})
}

func (p *tierPlan) layout() layout.Layout {
	return layout.Layout{Entries: layout.MergeFolds(p.after, p.before), Quoted: p.quoted}
}

// lightest returns the lightest tier that each entry may have, so that none
// gets lighter with time, or is lighter than a newer one of its role.
func (p *tierPlan) lightest() []pb.Tier {
	tiers := make([]pb.Tier, len(p.before))
	newer := map[bool]pb.Tier{false: pb.Tier_TIER_RAW, true: pb.Tier_TIER_RAW}
	for i, e := range slices.Backward(p.before) {
		switch feedback := e.First.IsFeedback(); {
		case e.IsFold() && e.First == e.Last:
			newer[feedback] = pb.Tier_TIER_HIGH
		case e.IsFold():
			newer[false], newer[true] = pb.Tier_TIER_HIGH, pb.Tier_TIER_HIGH
		case i == len(p.before)-1:
			newer[feedback] = p.after[i].Tier
		case !p.held[i]:
			newer[feedback] = max(newer[feedback], e.Tier)
			tiers[i] = newer[feedback]
		}
	}
	return tiers
}
