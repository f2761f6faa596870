package salience

import (
	"math"
	"slices"

	"github.com/lineval/lineval/internal/compress/distill/forest"
)

// AddOpinion scores the rows with the first forest, and adds columns that tell
// the second what it made of each line and of those around it. It returns the
// logarithm of the rows' total odds.
func (w *Window) AddOpinion(first forest.Forest) (alarm float64) {
	w.DropOpinion()
	w.scores = first.Score(&w.Table, w.scores)
	w.shares, alarm = softmax(w.scores, w.shares)
	shares := w.shares
	for _, offset := range [...]int{0, -1, 1} {
		column := w.Table.Add()
		for i := max(0, -offset); i < len(shares)-max(0, offset); i++ {
			column[i] = shareLevel(shares[i+offset])
		}
	}
	for _, rate := range [...]float32{0.4, 0.1} {
		w.addFading(rate)
	}
	before, sum := w.Table.Add(), float32(0)
	for i, share := range shares {
		before[i] = uint8(20 * sum)
		sum += share
	}
	best := slices.Index(w.scores, slices.Max(w.scores))
	fromBest := w.Table.Add()
	for i := range fromBest {
		if i < best {
			fromBest[i] = 31 - min(31, level(best-i))
		} else {
			fromBest[i] = 31 + min(31, level(i-best))
		}
	}
	paragraph := w.Table.Add()
	for start, end := range w.blocks(w.startsParagraph) {
		fill(paragraph[start:end], shareLevel(slices.Max(shares[start:end])))
	}
	parent := w.Table.Add()
	for row, above := range w.parents() {
		parent[row] = shareLevel(shares[above])
	}
	w.addLinks()
	return alarm
}

// addLinks adds the share of the other lines that have one of a line's rare
// words, as a summary has the name of a test that failed far above it.
func (w *Window) addLinks() {
	const faint = 1e-4
	w.wordShares = zeroed(w.wordShares)
	wordShares, counts := w.wordShares, w.wordCounts
	for i, share := range w.shares {
		if share > faint {
			for _, word := range w.lines[i].keptWords() {
				wordShares[word] += share
			}
		}
	}
	column := w.Table.Add()
	for i, own := range w.shares {
		var best float32
		for _, word := range w.lines[i].keptWords() {
			if others := wordShares[word] - own; others > best {
				best = max(best, others/float32(counts[word]))
			}
		}
		column[i] = shareLevel(best)
	}
}

// addFading adds the average share of the lines before, and of those after, with the nearest counting most.
func (w *Window) addFading(rate float32) {
	before, average := w.Table.Add(), float32(0)
	for i, share := range w.shares {
		before[i] = shareLevel(average)
		average += (share - average) * rate
	}
	after, average := w.Table.Add(), float32(0)
	for i, share := range slices.Backward(w.shares) {
		after[i] = shareLevel(average)
		average += (share - average) * rate
	}
}

// softmax turns scores into shares of 1, and returns the logarithm of what it divided by.
func softmax(scores []int32, shares []float32) ([]float32, float64) {
	const lowest = -30 * forest.Scale
	shares = slices.Grow(shares[:0], len(scores))[:len(scores)]
	top, total := slices.Max(scores), 0.0
	for i, score := range scores {
		shares[i] = roughExp(max(score-top, lowest))
		total += float64(shares[i])
	}
	scale := float32(1 / total)
	for i := range shares {
		shares[i] *= scale
	}
	return shares, float64(top)/forest.Scale + math.Log(total)
}

// roughExp is exp(score/Scale) to within 6%, by writing a float's exponent. It never falls as score rises.
func roughExp(score int32) float32 {
	const perScore = 11819 // 2^23 / ln 2 / Scale
	return math.Float32frombits(uint32(127<<23 + score*perScore))
}

// DropOpinion takes away the columns that AddOpinion added.
func (w *Window) DropOpinion() { w.Table.Truncate(w.described) }
