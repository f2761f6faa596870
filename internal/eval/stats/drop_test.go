package stats_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/eval/stats"
)

func changed(count int, from, to float64) []stats.Pair {
	return slices.Repeat([]stats.Pair{{Before: tries(from), After: tries(to)}}, count)
}

func TestTheChanceOfADropIsAsWorkedOutByHand(t *testing.T) {
	chance := func(pairs ...[]stats.Pair) float64 { return stats.ChanceOfDrop(slices.Concat(pairs...)) }
	require.InDelta(t, 1.0/32, chance(changed(5, 1, 0), changed(95, 1, 1)), 1e-12)
	require.InDelta(t, (1+10+45)/1024.0, chance(changed(8, 1, 0), changed(2, 0, 1)), 1e-12)
	require.InDelta(t, 1.0/1024, chance(changed(10, 8, 7)), 1e-12, "a small drop in every sample")
	require.InDelta(t, 2.0/8, chance(changed(1, 9, 6), changed(1, 9, 7), changed(1, 8, 9)), 1e-12, "of 3, 2 and 1, the gains are none or 1")
	require.InDelta(t, 1, chance(changed(3, 1, 0), changed(3, 0, 1)), 0)
	require.InDelta(t, 1, chance(), 0)
	// The binomial distribution gives 0.01342 for at most 950 heads in 2,000 tosses.
	require.InDelta(t, 0.01342, chance(changed(1050, 1, 0), changed(950, 0, 1)), 1e-4)
}

// A system scores one try at a sample of some ease, from 0 to 1.
type system func(r *rand.Rand, ease float64) float64

func grade(r *rand.Rand, ease float64) float64 {
	return min(max(math.Round(4+6*ease+r.NormFloat64()), 1), 10)
}

type design struct{ samples, epochsBefore, epochsAfter, scorers int }

func alarms(d design, before, after system) float64 {
	r, alarms := rand.New(rand.NewPCG(2, uint64(d.samples))), 0
	draw := func(s system, ease float64, epochs int) []stats.Try {
		all := make([]stats.Try, epochs)
		for i := range all {
			all[i].Value = s(r, ease)
		}
		return all
	}
	const trials = 2000
	pairs := make([]stats.Pair, d.samples)
	for range trials {
		for range d.scorers {
			for i := range pairs {
				ease := r.Float64()
				pairs[i] = stats.Pair{Before: draw(before, ease, d.epochsBefore), After: draw(after, ease, d.epochsAfter)}
			}
			if _, alarm := stats.AmongTests(stats.ChanceOfDrop(pairs), d.scorers); alarm {
				alarms++
				break
			}
		}
	}
	return float64(alarms) / trials
}

func TestTheGateRaisesFewFalseAlarmsAndFindsRealDrops(t *testing.T) {
	var rates []float64
	for name, s := range map[string]system{
		"right or wrong": coin,
		"mostly right":   func(r *rand.Rand, _ float64) float64 { return coin(r, 0.9) },
		"grades":         grade,
		"a long tail":    func(r *rand.Rand, _ float64) float64 { return math.Exp(2 * r.NormFloat64()) },
	} {
		for _, d := range []design{{5, 1, 1, 1}, {20, 1, 1, 1}, {100, 1, 1, 1}, {20, 3, 3, 1}, {20, 1, 5, 1}, {20, 5, 1, 1}, {20, 1, 1, 6}} {
			rates = append(rates, alarms(d, s, s))
			require.LessOrEqual(t, rates[len(rates)-1], 0.05, "%s, %+v", name, d)
		}
	}

	right := func(p float64) system { return func(r *rand.Rand, _ float64) float64 { return coin(r, p) } }
	ofAnswers := alarms(design{100, 1, 1, 1}, right(0.8), right(0.6))
	ofGrades := alarms(design{80, 1, 1, 1}, grade, func(r *rand.Rand, ease float64) float64 { return grade(r, ease-0.5/6) })
	require.Greater(t, min(ofAnswers, ofGrades), 0.85)
	t.Logf("false alarms in %d settings: %.4f in all, %.4f at worst; found: 0.8 to 0.6 in %.3f, half a grade in %.3f",
		len(rates), stats.Mean(rates), slices.Max(rates), ofAnswers, ofGrades)
}
