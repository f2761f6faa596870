package stats

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Try is how one epoch of a sample scored.
type Try struct {
	Value  float64
	Passed bool
}

// A Reducer makes one value of a sample's epochs.
type Reducer struct {
	Name string
	// K is how many epochs pass@k and pass^k need, and zero for the others, whose
	// values are on the scorer's scale.
	K int
}

// ByMean is the reducer that every score has.
var ByMean = Reducer{Name: "mean"}

// ParseReducer reads a name such as "median" or "pass@3".
func ParseReducer(name string) (Reducer, error) {
	if slices.Contains([]string{"mean", "median", "min", "max"}, name) {
		return Reducer{Name: name}, nil
	}
	if strings.HasPrefix(name, "pass@") || strings.HasPrefix(name, "pass^") {
		if k, err := strconv.Atoi(name[len("pass@"):]); err == nil && k > 0 {
			return Reducer{Name: name, K: k}, nil
		}
	}
	return Reducer{}, fmt.Errorf("%.40q is none of mean, median, min, max, pass@K and pass^K, with K a number such as 3", name)
}

// Reduce returns NaN if there are too few tries. pass@k and pass^k average over
// every choice of k of them, which makes both unbiased.
func (r Reducer) Reduce(tries []Try) float64 {
	n, passed := len(tries), 0
	if n < max(r.K, 1) {
		return math.NaN()
	}
	values := make([]float64, n)
	for i, try := range tries {
		if values[i] = try.Value; try.Passed {
			passed++
		}
	}
	switch {
	case strings.HasPrefix(r.Name, "pass@"):
		return 1 - allFrom(n-passed, n, r.K)
	case strings.HasPrefix(r.Name, "pass^"):
		return allFrom(passed, n, r.K)
	case r.Name == "min":
		return slices.Min(values)
	case r.Name == "max":
		return slices.Max(values)
	case r.Name == "median":
		slices.Sort(values)
		return (values[(n-1)/2] + values[n/2]) / 2
	}
	return Mean(values)
}

// allFrom is C(some, k) / C(n, k): the chance that k of n things are all among some of them.
func allFrom(some, n, k int) float64 {
	chance := 1.0
	for i := range k {
		chance *= float64(max(some-i, 0)) / float64(n-i)
	}
	return chance
}
