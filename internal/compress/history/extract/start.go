package extract

import (
	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// partialShare is the most of the room that a Partial source gets while others want
// it, since what they lose by folding never comes back.
const partialShare = 0.6

// start clears the choice, and takes what the tiers and forced spans call for.
func (s *Selection) start() {
	s.spent, s.picks = 0, nil
	for i := range s.facts {
		s.facts[i].shown = int32(flag(s.facts[i].given))
	}
	for i := range s.sources {
		s.sources[i].reset(s.costs)
		if s.sources[i].Use == Partial && len(s.sources) > 1 && s.sources[i].Kind == layout.Plain {
			s.sources[i].limit = partialShare * s.room
		}
	}
	for i := range s.sources {
		switch src := &s.sources[i]; {
		case !src.Use.isChosenFrom():
		case src.tier == pb.Tier_TIER_RAW:
			s.takeWhole(i)
		case src.Use == Partial || len(src.Forced) > 0 || src.tier == pb.Tier_TIER_LOW || src.tier == pb.Tier_TIER_MEDIUM:
			s.spent += s.openingCost(i)
			src.held = true
			src.eachWithin(src.Forced, func(u int) {
				if !src.units[u].chosen {
					s.take(s.measure(i, u, u))
				}
			})
		}
	}
	s.picks, s.forced = s.picks[:0], s.spent
}

// growPartial lets a Partial source have the room that the others have left.
func (s *Selection) growPartial() {
	for i := range s.sources {
		if src := &s.sources[i]; src.Use == Partial && len(s.sources) > 1 {
			src.limit = src.limitAt(src.tier, s.costs)
			s.seed()
			s.fill()
		}
	}
}

// showHeld gives an item at a lighter tier at least its best lines, if the
// free choice took nothing of it.
func (s *Selection) showHeld(free []block) {
	taken := make([]bool, len(s.sources))
	for _, b := range free {
		taken[b.source] = taken[b.source] || b.gain >= s.price*b.cost
	}
	for i := range s.sources {
		if src := &s.sources[i]; src.held && src.chosen == 0 && src.Use == Tiered && !taken[i] {
			s.takeBestOf(i)
		}
	}
}

// releaseEmpty lets each role's oldest lighter sources fold, if they have nothing new to show.
func (s *Selection) releaseEmpty() {
	var settled [2]bool
	for i := range s.sources {
		switch src := &s.sources[i]; {
		case src.Use != Tiered || src.tier == high || settled[src.role]:
		case src.held && src.chosen == 0 && src.tier != raw && len(src.Forced) == 0:
			src.held, src.tier, src.limit = false, high, src.limitAt(high, s.costs)
			s.spent -= s.openingCost(i)
		default:
			settled[src.role] = true
		}
	}
}

func (s *source) reset(costs Costs) {
	s.held, s.chosen, s.spent = s.Use == Shown, 0, 0
	if s.Use == Partial {
		s.tier = pb.Tier_TIER_LOW
	}
	s.limit = s.limitAt(s.tier, costs)
	perByte := float32(s.Tokens) / float32(max(len(s.Doc.text), 1))
	end := int32(-1)
	for i, u := range s.Doc.units {
		// A unit pays for the blank lines before it, though it may not need to.
		if u.marks&markAfterSkip != 0 || u.start-end > longestUnit && i == 0 {
			end = u.start - 1
		}
		s.units[i].chosen, s.units[i].cost = false, float32(u.end-end)*perByte
		if s.Doc.parents != nil {
			s.units[i].cost = float32(u.tokens)
		}
		end = u.end
	}
}

func (s *Selection) takeWhole(i int) {
	src := &s.sources[i]
	if !src.open() {
		s.spent += s.openingCost(i)
	}
	src.held, src.tier = true, pb.Tier_TIER_RAW
	for first := 0; first < len(src.units); first++ {
		if !src.units[first].chosen {
			s.take(s.measure(i, first, first))
		}
	}
}

func (s *Selection) takeBestOf(i int) {
	src := &s.sources[i]
	limit := src.limit
	src.limit = min(limit, s.costs.High)
	var best block
	for first := range src.units {
		if b := s.bestFrom(i, first, true); b.ratio > best.ratio {
			best = b
		}
	}
	if src.limit = limit; best.ratio > 0 {
		s.take(best)
	}
}
