package view

import (
	"math"
	"slices"
)

// cost is an amount of each thing that a view has a limit on.
type cost struct{ units, tokens, bytes int }

func (c cost) plus(d cost) cost {
	return cost{c.units + d.units, c.tokens + d.tokens, c.bytes + d.bytes}
}

func (c cost) minus(d cost) cost {
	return cost{c.units - d.units, c.tokens - d.tokens, c.bytes - d.bytes}
}

func (c cost) times(factor float64) cost {
	scale := func(n int) int { return int(math.Ceil(float64(n) * factor)) }
	return cost{scale(c.units), scale(c.tokens), scale(c.bytes)}
}

func (c cost) within(limit cost) bool {
	return c.units <= limit.units && c.tokens <= limit.tokens && c.bytes <= limit.bytes
}

// spanBytes is the most that one span of `kept` takes in a reply.
const spanBytes = 14

// mostPicks bounds the memory that a view of very short units takes to build.
const mostPicks = 1 << 18

// pick is a unit in the view.
type pick struct {
	number  int
	text    string // As shown: for a partial unit, its pieces and their markers.
	partial bool
	// forNext is set on a parent that was added for the pick after it, and goes with that.
	forNext bool
	cost    cost
}

// selection is a view being put together.
type selection struct {
	job   *Job
	picks []pick      // Most wanted first.
	index map[int]int // From a unit's number to its place in picks.
	// spent is an estimate, as tokens can merge where units join, until measure makes it exact.
	spent    cost
	marker   cost // Of the longest gap marker.
	warnings []string
	// worth ranks the values inside a long unit.
	worth func() []float32
	// mayCloseGaps lets units that nobody chose into a flat view, where they cost less than their marker.
	mayCloseGaps bool
}

func (j *Job) newSelection() *selection {
	s := &selection{job: j, index: map[int]int{}}
	s.worth = func() []float32 { return j.structure().worth() }
	s.marker = j.costOf(j.gapMarker(j.Last, j.Last+1), unlimited)
	s.marker.units = 0
	s.marker.bytes += spanBytes
	s.measure()
	return s
}

// costOf returns what one unit's text adds to a view. A count above maxTokens is not exact.
func (j *Job) costOf(text string, maxTokens int) cost {
	const short = 1 << 10
	c := cost{units: 1, bytes: len(text) + 1}
	switch {
	case j.MaxTokens == 0:
	case len(text) < short:
		c.tokens = j.Counter.Count(text + "\n") // The line break often shares a token.
	default:
		c.tokens = j.countUpTo(text, maxTokens) + 1
	}
	return c
}

func (s *selection) has(n int) bool {
	_, ok := s.index[n]
	return ok
}

// markersFor returns what showing units first to last adds in gap markers: one
// more if that splits a gap, one fewer if it closes one.
func (s *selection) markersFor(first, last int) cost {
	added := -1
	if first > s.job.First && !s.has(first-1) {
		added++
	}
	if last < s.job.Last && !s.has(last+1) {
		added++
	}
	return s.marker.times(float64(added))
}

func (s *selection) add(p pick) {
	p.cost.units, p.cost.bytes = 1, len(p.text)+1
	s.spent = s.spent.plus(p.cost).plus(s.markersFor(p.number, p.number))
	s.index[p.number] = len(s.picks)
	s.picks = append(s.picks, p)
}

// dropLast removes the least wanted pick.
func (s *selection) dropLast() {
	p := s.picks[len(s.picks)-1]
	s.picks = s.picks[:len(s.picks)-1]
	delete(s.index, p.number)
	s.spent = s.spent.minus(p.cost).minus(s.markersFor(p.number, p.number))
}

// measure makes spent exact.
func (s *selection) measure() {
	view, kept := s.render()
	s.spent = cost{len(s.picks), s.job.countUpTo(view, 2*min(s.job.MaxTokens, unlimited/2)), len(view) + spanBytes*len(kept)}
}

// settle drops picks until the view is exactly within limit. Those before
// floor are never dropped.
func (s *selection) settle(limit cost, floor int) {
	for s.measure(); !s.spent.within(limit) && len(s.picks) > floor; s.measure() {
		for !s.spent.within(limit) && len(s.picks) > floor {
			s.dropLast()
			for len(s.picks) > floor && s.picks[len(s.picks)-1].forNext {
				s.dropLast()
			}
		}
	}
}

func (s *selection) countWhole(numbers []int) int {
	count := 0
	for _, n := range numbers {
		if at, ok := s.index[n]; ok && !s.picks[at].partial {
			count++
		}
	}
	return count
}

func (s *selection) warn(warning string) {
	if !slices.Contains(s.warnings, warning) {
		s.warnings = append(s.warnings, warning)
	}
}
