package stats

import (
	"math"
	"slices"
)

// A Pair is one sample's scored epochs, before and after a change. Neither is empty.
type Pair struct{ Before, After []Try }

const (
	// sizeSteps is how finely the sizes of differences are told apart. Rounding
	// treats gains and losses alike, so it costs only a little power.
	sizeSteps = 24
	// Past this many differences, their sum is as good as normal.
	maxExact = 1000
)

// ChanceOfDrop is the one-sided p-value of a sign-flip test. If nothing has
// changed, each sample's difference is as likely to be a gain as a loss, and this
// is the share of all such choices that come out as badly. For right-or-wrong
// scores it is McNemar's exact test.
func ChanceOfDrop(pairs []Pair) float64 {
	var differences []float64
	largest, total := 0.0, 0.0
	for _, p := range pairs {
		total += ByMean.Reduce(p.After) - ByMean.Reduce(p.Before)
		// Means of unequal numbers of epochs would differ more often one way than the other.
		n := min(len(p.Before), len(p.After))
		before, after := ByMean.Reduce(p.Before[:n]), ByMean.Reduce(p.After[:n])
		if d := after - before; math.Abs(d) > 1e-9*math.Abs(before) {
			differences, largest = append(differences, d), max(largest, math.Abs(d))
		}
	}
	if total >= 0 {
		return 1
	}
	sizes, gained := make([]int, len(differences)), 0
	for i, d := range differences {
		if sizes[i] = max(1, int(math.Round(math.Abs(d)/largest*sizeSteps))); d > 0 {
			gained += sizes[i]
		}
	}
	return chanceOfAtMost(gained, sizes)
}

// chanceOfAtMost is the chance that a random half of the sizes add up to no more than sum.
func chanceOfAtMost(sum int, sizes []int) (chance float64) {
	if len(sizes) > maxExact {
		mean, variance := 0.0, 0.0
		for _, size := range sizes {
			mean, variance = mean+float64(size)/2, variance+float64(size*size)/4
		}
		upTo := float64(sum) + float64(slices.Min(sizes))/2
		return math.Erfc((mean-upTo)/math.Sqrt(2*variance)) / 2
	}
	chances := make([]float64, sum+1)
	chances[0] = 1
	for _, size := range sizes {
		for s := sum; s >= 0; s-- {
			if s >= size {
				chances[s] += chances[s-size]
			}
			chances[s] /= 2
		}
	}
	for _, c := range chances {
		chance += c
	}
	return chance
}

// AmongTests corrects a p-value for the number of tests, as Bonferroni does, so
// that the chance of any false alarm among them stays within 5%.
func AmongTests(p float64, tests int) (corrected float64, significant bool) {
	corrected = min(p*float64(tests), 1)
	return corrected, corrected < 0.05
}
