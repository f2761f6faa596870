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

// The weights are fitted to runs of plain texts. These factors adapt them to message
// lists, where fitting weights of their own did worse on agents that they hadn't seen.
const (
	// replacedShare is left of a result that a later one replaces.
	replacedShare = 0.2
	// Calls seldom repeat the assistant's remarks, and often the prose of earlier calls.
	replyFactor, argumentProseFactor = 0.3, 2
	nameFactor                       = 0.6
	// A path is mostly made of names that count already, and a key is in a tool's schema.
	pathFactor, keyFactor = 0.1, 0.3
	// An id with letters is more often passed on than an amount or a date is.
	idFactor, numberFactor = 2, 0.5
	// linkFactor is for a value in the data of several items, which ties their records together.
	linkFactor = 3
	// What is far away fades more slowly than the weights say: by this much for each doubling.
	lineReach, nameReach = 0.15, 0.2
)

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

// lineChance returns the chance that a coming step repeats a unit.
func (s *source) lineChance(i int, features *Features) float32 {
	if s.Kind == layout.Plain {
		return features.chance(Model(s.role))
	}
	factor := exp(lineReach * log2(s.age+1))
	switch {
	case s.Kind == layout.Reply:
		factor *= replyFactor
	case s.Kind == layout.Arguments && s.Doc.units[i].marks&markProse != 0:
		factor *= argumentProseFactor
	}
	return factor * features.chance(Model(s.role))
}

// factorInMessages scales a name's worth.
func (f *fact) factorInMessages() float32 {
	factor := nameFactor * exp(nameReach*log2(f.lastSeen()+1))
	switch {
	case f.uses&useWholePath != 0:
		factor *= pathFactor
	case f.uses&useNumber != 0:
		factor *= numberFactor
	case f.uses&useDigits != 0:
		factor *= idFactor
	}
	switch {
	case f.uses&useKey != 0:
		factor *= keyFactor
	case f.uses&useData != 0 && f.items[0]+f.items[1] > 1:
		factor *= linkFactor
	}
	return factor
}
