package compact

import (
	"slices"

	"github.com/lineval/lineval/internal/compress/history/extract"
	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// gapTokens is what a gap in a digest is charged. That is more than its marker
// costs, so that pieces come in passages that can be read.
const gapTokens = 3

// choosePieces fills the digest with the pieces that add most, from all items at once.
func (p *messagePlan) choosePieces() {
	sources, at := p.sources()
	costs := extract.Costs{Marker: float32(gapTokens * p.perToken())}
	selection := extract.SelectAny(p.inputDoc(), sources, costs, p.free-p.labelTokens()/2)
	p.fillTo(selection, func() {
		for n, i := range at {
			if !p.held[i] {
				p.after[i] = p.entryOf(i, selection.Choice(n).Spans)
			}
		}
	})
}

// sources returns the items to choose among or beside, and their indexes in the plan.
func (p *messagePlan) sources() (sources []extract.Source, at []int) {
	items, at := make([]*layout.Item, 0, len(p.before)), make([]int, 0, len(p.before))
	horizon := p.within(horizonRooms)[0].Key
	for i, e := range p.before {
		switch {
		case e.IsFold() || e.Item.Kind == layout.Media:
		case e.Item.Key < horizon && !p.held[i] && e.IsWhole() && len(e.Item.Raw) > highTokens*4:
			// A long history has arrived all at once.
			p.after[i] = p.onlyKept(i)
		default:
			items, at = append(items, e.Item), append(at, i)
		}
	}
	sources = make([]extract.Source, 0, len(items))
	for n, usage := range usageOf(items) {
		i, item := at[n], items[n]
		source := extract.Source{Doc: p.doc(item), Place: item.Place, Usage: usage, Heading: p.Overhead, Forced: layout.Tidy(item.Raw, p.kept[i])}
		switch {
		case p.held[i] && p.after[i].IsWhole():
			source.Use = extract.Shown
		case p.held[i]:
			source.Use = extract.Background
		case item.Kind == layout.Result && item.Call != nil:
			source.Heading = p.headingOf(i)
		}
		sources = append(sources, source)
	}
	return sources, at
}

// headingOf is what a result costs in its call's line, unless that is listed anyway.
func (p *messagePlan) headingOf(result int) int {
	call := p.before[result].Item.Call
	if i := result - (p.before[result].First.Key - call.Arguments.Key); i >= 0 && p.before[i].Item == call.Arguments && len(p.kept[i]) > 0 {
		return 0
	}
	return p.lineTokens(call)
}

// usageOf says how lately the calls among items, oldest first, have used each item.
func usageOf(items []*layout.Item) []extract.Usage {
	usages := make([]extract.Usage, len(items))
	lastNamed, lastMade := map[string]int32{}, map[string]*layout.Call{}
	for _, item := range items {
		if call := item.Call; item.Kind == layout.Arguments {
			for _, target := range call.Targets {
				lastNamed[target] = item.Step
			}
			if lastMade[item.Raw] == nil || !call.Failed {
				lastMade[item.Raw] = call
			}
		}
	}
	for i, item := range items {
		used := item.Step
		if call := item.Call; call != nil {
			// A folder that every call names says nothing, so all of the targets must recur.
			for n, target := range call.Targets {
				if step := max(lastNamed[target], item.Step); n == 0 || step < used {
					used = step
				}
			}
			last := lastMade[call.Arguments.Raw]
			usages[i].Replaced = last != nil && last.Arguments.Step > item.Step
		}
		usages[i].Kind, usages[i].Distance = item.Kind, int(items[len(items)-1].Step-used)
	}
	return usages
}

// InContext returns the pieces of a message's item that a span touches, with their parents.
func (c *Compactor) InContext(item *layout.Item, span layout.Span) []layout.Span {
	return c.doc(item).InContext(span)
}

// entryOf shows spans of an item, at the tier that their share of it makes.
func (p *messagePlan) entryOf(i int, spans []layout.Span) *layout.Entry {
	const leastLowShare, highBytes = 0.35, 4 * highTokens
	item, shown := p.before[i].Item, 0
	for _, s := range spans {
		shown += s.End - s.Start
	}
	tier := pb.Tier_TIER_MEDIUM
	switch {
	case shown == 0:
		return nil
	case slices.Equal(spans, []layout.Span{{End: len(item.Raw)}}):
		return item.Whole()
	case shown <= highBytes:
		tier = pb.Tier_TIER_HIGH
	case shown > share(leastLowShare, len(item.Raw)):
		tier = pb.Tier_TIER_LOW
	}
	if e := p.showing(i, spans); e != nil {
		return e.AtTier(tier)
	}
	return item.Show(layout.Form{Tier: tier, Spans: spans})
}
