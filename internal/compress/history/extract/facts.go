package extract

import (
	"math/bits"
	"slices"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// fact is what all the sources say of one term.
type fact struct {
	term
	// items counts the outputs and the feedback that hold it, and age is in
	// steps since the newest of each.
	items, age  [2]uint16
	occurrences uint16
	// smallest is the number of units in the smallest source that holds it.
	smallest uint16
	inInput  bool
	// given says that the prompt shows it whatever is chosen.
	given      bool
	lastSource int32
	// shown counts the chosen units that hold it, and seenAt marks a block that is being rated.
	shown, seenAt int32
	// recentUse is high if the last outputs mention it, and taskUse if the input does.
	recentUse, taskUse float32
	// bestLineScore is the highest chance among the units that hold it, and nearbyUse
	// the highest recentUse among their neighbours.
	bestLineScore, nearbyUse float32
	// sentenceRarity is how rare the words are in the rarest sentence that holds it.
	sentenceRarity float32
	worth          float32
}

// source is a Source with the state of the choice.
type source struct {
	Source
	// role is 0 for an output and 1 for feedback, and age is in steps.
	role, age int
	// ids are indexes into the facts, beside the Doc's terms.
	ids   []int32
	units []unitState
	tier  pb.Tier
	// limit is the most that its chosen units may cost, and spent what they do.
	limit, spent float32
	chosen       int
	// held sources have a place in the prompt even with nothing chosen.
	held bool
}

type unitState struct {
	// worth is that of the unit itself, while no copy of it is shown.
	worth float32
	// gain is its worth with its terms', when last looked at.
	gain float32
	// queued is the ratio under which it waits as a block's start, or 0.
	queued float32
	cost   float32
	chosen bool
	// paidAt marks a parent whose cost the block that is being rated has met.
	paidAt int32
}

func (s *source) open() bool { return s.held || s.chosen > 0 }

// index numbers terms by their hash, with open addressing.
type index struct {
	slots []int32
	shift int
}

func (x *index) reset(terms int) {
	size := bits.Len(uint(terms + terms/2 + 1))
	x.slots, x.shift = zeroed(x.slots, 1<<size), 32-size
}

// zeroed returns n zero values, in old's memory if they fit.
func zeroed[T any](old []T, n int) []T {
	list := slices.Grow(old[:0], n)[:n]
	clear(list)
	return list
}

// slot returns where a hash is or would go. A slot holds a fact's index plus 1.
func (x index) slot(facts []fact, hash uint32) *int32 {
	const golden = 2654435769
	for at := int(hash * golden >> x.shift); ; at = (at + 1) & (len(x.slots) - 1) {
		if id := x.slots[at]; id == 0 || facts[id-1].hash == hash {
			return &x.slots[at]
		}
	}
}

// gather reads the sources, oldest first, into facts.
func gather(input *Doc, sources []Source) *Selection {
	terms, units := 0, 0
	for _, src := range sources {
		terms, units = terms+len(src.Doc.terms), units+len(src.Doc.units)
	}
	s := released.Get().(*Selection)
	s.sources, s.facts = zeroed(s.sources, len(sources)), slices.Grow(s.facts, terms/2+1)
	s.ids, s.states = zeroed(s.ids, terms), zeroed(s.states, units)
	s.index.reset(terms)
	x, ids, states := s.index, s.ids, s.states
	for i, given := range sources {
		src := &s.sources[i]
		*src = source{Source: given, age: int(sources[len(sources)-1].Place.Step - given.Place.Step)}
		if given.Kind != layout.Plain {
			src.age = given.Distance
		}
		if given.Place.IsFeedback() {
			src.role = 1
		}
		src.ids, ids = ids[:len(given.Doc.terms)], ids[len(given.Doc.terms):]
		src.units, states = states[:len(given.Doc.units)], states[len(given.Doc.units):]
		for t, term := range given.Doc.terms {
			slot := x.slot(s.facts, term.hash)
			if *slot == 0 {
				s.facts = append(s.facts, fact{term: term, lastSource: -1, smallest: most16})
				*slot = int32(len(s.facts))
			}
			src.ids[t] = *slot - 1
			s.facts[*slot-1].note(term, src, int32(i))
		}
	}
	if input != nil {
		for _, term := range input.terms {
			if id := *x.slot(s.facts, term.hash); id > 0 {
				s.facts[id-1].inInput, s.facts[id-1].given = true, true
			}
		}
	}
	return s
}

const most16 = 1<<16 - 1

func (f *fact) note(t term, src *source, index int32) {
	f.uses |= t.uses
	f.kind = min(f.kind, t.kind)
	f.occurrences = min(f.occurrences, most16-1) + 1
	if f.lastSource == index {
		return
	}
	f.lastSource = index
	f.items[src.role] = min(f.items[src.role], most16-1) + 1
	if age := uint16(min(src.age, most16)); f.items[src.role] == 1 || age < f.age[src.role] {
		f.age[src.role] = age
	}
	f.smallest = uint16(min(int(f.smallest), len(src.units)))
	f.given = f.given || src.Use == Shown
}

// lastSeen is the age of the newest item that holds the fact.
func (f *fact) lastSeen() int {
	switch {
	case f.items[0] == 0:
		return int(f.age[1])
	case f.items[1] == 0:
		return int(f.age[0])
	}
	return int(min(f.age[0], f.age[1]))
}

// recency is 1 for a fact in the last step's item of a role, and 0 for one in none.
func (f *fact) recency(role int) float32 {
	if f.items[role] == 0 {
		return 0
	}
	return 1 / (1 + float32(f.age[role])/2)
}
