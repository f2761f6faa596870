package forest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func randomTable(random *rand.Rand, rows, columns int) *Table {
	table := new(Table)
	table.Reset(rows, columns)
	for range columns {
		column := table.Add()
		for i := range column {
			column[i] = uint8(random.IntN(Levels))
		}
	}
	return table
}

func TestScoreAgreesWithWalkingEachTree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	trees := make(Forest, 5)
	for i := range trees {
		for d := range Depth {
			trees[i].Column[d], trees[i].Threshold[d] = uint8(random.IntN(7)), uint8(random.IntN(Levels))
		}
		for leaf := range trees[i].Leaf {
			trees[i].Leaf[leaf] = int16(random.Uint32())
		}
	}
	for _, rows := range []int{1, 8, 9, 2500} {
		table, want := randomTable(random, rows, 7), make([]int32, rows)
		for row := range want {
			for _, tree := range trees {
				leaf := 0
				for d := range Depth {
					if table.column(tree.Column[d])[row] >= tree.Threshold[d] {
						leaf |= 1 << d
					}
				}
				want[row] += int32(tree.Leaf[leaf])
			}
		}
		require.Equal(t, want, trees.Score(table, nil))
	}
}

func TestTrainingFindsARuleAndRepeatsItself(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	examples := make([]Example, 60)
	for i := range examples {
		e := Example{Table: randomTable(random, 300, 6), Weight: 1}
		for row := range e.Table.Rows {
			if e.Table.column(1)[row] >= 48 && e.Table.column(4)[row] < 16 {
				e.Wanted = append(e.Wanted, row)
			}
		}
		examples[i] = e
	}
	options := Options{Trees: 20, Rate: 0.5, Damping: 1, ColumnShare: 0.5, RowsPerExample: 30}
	trees := Train(examples[10:], options)
	assert.Equal(t, trees, Train(examples[10:], options))
	for _, unseen := range examples[:10] {
		scores := trees.Score(unseen.Table, nil)
		assert.Contains(t, unseen.Wanted, slices.Index(scores, slices.Max(scores)))
	}
}
