package stats_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lineval/lineval/internal/eval/stats"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func rightOf(right, n int) []float64 {
	return append(slices.Repeat([]float64{1}, right), make([]float64, n-right)...)
}

func TestRightOrWrongScoresGetClopperAndPearsonsInterval(t *testing.T) {
	for _, c := range []struct {
		right, n  int
		low, high float64
	}{
		{0, 1, 0, 0.975},
		{0, 10, 0, 0.3085},
		{10, 10, 0.6915, 1},
		{5, 10, 0.1871, 0.8129},
		{1, 20, 0.0013, 0.2487},
		{500, 1000, 0.4685, 0.5315},
	} {
		e := stats.Bounded(rightOf(c.right, c.n), 0, 1)
		require.InDelta(t, c.low, e.GetLow(), 1e-4, "%+v", c)
		require.InDelta(t, c.high, e.GetHigh(), 1e-4, "%+v", c)
		require.EqualValues(t, c.n, e.GetCount())
	}
}

func TestOtherNumbersGetStudentsInterval(t *testing.T) {
	e := stats.Unbounded([]float64{2, 4, 6, 8, 10})
	require.InDelta(t, 6, e.GetMean(), 1e-9)
	require.InDelta(t, math.Sqrt2, e.GetStandardError(), 1e-9)
	require.InDelta(t, 6+2.7764*math.Sqrt2, e.GetHigh(), 1e-3)
	require.True(t, math.IsInf(stats.Unbounded([]float64{3}).GetHigh(), 1), "one value says nothing of the spread")
	require.Nil(t, stats.Unbounded(nil))
	require.Nil(t, stats.Bounded(nil, 0, 1))
}

// A population draws one sample's value. Its mean is known.
type population struct {
	name        string
	mean, least float64
	draw        func(*rand.Rand) float64
}

func coin(r *rand.Rand, p float64) float64 {
	if r.Float64() < p {
		return 1
	}
	return 0
}

func populations() []population {
	var all []population
	for _, p := range []float64{0.01, 0.1, 0.5, 0.8, 0.97} {
		all = append(all,
			population{fmt.Sprint("right with p=", p), p, 0, func(r *rand.Rand) float64 { return coin(r, p) }},
			population{fmt.Sprint("3 epochs with p=", p), p, 0, func(r *rand.Rand) float64 { return (coin(r, p) + coin(r, p) + coin(r, p)) / 3 }},
			population{fmt.Sprint("difference from 0.8 of p=", p), p - 0.8, -1, func(r *rand.Rand) float64 { return coin(r, p) - coin(r, 0.8) }},
			population{fmt.Sprint("only gains, with p=", p), p, -1, func(r *rand.Rand) float64 { return coin(r, p) }},
		)
	}
	return append(all,
		population{"partial credit", 0.5, 0, (*rand.Rand).Float64},
		population{"skewed credit", 0.1, 0, func(r *rand.Rand) float64 { return math.Pow(r.Float64(), 9) }},
		population{"high marks and rare zeros", 0.9 * 0.95, 0, func(r *rand.Rand) float64 { return 0.9 * coin(r, 0.95) }},
	)
}

const trials = 1000

func coverage(p population, n int, estimate func([]float64) *pb.Estimate) float64 {
	r := rand.New(rand.NewPCG(1, uint64(n)))
	values, covered := make([]float64, n), 0
	for range trials {
		for i := range values {
			values[i] = p.draw(r)
		}
		if e := estimate(values); e.GetLow() <= p.mean && p.mean <= e.GetHigh() {
			covered++
		}
	}
	return float64(covered) / trials
}

func TestIntervalsCoverTheTrueMean(t *testing.T) {
	// Two standard errors of the simulation below 95%.
	const floor = 0.936
	lowest, lowestPlain := 1.0, 1.0
	for _, p := range populations() {
		for _, n := range []int{1, 3, 10, 30, 200} {
			got := coverage(p, n, func(v []float64) *pb.Estimate { return stats.Bounded(v, p.least, 1) })
			require.GreaterOrEqual(t, got, floor, "%s, n=%d", p.name, n)
			lowest = min(lowest, got)
			if n == 200 && p.mean == 0.5 {
				require.Less(t, got, 0.985, "%s: needlessly wide", p.name)
			}
		}
		lowestPlain = min(lowestPlain, coverage(p, 10, stats.Unbounded))
	}
	t.Logf("lowest coverage: %.3f; of Student's interval at n=10: %.3f", lowest, lowestPlain)
	require.Less(t, lowestPlain, 0.5, "these populations are meant to defeat the usual interval")

	normal := population{mean: 40, draw: func(r *rand.Rand) float64 { return 40 + 9*r.NormFloat64() }}
	for _, n := range []int{2, 5, 50} {
		require.InDelta(t, 0.95, coverage(normal, n, stats.Unbounded), 0.02, "n=%d", n)
	}
}

func TestAnIntervalHoldsItsMeanWithinItsBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := stats.Bounded(rapid.SliceOfN(rapid.Float64Range(-1, 1), 1, 50).Draw(t, "values"), -1, 1)
		ordered := []float64{-1 - 1e-12, e.GetLow(), e.GetMean(), e.GetHigh(), 1 + 1e-12}
		require.True(t, slices.IsSorted(ordered) && e.GetLow() < e.GetHigh(), "%v", e)
	})
}
