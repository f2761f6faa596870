package extract

import "github.com/lineval/lineval/internal/compress/history/layout"

// longestBlock is in units. Longer passages are built from neighbouring blocks.
const longestBlock = 12

// leastGain is for each token of a unit that repeats what is shown, where it is
// better to go on than to leave room unused.
const leastGain = 1e-7

// block is a run of units of one source, first and last included.
type block struct {
	source, first, last int32
	// cost is text, and the change in markers.
	gain, cost, text float32
	// ratio is about gain over cost.
	ratio float32
}

// openingCost is what a source costs as a marker alone, where it was folded.
func (s *Selection) openingCost(i int) float32 {
	src := &s.sources[i]
	if src.Kind != layout.Plain {
		return float32(src.Heading) + s.costs.Marker
	}
	folds := float32(-1)
	for _, direction := range [...]int{-1, 1} {
		n := i + direction
		if n >= 0 && n < len(s.sources) && (!s.sources[n].open() || s.sources[n].Place.Step*int32(direction) > src.Place.Step*int32(direction)+1) {
			folds++
		}
	}
	return s.costs.Entry + s.costs.Marker + s.costs.Step + float32(max(folds, 0)*s.costs.Marker)
}

// gapBefore reports whether a marker would stand before unit u if it were chosen.
func (s *source) gapBefore(u int) bool {
	return u > 0 && (!s.units[u-1].chosen || s.Doc.units[u].marks&markAfterSkip != 0)
}

func (s *source) gapAfter(u int) bool {
	return u+1 < len(s.units) && (!s.units[u+1].chosen || s.Doc.units[u+1].marks&markAfterSkip != 0)
}

// gainOf returns what a unit adds to the prompt and to the block that is being rated.
func (s *Selection) gainOf(src *source, u int) float32 {
	from, to := src.Doc.termsOf(u)
	var gain float32
	for n, id := range src.ids[from:to] {
		f := &s.facts[id]
		switch {
		case f.shown > 0 || f.seenAt == s.visit:
			if n == 0 {
				return flag(src.Use == Partial) * leastGain * src.units[u].cost
			}
		case n == 0:
			gain += src.units[u].worth
		default:
			gain += f.worth
		}
		f.seenAt = s.visit
	}
	if src.Replaced {
		return gain * replacedShare
	}
	return gain
}

// measure returns the cost of a block, and no gain.
func (s *Selection) measure(i, first, last int) block {
	src := &s.sources[i]
	b := block{source: int32(i), first: int32(first), last: int32(last)}
	b.cost = (flag(src.gapBefore(first)) + flag(src.gapAfter(last)) - 1) * s.costs.Marker
	for u := first; u <= last; u++ {
		b.cost += src.units[u].cost
	}
	return b
}

// bestFrom returns the best block that starts at a unit and has room. Its ratio
// is 0 if there is none. Unless it is exact, it goes by the units' last known gains.
func (s *Selection) bestFrom(i, first int, exact bool) block {
	s.visit++
	src := &s.sources[i]
	best := block{source: int32(i), first: int32(first)}
	beside := (flag(src.gapBefore(first)) - 1) * s.costs.Marker
	if !src.open() {
		beside += s.openingCost(i)
	}
	var gain, text float32
	room, limit := s.room-s.spent, src.limit-src.spent
	for u := first; u < min(first+longestBlock, len(src.units)); u++ {
		unit := &src.units[u]
		if src.Doc.parents != nil {
			beside += s.parentCost(src, first, u)
		}
		if text += unit.cost; unit.chosen || text+beside > room || text > limit && text+beside > 0 {
			break
		}
		if exact {
			unit.gain = s.gainOf(src, u)
		}
		gain += unit.gain
		markers := beside
		if src.gapAfter(u) {
			markers += s.costs.Marker
		}
		// A gap that is shorter than its marker is always closed.
		cost := text + markers
		ratio := (gain + flag(cost <= 0)) / max(cost, text/4)
		if ratio > best.ratio && cost <= room && (text <= limit || cost <= 0) {
			best.last, best.gain, best.cost, best.text, best.ratio = int32(u), gain, cost, text, ratio
		}
		if u+1 < len(src.units) && src.Doc.units[u+1].marks&markAfterSkip != 0 {
			break
		}
	}
	return best
}
