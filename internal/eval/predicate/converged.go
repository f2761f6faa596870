package predicate

import (
	"math"
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// maxExactEdits bounds the edit distance's work, which is quadratic in the edits.
const maxExactEdits = 4096

func checkConverged(c *pb.Converged) error {
	if s := c.GetSimilarity(); !(s >= 0 && s <= 1) {
		return fault.Field("similarity", "must be from 0 to 1, not %v", s)
	}
	if t := c.GetTolerance(); !(t >= 0) {
		return fault.Field("tolerance", "must be 0 or more, not %v", t)
	}
	return nil
}

func converged(c *pb.Converged, before, now string) bool {
	if before == now {
		return true
	}
	if c.Tolerance != nil {
		a, errA := strconv.ParseFloat(strings.TrimSpace(before), 64)
		b, errB := strconv.ParseFloat(strings.TrimSpace(now), 64)
		if errA == nil && errB == nil {
			// The slack lets 1.1 and 1.0 be within 0.1, as they are on paper.
			return math.Abs(a-b) <= c.GetTolerance()*(1+1e-9)
		}
	}
	return c.Similarity != nil && similar([]rune(before), []rune(now), c.GetSimilarity())
}

// similar reports whether 1 - edits/length is at least threshold.
func similar(a, b []rune, threshold float64) bool {
	allowed := int((1-threshold)*float64(max(len(a), len(b))) + 1e-9)
	if withinEdits(a, b, min(allowed, maxExactEdits)) {
		return true
	}
	return allowed > maxExactEdits && ngramOverlap(a, b) >= threshold
}

// withinEdits is Ukkonen's test of the Levenshtein distance: for each number of
// edits, it keeps the furthest row of a reached on each diagonal.
func withinEdits(a, b []rune, allowed int) bool {
	goal := len(b) - len(a)
	if max(goal, -goal) > allowed {
		return false
	}
	center := allowed + 1
	last, next := make([]int, 2*center+1), make([]int, 2*center+1)
	for i := range last {
		last[i], next[i] = math.MinInt/2, math.MinInt/2
	}
	last[center] = -1
	for edits := 0; edits <= allowed; edits++ {
		for d := max(-edits, -len(a)); d <= min(edits, len(b)); d++ {
			row := min(max(last[center+d]+1, last[center+d-1], last[center+d+1]+1), len(a), len(b)-d)
			for row < len(a) && row+d < len(b) && a[row] == b[row+d] {
				row++
			}
			if d == goal && row == len(a) {
				return true
			}
			next[center+d] = row
		}
		last, next = next, last
	}
	return false
}

// ngramOverlap estimates the similarity of long texts in linear time, as the
// share of their runs of eight characters that both have.
func ngramOverlap(a, b []rune) float64 {
	const width = 8
	counts := map[[width]rune]int{}
	for i := 0; i+width <= len(a); i++ {
		counts[[width]rune(a[i:])]++
	}
	shared := 0
	for i := 0; i+width <= len(b); i++ {
		if run := [width]rune(b[i:]); counts[run] > 0 {
			counts[run]--
			shared++
		}
	}
	return float64(shared) / float64(max(len(a), len(b)))
}
