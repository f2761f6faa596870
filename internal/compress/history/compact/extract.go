package compact

import (
	"slices"

	"github.com/lineval/lineval/internal/compress/history/extract"
	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// mostAnalyzed is in bytes. Where a long history arrives all at once, the items
// older than this are folded unread.
const mostAnalyzed = 8 << 20

// lastOutputShare is the most of the free room that holdLastOutput spends.
const lastOutputShare = 0.3

func (c *Compactor) costs(overhead int) extract.Costs {
	return extract.Costs{
		Marker: float32(c.Counter.Count("[… lines 10-20]\n")), Step: float32(c.Counter.Count(" step 10")),
		Entry: float32(overhead), High: float32(highTokens * c.perToken()),
	}
}

// tierByExtract chooses across all the items at once.
func (p *tierPlan) tierByExtract() {
	lightest := p.lightest()
	p.holdLastOutput(lightest)
	sources, at := p.sources(lightest)
	room, newest := p.free, len(p.after)-1
	if n := len(at) - 1; n >= 0 && at[n] == newest && sources[n].Use == extract.Partial {
		room += p.estimate(p.after[newest])
	}
	selection := extract.Select(p.inputDoc(), sources, p.costs(p.Overhead), room-p.Counter.Count("[… steps 1-20]\n"))
	p.fillTo(selection, func() {
		for n, i := range at {
			if sources[n].Use != extract.Shown {
				p.after[i] = p.entryFor(i, selection.Choice(n))
			}
		}
	})
}

// fillTo resizes a selection, which goes by estimates, until its true cost is near
// the goal, and then releases it.
func (p *tierPlan) fillTo(selection *extract.Selection, apply func()) {
	const rounds, nearEnough = 4, 0.03
	defer selection.Release()
	for round := 1; ; round++ {
		apply()
		over := p.Cost(p.layout()) - p.goal
		if round == rounds || over <= 0 && (round > 1 || -over < share(nearEnough, p.goal)) {
			return
		}
		selection.Resize(-over - round*max(p.goal/200, 1))
	}
}

// holdLastOutput keeps the output that the newest feedback answers whole, if it
// is small: feedback makes little sense without it.
func (p *tierPlan) holdLastOutput(lightest []pb.Tier) {
	i := len(p.before) - 2
	if i < 0 || lightest[i] != pb.Tier_TIER_RAW || p.before[i].First.IsFeedback() || !p.before[i+1].Last.IsFeedback() {
		return
	}
	if cost := p.estimate(p.before[i]); cost <= share(lastOutputShare, p.free) {
		p.after[i], p.held[i] = p.before[i], true
		p.free -= cost
	}
}

// sources returns the items to choose among or beside, and their indexes in the plan.
func (p *tierPlan) sources(lightest []pb.Tier) (sources []extract.Source, at []int) {
	analyzed := 0
	for i, e := range slices.Backward(p.before) {
		if e.IsFold() {
			continue
		}
		item := e.Item
		if analyzed += extract.Bytes(len(item.Raw)); analyzed > mostAnalyzed && !p.held[i] {
			p.after[i] = p.onlyKept(i)
			continue
		}
		source := extract.Source{
			Doc: p.doc(item), Place: item.Place, Tokens: item.Whole().Tokens(p.Counter),
			Lightest: lightest[i], Forced: p.kept[i],
		}
		switch {
		case p.held[i] && p.after[i].IsWhole():
			source.Use = extract.Shown
		case p.held[i]:
			source.Use, source.Forced = extract.Partial, p.after[i].Spans
		}
		sources, at = append(sources, source), append(at, i)
	}
	slices.Reverse(sources)
	slices.Reverse(at)
	return sources, at
}

func (p *tierPlan) entryFor(i int, choice extract.Choice) *layout.Entry {
	item := p.before[i].Item
	switch choice.Tier {
	case pb.Tier_TIER_FOLDED:
		return nil
	case pb.Tier_TIER_RAW:
		return item.Whole()
	}
	if e := p.showing(i, choice.Spans); e != nil {
		return e.AtTier(choice.Tier)
	}
	return noLonger(item.Show(layout.Form{Tier: choice.Tier, Spans: choice.Spans}))
}

// showing returns an entry that already shows just these spans, and so has been counted, or nil.
func (p *tierPlan) showing(i int, spans []layout.Span) *layout.Entry {
	for _, e := range [...]*layout.Entry{p.after[i], p.before[i]} {
		if e != nil && len(e.Spans) > 0 && e.Written.Text == "" && !e.ByModel && slices.Equal(e.Spans, spans) {
			return e
		}
	}
	return nil
}

// noLonger returns the item's own text in place of a form that markers make longer.
func noLonger(e *layout.Entry) *layout.Entry {
	if raw := e.Item.Raw; len(e.Text) >= len(raw) && e.Text != raw {
		return e.Item.Show(layout.Form{Tier: e.Tier, Spans: []layout.Span{{End: len(raw)}}})
	}
	return e
}

// shorten shows an item on its own within limit tokens, the preferred spans first.
func (c *Compactor) shorten(item *layout.Item, tier pb.Tier, limit int, preferred []layout.Span, background ...extract.Source) *layout.Entry {
	show := func(spans ...layout.Span) *layout.Entry {
		return item.Show(layout.Form{Tier: tier, Spans: layout.Tidy(item.Raw, spans)})
	}
	whole := item.Whole().Tokens(c.Counter)
	if whole <= limit {
		return show(layout.Span{End: len(item.Raw)})
	}
	source := extract.Source{Place: item.Place, Tokens: whole, Use: extract.Partial, Preferred: preferred, Usage: extract.Usage{Kind: item.Kind}}
	var selection *extract.Selection
	if item.Kind == layout.Plain {
		source.Doc = extract.Analyze(item.Raw)
		selection = extract.Select(nil, []extract.Source{source}, c.costs(0), limit)
	} else {
		source.Doc = c.doc(item)
		costs := extract.Costs{Marker: float32(c.Counter.Count("[… #100 lines 10-20]\n"))}
		selection = extract.SelectAny(nil, append(background, source), costs, limit)
	}
	for round := 1; ; round++ {
		e := show(selection.Choice(len(background)).Spans...)
		over := e.Tokens(c.Counter) - limit
		if len(e.Spans) == 0 || round > 8 {
			break
		}
		if over <= 0 {
			return e
		}
		selection.Resize(-over * round)
	}
	// Not one unit fits, so the start of one must do.
	start := 0
	if len(preferred) > 0 {
		start = preferred[0].Start
	}
	for room := limit; room > 0; {
		e := show(layout.Span{Start: start, End: start + c.Counter.Prefix(item.Raw[start:], room)})
		over := e.Tokens(c.Counter) - limit
		if over <= 0 {
			return e
		}
		room -= over
	}
	return markerOnly(item, tier)
}

// cutNewest distills an item that is too large to stay whole. Its `keep` lines
// come first, in up to half of the limit.
func (c *compaction) cutNewest(item *layout.Item, limit int) (*layout.Entry, *Request) {
	kept, cost := c.keepLines(item, limit/2)
	cut, request := c.Cut(item, limit-cost, c.Answers)
	if request != nil || len(kept) == 0 {
		return cut, request
	}
	return item.Show(layout.Form{Tier: pb.Tier_TIER_LOW, Spans: layout.Tidy(item.Raw, slices.Concat(cut.Spans, kept))}), nil
}
