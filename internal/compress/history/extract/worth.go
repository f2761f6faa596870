package extract

import (
	"math"

	"github.com/lineval/lineval/internal/compress/history/layout"
)

// What things are worth, where a line that is sure to be used again is 1.
const (
	nameWorth = 1.6
	// The fitted chances come from coding agents, who seldom quote a date or an
	// amount, so prose has worths of its own, which fade slowly. Those of facts
	// and words are for a role that writes nothing but prose.
	factWorth   = 0.4
	figureWorth = 0.002
	wordWorth   = 0.012
	// taskWorth is shared among the input's words, so a short question says most about what matters.
	taskWorth = 3
	// errorWorth is for a line of feedback that reports an error.
	errorWorth = 0.05
	// plainWorth is for each 50 bytes of anything new.
	plainWorth = 0.004
	// unreadWorth is added for each 50 bytes of an item that the eval hasn't seen yet.
	unreadWorth    = 0.02
	preferredWorth = 100
)

// weigh gives every unit and term its worth.
func weigh(input *Doc, sources []Source) *Selection {
	s := gather(input, sources)
	if len(sources) == 0 {
		return s
	}
	prosy := s.proseShare()
	perTaskWord := taskWordWorths(input, sources)
	s.eachUnit(func(src *source, i int, features *Features) float32 {
		chance := src.lineChance(i, features)
		if src.Doc.units[i].marks&markProse != 0 {
			// People go back to what a sentence said, and not to its wording.
			chance *= 1 - float32(max(prosy[0], prosy[1])*0.8)
			s.rateSentence(src, i)
		}
		src.units[i].worth = src.unitWorth(i, chance) + float32(perTaskWord[src.role]*s.taskWords(src, i))
		return chance
	})
	for i := range s.facts {
		if f := &s.facts[i]; !f.given {
			f.worth = f.termWorth(max(prosy[0]*flag(f.items[0] > 0), prosy[1]*flag(f.items[1] > 0)))
			if f.kind == kindName && sources[0].Kind != layout.Plain {
				f.worth *= f.factorInMessages()
			}
		}
	}
	for i := range s.sources {
		src := &s.sources[i]
		src.eachWithin(src.Preferred, func(u int) { src.units[u].worth += preferredWorth * float32(src.Doc.units[u].width) })
	}
	return s
}

// wordUse is the weight of an ordinary word in recentUse, where a name's is 1.
const wordUse = 0.4

// eachUnit asks for the chance of each unit that may be chosen, and passes that on to its terms.
func (s *Selection) eachUnit(chanceOf func(src *source, i int, features *Features) float32) {
	for i := range s.facts {
		if f := &s.facts[i]; f.kind != kindUnit {
			specific := 1 / float32(math.Sqrt(float64(max(f.occurrences, 4))/4))
			if f.kind != kindName {
				specific *= wordUse
			}
			f.recentUse, f.taskUse = f.recency(0)*specific*flag(f.items[0]+f.items[1] > 1), flag(f.inInput)*specific
		}
	}
	var own, around []signals
	var features Features
	for n := range s.sources {
		src := &s.sources[n]
		if !src.Use.isChosenFrom() {
			continue
		}
		own = own[:0]
		for i := range src.units {
			own = append(own, s.signalsOf(src, i))
		}
		around = append(around[:0], own...)
		spread(own, around)
		for i := range src.units {
			features = s.unitFeatures(src, i, own[i], around[i])
			chance := chanceOf(src, i, &features)
			from, to := src.Doc.termsOf(i)
			for _, id := range src.ids[from+1 : to] {
				f := &s.facts[id]
				f.bestLineScore, f.nearbyUse = max(f.bestLineScore, chance), max(f.nearbyUse, around[i].recentUse)
			}
		}
	}
}

func (s *source) unitWorth(i int, chance float32) float32 {
	u := s.Doc.units[i]
	// A short line, such as a closing bracket, tells little by itself.
	const leastWidth = 20
	fullness := min(float32(u.width)/leastWidth, 1)
	worth := chance * fullness * fullness * fullness * fullness
	fresh := 1 / (1 + float32(s.age))
	if u.marks&markError != 0 && s.role == 1 && u.marks&markIndented == 0 {
		worth += float32(errorWorth * fresh)
	}
	perLine := float32(plainWorth * fresh)
	if s.Use == Partial {
		perLine += unreadWorth
	}
	return worth + float32(perLine*float32(u.width))/50
}

func (f *fact) termWorth(prosy float32) float32 {
	fading := 1 / (1 + log2(f.lastSeen()+1)/4)
	switch f.kind {
	case kindName:
		return nameWorth * new(f.features()).chance(Names)
	case kindFact:
		return factWorth * f.sentenceRarity * prosy * fading
	case kindFigure:
		return figureWorth * fading
	case kindWord:
		// A short word, or one that many items use, is of the language and not of the subject.
		worth := wordWorth * float32(min(f.length, 12)) / 6
		if f.uses&(useCapital|useLowerCase) == useCapital {
			// It has only opened sentences, so it may be a name.
			worth = factWorth / 10
		}
		return worth * prosy * fading / float32(max(f.items[0]+f.items[1], 2)-1)
	}
	return 0
}

// eachWithin visits the units that lie mostly within spans, which are in order.
func (s *source) eachWithin(spans []layout.Span, visit func(i int)) {
	for i, u := range s.Doc.units {
		middle := int(u.start+u.end) / 2
		for len(spans) > 0 && spans[0].End <= middle {
			spans = spans[1:]
		}
		if len(spans) == 0 {
			return
		}
		if spans[0].Start <= middle {
			visit(i)
		}
	}
}
