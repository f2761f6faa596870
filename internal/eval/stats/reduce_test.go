package stats_test

import (
	"math"
	"math/bits"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/eval/stats"
)

func tries(values ...float64) (all []stats.Try) {
	for _, v := range values {
		all = append(all, stats.Try{Value: v, Passed: v >= 1})
	}
	return all
}

func reduce(t *testing.T, name string, values ...float64) float64 {
	reducer, err := stats.ParseReducer(name)
	require.NoError(t, err)
	return reducer.Reduce(tries(values...))
}

func TestReducersGiveValuesWorkedOutByHand(t *testing.T) {
	for name, want := range map[string]float64{
		"mean": 0.4, "median": 0, "min": 0, "max": 1,
		"pass@1": 0.4, "pass@2": 1 - 3.0/10, "pass@3": 1 - 1.0/10, "pass@4": 1, "pass@5": 1,
		"pass^1": 0.4, "pass^2": 1.0 / 10, "pass^3": 0,
	} {
		require.InDelta(t, want, reduce(t, name, 1, 0, 0, 1, 0), 1e-12, name)
	}
	require.InDelta(t, 4.5, reduce(t, "median", 9, 2, 7, 1), 0)
	require.InDelta(t, 0.5, reduce(t, "pass@500", rightOf(1, 1000)...), 1e-9, "no factorial overflows")
	require.True(t, math.IsNaN(reduce(t, "pass@3", 1, 1)), "two tries say nothing of three")
	for _, name := range []string{"", "pass@", "pass@0", "pass^-1", "pass@k", "mode"} {
		_, err := stats.ParseReducer(name)
		require.Error(t, err, name)
	}
}

func TestPassAtKAndPassToTheKAreUnbiased(t *testing.T) {
	const n, p = 6, 0.3
	var anyOf, allOf float64
	for outcome := range uint(1 << n) {
		right := bits.OnesCount(outcome)
		chance := math.Pow(p, float64(right)) * math.Pow(1-p, float64(n-right))
		anyOf += chance * reduce(t, "pass@3", rightOf(right, n)...)
		allOf += chance * reduce(t, "pass^3", rightOf(right, n)...)
	}
	require.InDelta(t, 1-0.7*0.7*0.7, anyOf, 1e-12)
	require.InDelta(t, 0.3*0.3*0.3, allOf, 1e-12)
}
