package extract

import (
	"github.com/lineval/lineval/internal/compress/history/layout"
)

// Usage is what the calls of a message list say of one of its items.
type Usage struct {
	Kind layout.Kind
	// Distance is in steps since the item was made, or a call last named its target.
	Distance int
	// Replaced says that the same call was made again later.
	Replaced bool
}

// replacedShare is what is left of the worth of a result that a later one replaces.
const replacedShare = 0.2

// SelectAny is Select for a message list, where any piece of any item may be
// shown. It sets no tiers.
func SelectAny(input *Doc, sources []Source, costs Costs, room int) *Selection {
	s := weigh(input, sources)
	s.costs, s.room = costs, float32(room)
	s.start()
	s.seed()
	s.fill()
	return s
}

// modelFor returns the weights that rate a source's lines, and its names.
func (s *source) modelFor() (lines, names Model) {
	if s.Kind == layout.Plain {
		return Model(s.role), Names
	}
	return MessageOutputLines + Model(s.role), MessageNames
}

// addMessageFeatures fills in what only a message list can tell of a unit.
func (s *Selection) addMessageFeatures(features *Features, src *source, i int) {
	u := src.Doc.units[i]
	is := func(m marks) float32 { return flag(u.marks&m != 0) }
	copy(features[plainFeatures:], []float32{
		flag(src.Kind == layout.Arguments || src.Kind == layout.Typed), log2(src.Distance + 1), flag(src.Distance < src.age),
		is(markData), is(markListed), is(markHeading), log2(len(src.units)), log2(i + 1),
	})
}

// addMessageFeatures fills in what only a message list can tell of a name.
func (f *fact) addMessageFeatures(features *Features) {
	in := func(kind layout.Kind) float32 { return flag(f.sourceKinds&(1<<kind) != 0) }
	is := func(u uses) float32 { return flag(f.uses&u != 0) }
	copy(features[nameFeatures:], []float32{
		in(layout.Arguments), in(layout.Reply), in(layout.Typed), log2(f.distance + 1),
		is(useDigits), is(useNumber), is(useWholePath), is(useKey), is(useData), is(useData) * (1 - is(useKey)),
		in(layout.Arguments) * is(useData), in(layout.Reply) * is(useData),
	})
}
