package view

import (
	"fmt"
	"slices"

	"github.com/lineval/lineval/internal/compress/distill/salience"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Range is the units from First to Last, both included.
type Range struct{ First, Last int }

// Choice is what a model chose.
type Choice struct {
	// Units may be in any order, and are values where the job is ByValues.
	// Repeats and numbers outside the job are ignored.
	Units []int
	// Unanswered are ranges, not overlapping, that the offline ranking is to
	// cover with their share of the budget.
	Unanswered []Range
}

// Offline returns the view that the offline ranking chooses, with `keep` added.
// Responses have no handle, model or counters.
func (j *Job) Offline() *pb.DistillResponse {
	if j.isWhole {
		return j.wholeResponse()
	}
	s := j.newSelection()
	s.mayCloseGaps = j.req.GetFlat() || j.req.GetFollow()
	s.fillFrom(nil, j.mostUnits(), j.req.GetFollow(), j.limits())
	if limit := j.limits(); len(s.picks) >= mostPicks && limit.units > mostPicks {
		s.warn(replyWarning)
	}
	return s.finish()
}

// fillFrom adds the best of some units, or of all if among is nil. most is how many to rank.
func (s *selection) fillFrom(among func(int) bool, most int, growing bool, limit cost) {
	j := s.job
	switch {
	case j.HasStructure():
		s.fillInOrder(j.rankByStructure(s.worth(), among), limit)
	case among == nil:
		s.fill(j.liftOverwrittenErrors(j.rank(nil, most, growing)), limit)
	default:
		s.fill(j.rank(among, most, growing), limit)
	}
}

// Fits reports whether the view of exactly these units and their parents is within the budget.
func (j *Job) Fits(chosen []int) bool {
	if j.ByValues() {
		return len(chosen) <= j.roomInLines()
	}
	_, ok := j.selectAll(j.inRange(chosen))
	return ok
}

// Render returns the view of a model's choice, with `keep` added. A choice that
// passes the budget is trimmed by the offline ranking, with a warning.
func (j *Job) Render(c Choice) *pb.DistillResponse {
	if j.ByValues() {
		return j.renderValues(c).finish()
	}
	chosen := j.inRange(c.Units)
	if len(c.Unanswered) == 0 {
		if s, ok := j.selectAll(chosen); ok {
			return s.finish()
		}
	}
	s := j.newSelection()
	s.cover(c.Unanswered)
	if len(chosen) > 0 {
		isChosen := func(n int) bool { _, found := slices.BinarySearch(chosen, n); return found }
		s.fillFrom(isChosen, min(len(chosen), mostPicks), false, j.limits())
	}
	if whole := s.countWhole(chosen); whole < len(chosen) {
		s.warn(fmt.Sprintf("the model's choice passed the budget and was trimmed by the offline ranking: %d of its %d %ss are shown whole",
			whole, len(chosen), j.Text.Noun()))
	}
	return s.finish()
}

// cover chooses offline within ranges, spending their share of the budget.
func (s *selection) cover(ranges []Range) {
	if len(ranges) == 0 || s.job.total() == 0 {
		return
	}
	ranges = slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return a.First - b.First })
	covered := 0
	for _, r := range ranges {
		covered += max(0, min(r.Last, s.job.Last)-max(r.First, s.job.First)+1)
	}
	inRanges := func(n int) bool {
		at, _ := slices.BinarySearchFunc(ranges, n, func(r Range, n int) int { return r.Last - n })
		return at < len(ranges) && ranges[at].First <= n
	}
	share := s.job.limits().times(min(1, float64(covered)/float64(s.job.total())))
	s.fillFrom(inRanges, s.job.mostUnits(), s.job.req.GetFollow(), share)
}

func (j *Job) rank(among func(int) bool, limit int, growing bool) []salience.Unit {
	return salience.Rank(j.Text, salience.Query{
		First: j.First, Last: j.Last, Question: j.req.GetQuestion(), Among: among, Limit: limit, Growing: growing, Model: j.Model,
	})
}

// mostUnits is how many ranked units are enough to fill the budget, with some
// to spare for those that turn out not to fit.
func (j *Job) mostUnits() int {
	const spare = 100
	limit := j.limits()
	return min(limit.units, limit.tokens/5, mostPicks) + spare
}

func (j *Job) inRange(numbers []int) []int {
	numbers = slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return n < j.First || n > j.Last })
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// selectAll selects these units and their parents whole, unless that passes the budget.
func (j *Job) selectAll(chosen []int) (*selection, bool) {
	limit := j.limits()
	if chosen = j.withParents(chosen); len(chosen) > limit.units {
		return nil, false
	}
	s := j.newSelection()
	for _, n := range chosen {
		p := j.pick(n, limit.tokens)
		if s.spent.bytes+len(p.text) > limit.bytes+s.marker.bytes {
			return nil, false
		}
		s.add(p)
	}
	s.measure()
	return s, s.spent.within(limit)
}
