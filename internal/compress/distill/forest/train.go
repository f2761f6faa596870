package forest

import (
	"math"
	"math/rand/v2"
)

// Example is a table and the rows in it that are wanted.
type Example struct {
	Table  *Table
	Wanted []int // Ascending, and not empty.
	Weight float64
}

// Options say how to train.
type Options struct {
	Trees int
	// Rate scales each tree's leaves.
	Rate float64
	// Damping pulls a leaf toward 0 as this much weight of contrary examples would.
	Damping float64
	// ColumnShare is the share of the columns that each question is picked from.
	ColumnShare float64
	// RowsPerExample is about how many rows of an example a tree sees.
	RowsPerExample float64
	Seed           uint64
}

// sampled is a row with the loss's slope and curvature there.
type sampled struct {
	slope, curve float32
	leaf         uint8
}

type trainer struct {
	Options
	examples []Example
	random   *rand.Rand
	odds     [][]float32 // Of each row of each example, by the trees so far.
	totals   []float64   // Of each example's odds.
	rows     []sampled
	values   [][]uint8 // By column, for the sampled rows.
}

// Train fits a forest so that the softmax of an example's scores is spread
// evenly over its wanted rows. That makes a row's probability the share of the
// wanted rows that it is expected to bring. The same arguments give the same forest.
func Train(examples []Example, o Options) Forest {
	t := &trainer{Options: o, examples: examples, random: rand.New(rand.NewPCG(o.Seed, 0))}
	t.values = make([][]uint8, examples[0].Table.Columns())
	for _, e := range examples {
		odds := make([]float32, e.Table.Rows)
		for i := range odds {
			odds[i] = 1
		}
		t.odds, t.totals = append(t.odds, odds), append(t.totals, float64(len(odds)))
	}
	forest := make(Forest, o.Trees)
	for i := range forest {
		t.sample()
		forest[i] = t.grow()
		t.apply(&forest[i])
	}
	return forest
}

// sample draws rows in proportion to how much they weigh in the loss.
func (t *trainer) sample() {
	t.rows = t.rows[:0]
	for c := range t.values {
		t.values[c] = t.values[c][:0]
	}
	var drawn []int
	for i, e := range t.examples {
		drawn = drawn[:0]
		wanted, due, scale := e.Wanted, t.random.Float32(), float32(1/t.totals[i])
		density := float32(t.RowsPerExample / 2)
		for row, odds := range t.odds[i] {
			p, target := odds*scale, float32(0)
			if len(wanted) > 0 && wanted[0] == row {
				target, wanted = 1/float32(len(e.Wanted)), wanted[1:]
			}
			chance := (p + target) * density
			if chance > 1 {
				chance = 1
			}
			if due -= chance; due < 0 {
				due++
				weight := float32(e.Weight) / chance
				// Counting the target in the curvature keeps steps small where p is far too low.
				t.rows = append(t.rows, sampled{slope: weight * (target - p), curve: weight * (p + target) / 2})
				drawn = append(drawn, row)
			}
		}
		for c := range t.values {
			column, values := e.Table.column(uint8(c)), t.values[c]
			for _, row := range drawn {
				values = append(values, column[row])
			}
			t.values[c] = values
		}
	}
}

type sums struct{ slope, curve float32 }

func (t *trainer) grow() Tree {
	var tree Tree
	for d := range Depth {
		best := float32(-1)
		for c := range t.values {
			if t.random.Float64() >= t.ColumnShare {
				continue
			}
			if threshold, gain := t.bestSplit(t.values[c], 1<<d); gain > best {
				best, tree.Column[d], tree.Threshold[d] = gain, uint8(c), threshold
			}
		}
		for i, value := range t.values[tree.Column[d]] {
			if value >= tree.Threshold[d] {
				t.rows[i].leaf |= 1 << d
			}
		}
	}
	var leaves [1 << Depth]sums
	for _, row := range t.rows {
		leaves[row.leaf].slope += row.slope
		leaves[row.leaf].curve += row.curve
	}
	for i, leaf := range leaves {
		tree.Leaf[i] = int16(math.Round(Scale * t.Rate * float64(leaf.slope) / (float64(leaf.curve) + t.Damping)))
	}
	return tree
}

func (t *trainer) bestSplit(values []uint8, leaves int) (threshold uint8, gain float32) {
	var histogram [1 << (Depth - 1)][Levels]sums
	var highest uint8
	for i, row := range t.rows {
		cell := &histogram[row.leaf][values[i]]
		cell.slope += row.slope
		cell.curve += row.curve
		highest |= values[i]
	}
	worth := func(s sums) float32 { return s.slope * s.slope / (s.curve + float32(t.Damping)) }
	var gains [Levels]float32
	for leaf := range leaves {
		var all, below sums
		for _, cell := range histogram[leaf][:highest+1] {
			all = sums{all.slope + cell.slope, all.curve + cell.curve}
		}
		for level, cell := range histogram[leaf][:highest+1] {
			gains[level] += worth(below) + worth(sums{all.slope - below.slope, all.curve - below.curve})
			below = sums{below.slope + cell.slope, below.curve + cell.curve}
		}
	}
	for level, g := range gains {
		if g > gain {
			threshold, gain = uint8(level), g
		}
	}
	return threshold, gain
}

func (t *trainer) apply(tree *Tree) {
	var factors [1 << Depth]float32
	for i, leaf := range tree.Leaf {
		factors[i] = float32(math.Exp(float64(leaf) / Scale))
	}
	var leaves []uint8
	for i, e := range t.examples {
		leaves = append(leaves[:0], make([]uint8, e.Table.stride)...)
		tree.findLeaves(e.Table, 0, leaves)
		odds, total := t.odds[i], 0.0
		for row, leaf := range leaves[:len(odds)] {
			odds[row] *= factors[leaf%(1<<Depth)]
			total += float64(odds[row])
		}
		t.totals[i] = total
	}
}
