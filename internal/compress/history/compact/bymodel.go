package compact

import (
	"slices"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// tierReach are the shares of the free room, counted from the newest item, up to
// which items stay at each tier.
var tierReach = [...]float64{pb.Tier_TIER_RAW: 0.25, pb.Tier_TIER_LOW: 0.5, pb.Tier_TIER_MEDIUM: 0.75}

// highTokens is a line or two, in a model's tokens.
const highTokens = 40

// tierLimit returns the size of an item's form at a tier, markers included.
func (c *compaction) tierLimit(item *layout.Item, tier pb.Tier) int {
	whole, high := item.Whole().Tokens(c.Counter), highTokens*c.perToken()
	switch tier {
	case pb.Tier_TIER_LOW:
		return min(whole, max(min(whole/2, c.Room/4), high))
	case pb.Tier_TIER_MEDIUM:
		return min(whole, max(min(whole/5, c.Room/10), high))
	case pb.Tier_TIER_HIGH:
		return min(whole, high)
	}
	return whole
}

// tierByModel sets tiers by distance alone, and has the model make each once.
func (p *tierPlan) tierByModel() *Request {
	lightest := p.lightest()
	tiers, _ := p.assignTiers(lightest, 1)
	// While nothing has to fold, the lighter tiers can reach further back.
	for stretch := 1.25; stretch <= 4; stretch += 0.25 {
		stretched, complete := p.assignTiers(lightest, stretch)
		if !complete {
			break
		}
		tiers = stretched
	}
	for i, tier := range slices.Backward(tiers) {
		var request *Request
		switch {
		case p.held[i] || p.before[i].IsFold():
		case tier == pb.Tier_TIER_FOLDED:
			p.after[i] = p.onlyKept(i)
		default:
			p.after[i], request = p.makeTier(i, tier)
		}
		if request != nil {
			return request
		}
	}
	p.trimToGoal()
	return nil
}

// assignTiers gives each entry a tier, and reports whether all found room. It goes
// by estimates, so answers that arrive meanwhile don't change what is asked.
func (p *tierPlan) assignTiers(lightest []pb.Tier, stretch float64) (tiers []pb.Tier, complete bool) {
	tiers, complete = make([]pb.Tier, len(p.before)), true
	tier, spent := pb.Tier_TIER_RAW, 0
	for i, e := range slices.Backward(p.before) {
		if p.held[i] || e.IsFold() {
			continue
		}
		for tier = max(tier, lightest[i]); tier < pb.Tier_TIER_FOLDED; tier++ {
			cost, reach := p.tierLimit(e.Item, tier)+p.Overhead, 1.0
			if e.Tier == tier {
				cost = p.estimate(e)
			}
			if tier < pb.Tier_TIER_HIGH {
				reach = min(tierReach[tier]*stretch, 1)
			}
			if spent+cost <= share(reach, p.free) {
				spent += cost
				break
			}
		}
		tiers[i], complete = tier, complete && tier < pb.Tier_TIER_FOLDED
	}
	return tiers, complete
}

// trimToGoal folds the oldest entries where forms came out longer than planned.
func (p *tierPlan) trimToGoal() {
	over := p.Cost(p.layout()) - p.goal - (p.Room-p.goal)/4
	for i, e := range p.after {
		if over <= 0 {
			return
		}
		if e != nil && !p.held[i] {
			over -= p.estimate(e)
			if p.after[i] = p.onlyKept(i); p.after[i] != nil {
				over += p.estimate(p.after[i])
			}
		}
	}
}

func (p *tierPlan) makeTier(i int, tier pb.Tier) (*layout.Entry, *Request) {
	before := p.before[i]
	item, limit := before.Item, p.tierLimit(before.Item, tier)
	switch {
	case tier == pb.Tier_TIER_RAW:
		return item.Whole(), nil
	case before.ByModel && before.Tier == tier:
		return before, nil
	case limit >= item.Whole().Tokens(p.Counter):
		return p.shorten(item, tier, limit, nil), nil
	}
	q := notes.RequestKey{Purpose: notes.Purpose(tier), Key: item.Key, Limit: limit}
	answer, written := p.Answers.find(q)
	switch {
	case answer == nil && !p.Answers.modelIsDown():
		return nil, p.askForTier(q, item)
	case answer == nil || answer.Failed():
		spans := layout.Tidy(item.Raw, slices.Concat(p.shorten(item, tier, limit, p.kept[i]).Spans, p.kept[i]))
		return item.Show(layout.Form{Tier: tier, Spans: spans, ByModel: answer != nil}), nil
	}
	spans := layout.Tidy(item.Raw, slices.Concat(answer.Spans, p.kept[i]))
	return item.Show(layout.Form{Tier: tier, Spans: spans, Written: written, ByModel: true}), nil
}

func (c *compaction) askForTier(q notes.RequestKey, item *layout.Item) *Request {
	if model := c.strategy.GetDistance().GetCompressor().GetDistill(); model != nil {
		return c.askToDistill(q, item, model)
	}
	return c.askToWrite(q, subjectOf(item.Place), c.readable(item), item.Step, 2*q.Limit)
}
