package compact

import (
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type studies struct{}

func (studies) keepOnly([]*layout.Entry) {}

func (c *Compactor) matches(item *layout.Item) (spans []layout.Span) {
	at := 0
	for line := range strings.SplitSeq(item.Raw, "\n") {
		if c.keeps != nil && line != "" && c.keeps(line) {
			spans = append(spans, layout.Span{Start: at, End: at + len(line)})
		}
		at += len(line) + 1
	}
	return spans
}

func (c *Compactor) shorten(item *layout.Item, tier pb.Tier, limit int, _ []layout.Span) *layout.Entry {
	for room := limit; room > 0; {
		e := item.Show(layout.Form{Tier: tier, Spans: layout.Tidy(item.Raw, []layout.Span{{End: c.Meter.Prefix(item.Raw, room)}})})
		over := e.Tokens(c.Meter) - limit
		if over <= 0 {
			return e
		}
		room -= over
	}
	return stub(item, tier)
}

func (j *job) cutNewest(item *layout.Item, limit int) (*layout.Entry, *Request) {
	return j.Cut(item, limit, j.Answers)
}

func (p *plan) tierByExtract() {
	tiers, _ := p.ladder(p.lightest(), 1)
	for i, tier := range slices.Backward(tiers) {
		switch {
		case p.held[i] || p.before[i].IsFold():
		case tier == pb.Tier_TIER_FOLDED:
			p.after[i] = p.onlyKept(i)
		case tier == pb.Tier_TIER_RAW:
			p.after[i] = p.before[i].Item.Whole()
		default:
			p.after[i] = p.shorten(p.before[i].Item, tier, p.tierLimit(p.before[i].Item, tier), nil)
		}
	}
}
