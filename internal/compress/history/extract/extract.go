// Package extract chooses what to show of a history's items, with no model.
//
// Each line, name, number and word has a worth: the chance that a coming step
// uses it, from where and how lately it has appeared. It counts once, and not
// at all if the input or a whole item already shows it. Blocks of lines are
// then taken by worth for their cost, markers included, so neighbours are cheap
// and the result reads in passages. Tiers are fitted to that choice.
package extract

import (
	"sync"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Source is one item of the history.
type Source struct {
	Doc   *Doc
	Place layout.Place
	// Tokens counts its whole text.
	Tokens int
	Use    Use
	// Usage and Heading are for an item of a message list. Heading is the cost
	// of the line that names it, if any of it is shown.
	Usage
	Heading int
	// Lightest is the lightest tier that a Tiered source may have.
	Lightest pb.Tier
	// Forced spans are shown whatever they cost. Preferred ones come before any others.
	Forced, Preferred []layout.Span
}

// Use says what may be done with a source.
type Use int

// The uses.
const (
	// Tiered is given a tier, and shown as far as that allows, or folded.
	Tiered Use = iota
	// Partial is shown in part, as far as it is worth it, and counts as low.
	Partial
	// Shown is in the prompt whole, at no cost here.
	Shown
	// Background isn't chosen from, and only tells what the work is about.
	Background
)

func (u Use) isChosenFrom() bool { return u < Shown }

// Costs are in tokens.
type Costs struct {
	// Marker stands for a gap, with its line break. Entry is what an item costs
	// beside its text, and Step what its first marker costs more than the others.
	Marker, Entry, Step float32
	// High is the most that the high tier shows: a line or two.
	High float32
}

// Choice is how a source is shown.
type Choice struct {
	Tier  pb.Tier
	Spans []layout.Span
}

// Selection is a choice under way.
type Selection struct {
	costs   Costs
	sources []source
	facts   []fact
	picker
	// The sources' ids and units are slices of these.
	ids    []int32
	states []unitState
	index  index
}

// released keeps the memory of selections, which is most of what a compaction allocates.
var released = sync.Pool{New: func() any { return &Selection{} }}

// Release lets a later selection use this one's memory. Its choices stay valid.
func (s *Selection) Release() {
	clear(s.sources)
	*s = Selection{sources: s.sources, facts: s.facts[:0], picker: picker{queue: s.queue[:0]}, ids: s.ids, states: s.states, index: s.index}
	released.Put(s)
}

// Select chooses among sources, oldest first, for about room tokens. The input
// may be nil.
func Select(input *Doc, sources []Source, costs Costs, room int) *Selection {
	s := weigh(input, sources)
	s.costs = costs
	s.room = float32(room)
	s.start()
	s.seed()
	s.fill()
	if free := s.picks; s.fitTiers() {
		s.start()
		s.showHeld(free)
		s.retake(free)
		s.releaseEmpty()
		s.seed()
		s.fill()
	}
	s.growPartial()
	s.useLeftover()
	return s
}

// Resize adds to the room or takes from it, once the true cost is known.
func (s *Selection) Resize(by int) {
	if s.room = s.spent + float32(by); by < 0 {
		s.undo()
		s.seed()
	}
	s.fill()
}

// Choice returns how the source at an index is shown.
func (s *Selection) Choice(index int) Choice {
	src := &s.sources[index]
	switch {
	case src.tier == pb.Tier_TIER_RAW:
		return Choice{Tier: src.tier}
	case !src.open():
		return Choice{Tier: pb.Tier_TIER_FOLDED}
	}
	spans := src.Doc.spansOf(func(i int) bool { return src.units[i].chosen })
	return Choice{Tier: src.tier, Spans: layout.Tidy(src.Doc.text, append(spans, src.Forced...))}
}

// spansOf returns a span for each run of chosen units.
func (d *Doc) spansOf(chosen func(i int) bool) []layout.Span {
	var spans []layout.Span
	for i, u := range d.units {
		switch {
		case !chosen(i):
		case i > 0 && chosen(i-1) && u.marks&markAfterSkip == 0 && d.adjoins(i):
			spans[len(spans)-1].End = int(u.end)
		default:
			spans = append(spans, u.span())
		}
	}
	return spans
}
