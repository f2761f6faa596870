package view

import (
	"slices"
	"sync"

	"github.com/lineval/lineval/internal/compress/distill/salience"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// These bound the memory that an outline takes. A longer text is only lines.
const mostStructuredUnits, mostStructuredBytes = 4 << 20, 128 << 20

// structure is a text's outline, tied to its units.
type structure struct {
	*split.Outline
	// unitOf has each piece's unit. What lies outside the units counts as the nearest one's.
	unitOf []int32
	worth  func() []float32
	groups func() []int32
}

// newStructure returns nil where units are chosen each by itself.
func (j *Job) newStructure() *structure {
	if j.req.GetFlat() || j.req.GetFollow() || j.Text.Kind() == pb.TextUnit_TEXT_UNIT_SENTENCE ||
		j.total() == 0 || j.Text.Len() > mostStructuredUnits || len(j.Text.Source()) > mostStructuredBytes {
		return nil
	}
	o := split.Parse(j.Text.Source())
	s := &structure{Outline: o, unitOf: j.Text.UnitsOf(o.Pieces)}
	s.worth = sync.OnceValue(func() []float32 { return salience.ScorePieces(o, j.req.GetQuestion(), j.roomInLines()) })
	s.groups = sync.OnceValue(func() []int32 { return salience.Groups(o) })
	return s
}

// roomInLines is about how many lines the budget holds.
func (j *Job) roomInLines() int {
	const typicalLineTokens = 25
	limit := j.limits()
	return min(limit.units, limit.tokens/typicalLineTokens+1, mostPicks)
}

// piecesOf returns the range of the pieces in units first to last.
func (s *structure) piecesOf(first, last int) (from, to int) {
	from, _ = slices.BinarySearch(s.unitOf, int32(first))
	to, _ = slices.BinarySearch(s.unitOf, int32(last+1))
	return from, to
}

// missingParents returns the units that unit n needs and that aren't shown. It
// is not ok if they are more than most.
func (j *Job) missingParents(n int, shown func(int) bool, most int) (missing []int, ok bool) {
	s := j.structure()
	if s == nil || j.Text.Kind() != pb.TextUnit_TEXT_UNIT_LINE {
		return nil, true
	}
	var seen map[int]bool
	for done, unit := 0, n; ; done, unit = done+1, missing[done] {
		from, to := s.piecesOf(unit, unit)
		for _, piece := range s.Pieces[from:to] {
			if piece.Parent == split.None {
				continue
			}
			if parent := int(s.unitOf[piece.Parent]); parent != n && parent >= j.First && !seen[parent] && !shown(parent) {
				if seen == nil {
					seen = map[int]bool{}
				}
				missing, seen[parent] = append(missing, parent), true
			}
		}
		if len(missing) > most || done == len(missing) {
			return missing, len(missing) <= most
		}
	}
}

// withParents returns these units and their parents, in order.
func (j *Job) withParents(units []int) []int {
	all := map[int]bool{}
	var list []int
	for _, n := range units {
		missing, _ := j.missingParents(n, func(n int) bool { return all[n] }, unlimited)
		for _, unit := range append(missing, n) {
			list, all[unit] = append(list, unit), true
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// Parents returns the parents of a unit, or of a value where the job is ByValues, in order.
func (j *Job) Parents(n int) []int {
	const most = 64
	var parents []int
	if j.ByValues() {
		for parent := range j.structure().Parents(n - 1) {
			if parents = append(parents, parent+1); len(parents) == most {
				break
			}
		}
	} else {
		parents, _ = j.missingParents(n, func(int) bool { return false }, most)
	}
	slices.Sort(parents)
	return parents
}

// HasStructure reports whether the text is ranked by its structure, and not as a log.
func (j *Job) HasStructure() bool { return j.structure() != nil && j.structure().Format != split.Lines }

// rankByStructure returns the best units among some, best first. A unit is worth its best piece.
func (j *Job) rankByStructure(worth []float32, among func(int) bool) []salience.Unit {
	s := j.structure()
	byUnit, plain := make([]float32, j.Last+1), make([]bool, j.Last+1)
	plainCount := 0
	from, to := s.piecesOf(j.First, j.Last)
	for i := from; i < to; i++ {
		n, piece := s.unitOf[i], s.Pieces[i]
		byUnit[n] = max(byUnit[n], worth[i])
		if piece.Format == split.Lines && piece.Role == split.Content && piece.Container == split.None {
			plain[n] = true
			plainCount++
		}
	}
	if plainCount > 0 && among == nil {
		// What a command prints around its data, such as an error, is ranked as a log is.
		for _, unit := range j.rank(func(n int) bool { return plain[n] }, min(plainCount, j.roomInLines()/3+1), false) {
			byUnit[unit.Number] = max(byUnit[unit.Number], salience.WorthPlain+float32(unit.Worth))
		}
	}
	// Many may fail to fit with their parents, so there are more than would fill the budget.
	best := salience.NewShortlist(4 * j.mostUnits())
	for n := j.First; n <= j.Last; n++ {
		if among == nil && byUnit[n] > 0 || among != nil && among(n) {
			best.Add(salience.Unit{Number: n, Worth: float64(byUnit[n])})
		}
	}
	return best.Units()
}

// fillInOrder adds units, best first, each with its parents. A long one gets a
// share of the budget that falls with its place, so that many are seen.
func (s *selection) fillInOrder(ranked []salience.Unit, limit cost) {
	const mostMisses, leastShare, leastTokens = 200, 1.0 / 24, 120
	floor := len(s.picks)
	// The first pass guesses what markers cost; the second spends what that left.
	for range 2 {
		before, misses := len(s.picks), 0
		for place, unit := range ranked {
			if s.spent.units >= limit.units || misses > mostMisses {
				break
			}
			share := limit.times(max(1/float64(3*(place+1)), leastShare))
			rest := limit.minus(s.spent).times(1 / float64(len(ranked)-place))
			share = cost{limit.units, max(share.tokens, rest.tokens, leastTokens), limit.bytes}
			if !s.has(unit.Number) && !s.addWithParents(unit.Number, share, limit) {
				misses++
			}
		}
		if len(s.picks) == before {
			break
		}
		s.settle(limit, floor)
	}
	if len(s.picks) == floor && len(ranked) > 0 {
		s.addOutermost(ranked[0].Number, limit)
	}
}

// addOutermost shows what it can of the way to a unit that doesn't fit with its parents.
func (s *selection) addOutermost(n int, limit cost) {
	floor := len(s.picks)
	for _, unit := range s.job.withParents([]int{n}) {
		if !s.has(unit) && !s.addWithParents(unit, limit.minus(s.spent).minus(s.marker.times(2)), limit) {
			break
		}
	}
	s.settle(limit, floor)
}

// addWithParents adds a unit and its parents, or nothing. Each is shortened if it costs more than share.
func (s *selection) addWithParents(n int, share, limit cost) bool {
	room := limit.minus(s.spent)
	missing, ok := s.job.missingParents(n, s.has, min(room.units-1, room.tokens))
	if !ok || room.units < 1 {
		return false
	}
	share.tokens, share.bytes = min(share.tokens, room.tokens), min(share.bytes, room.bytes-2*s.marker.bytes)
	floor := len(s.picks)
	for _, unit := range append(missing, n) {
		p, ok := s.pickWithin(unit, share, room)
		if ok {
			p.forNext = unit != n
			s.add(p)
		}
		if !ok || s.spent.minus(s.marker.times(float64(len(missing)))).tokens > limit.tokens || unit == n && !s.spent.within(limit) {
			for len(s.picks) > floor {
				s.dropLast()
			}
			return false
		}
	}
	return true
}

// pickWithin returns a unit whole, or a part of it that costs no more than share.
func (s *selection) pickWithin(n int, share, room cost) (pick, bool) {
	const leastPartTokens = 40
	j := s.job
	p := j.pick(n, room.tokens)
	// A unit a little over its share isn't worth a cut.
	if p.cost.bytes <= share.bytes && p.cost.tokens <= min(room.tokens, share.tokens+share.tokens/2) {
		return p, true
	}
	if p.cost.bytes > share.bytes {
		s.warn(replyWarning)
	}
	if j.MaxTokens > 0 && share.tokens < min(leastPartTokens, j.MaxTokens/2) {
		return pick{}, false
	}
	return s.part(n, share)
}
