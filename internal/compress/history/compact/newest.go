package compact

import (
	"slices"

	"github.com/lineval/lineval/internal/compress/distill/view"
	"github.com/lineval/lineval/internal/compress/history/extract"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Shares of the room for the newest step of a message list.
const (
	// mostFixedShare is the most for what can't be shortened: reasoning and media.
	mostFixedShare = 0.8
	// leastResultShare is what its results get beside that.
	leastResultShare = 0.12
)

// CutNewest fits a message list by shortening only its newest step's results,
// which leaves the provider's cache and the signed reasoning intact. It reports
// false if that would cut them further than a compaction does.
func (c *Compactor) CutNewest(in Input) (layout.Layout, bool) {
	run, l := &compaction{Compactor: c, Input: in}, in.Layout
	older := l.Entries[:run.newestStart(l.Entries)]
	left := in.Room - in.Cost(layout.Layout{Entries: older, Quoted: l.Quoted})
	if left < share(wholeShare, in.Room) {
		return l, false
	}
	newest := run.fitStep(max(share(wholeShare, in.Room), left-(in.Room-run.target())))
	l.Entries = slices.Concat(older, newest.Entries)
	return l, newest.Quoted == 0 && in.Cost(l) <= in.Room
}

// newestStart returns the index of the first entry of the newest step.
func (c *compaction) newestStart(entries []*layout.Entry) int {
	step, start := c.Items[len(c.Items)-1].Step, len(entries)
	for start > 0 && entries[start-1].Last.Step == step {
		start--
	}
	return start
}

// newestItems returns the items of the newest step.
func (c *compaction) newestItems() []*layout.Item {
	start := len(c.Items) - 1
	for start > 0 && c.Items[start-1].Step == c.Items[start].Step {
		start--
	}
	return c.Items[start:]
}

// fitStep shows the newest step in about limit tokens. It stays in its messages
// if the assistant's part can stay as it is, and else goes to the digest.
func (c *compaction) fitStep(limit int) layout.Layout {
	items := c.newestItems()
	step := layout.Layout{Entries: make([]*layout.Entry, len(items))}
	own := 0
	for i, item := range items {
		if step.Entries[i] = item.Whole(); !item.IsFeedback() {
			own += item.Whole().Tokens(c.Counter)
		}
	}
	if c.Cost(step) <= limit {
		return step
	}
	for i, item := range items {
		if item.IsFeedback() {
			step.Entries[i] = c.shortest(item)
		}
	}
	if own > limit || c.Cost(step) > max(limit, share(mostFixedShare, c.Room)) {
		for i, item := range items {
			if step.Entries[i] = c.shortest(item); item.Call != nil || !item.IsFeedback() {
				step.Quoted = item.Key
			}
		}
	}
	c.growStep(step, limit)
	return step
}

// shortest shows an item as a marker, or a call as its line.
func (c *compaction) shortest(item *layout.Item) *layout.Entry {
	least := markerOnly(item, pb.Tier_TIER_HIGH)
	if item.Kind == layout.Arguments {
		least = item.Show(layout.Form{Tier: pb.Tier_TIER_HIGH, Spans: []layout.Span{item.FirstLine()}})
	}
	if item.Kind != layout.Media && len(least.Text) >= len(item.Raw) {
		return item.Whole()
	}
	return least
}

// growStep gives the room that a step has left to its shortened items: first to
// the user's words and the pages that the model asked for, then to media, and
// then evenly to the rest.
func (c *compaction) growStep(step layout.Layout, limit int) {
	var first, media, rest []int
	for i, e := range step.Entries {
		switch item := e.Item; {
		case e.IsWhole():
		case item.Kind == layout.Media:
			media = append(media, i)
		case item.Kind == layout.Typed || item.Kind == layout.Result && item.Call != nil && item.Call.IsPeek:
			first = append(first, i)
		default:
			rest = append(rest, i)
		}
	}
	least := share(leastResultShare, c.Room)
	spare := func() int { return min(max(limit-c.Cost(step), least), c.Room-least/2-c.Cost(step)) }
	c.divide(step, first, spare()-min(len(rest), 1)*least/2)
	for _, i := range slices.Backward(media) {
		marker := step.Entries[i]
		if step.Entries[i] = marker.Item.Whole(); c.Cost(step) > max(limit, share(mostFixedShare, c.Room)) {
			step.Entries[i] = marker
		}
	}
	c.divide(step, rest, spare())
}

// divide shares spare tokens evenly among some of a step's entries.
func (c *compaction) divide(step layout.Layout, among []int, spare int) {
	claims := make([]Claim, len(among))
	for n, i := range among {
		e := step.Entries[i]
		claims[n] = Claim{Least: e.Tokens(c.Counter), Want: e.Item.Whole().Tokens(c.Counter), Copies: 1}
		spare += min(claims[n].Least, claims[n].Want)
	}
	for n, limit := range Divide(spare, claims) {
		item := step.Entries[among[n]].Item
		switch {
		case limit >= claims[n].Want:
			step.Entries[among[n]] = item.Whole()
		case limit > claims[n].Least:
			step.Entries[among[n]] = c.shorten(item, pb.Tier_TIER_LOW, limit, c.core(item, limit), c.background()...)
		}
	}
}

// core returns what must stay of an item that the model hasn't read: its `keep`
// lines, the two ends of the user's words, and what Distill finds in a result.
func (c *compaction) core(item *layout.Item, limit int) []layout.Span {
	spans, _ := c.keepLines(item, limit/2)
	switch item.Kind {
	case layout.Arguments:
		spans = append(spans, item.FirstLine())
	case layout.Typed, layout.Reply:
		end := c.Counter.Prefix(item.Raw, limit/4)
		spans = append(spans, layout.Span{End: end}, layout.Span{Start: split.RuneStart(item.Raw, len(item.Raw)-end), End: len(item.Raw)})
	case layout.Result:
		req := &pb.DistillRequest{MaxTokens: int32(max(limit/3, min(limit, 60*c.perToken()))), Tokenizer: c.Counter.Name(), Flat: true}
		if job, err := view.New(item.Raw, req); err == nil && c.doc(item).Format() == split.Lines {
			spans = append(spans, spansOf(item.Raw, job.Offline())...)
		}
	}
	return layout.Tidy(item.Raw, spans)
}

// background returns what the assistant and the user have said lately, which
// tells what the model is looking for.
func (c *compaction) background() []extract.Source {
	const steps, mostBytes = 8, 64 << 10
	var sources []extract.Source
	newest, read := c.Items[len(c.Items)-1].Step, 0
	for _, item := range slices.Backward(c.Items) {
		if item.Step <= newest-steps {
			break
		}
		if item.Kind != layout.Result && read+len(item.Raw) <= mostBytes {
			read += len(item.Raw)
			usage := extract.Usage{Kind: item.Kind, Distance: int(newest - item.Step)}
			sources = append(sources, extract.Source{Doc: c.doc(item), Place: item.Place, Use: extract.Background, Usage: usage})
		}
	}
	slices.Reverse(sources)
	return sources
}
