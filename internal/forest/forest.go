// Package forest scores rows with boosted oblivious trees, and trains them.
//
// An oblivious tree asks every row the same questions, so eight rows are
// answered at once in one machine word. Scores are whole numbers, and so are
// the same on every machine.
package forest

import (
	"encoding/binary"
	"slices"
)

const (
	// Depth is the number of questions in a tree.
	Depth = 5
	// Levels bounds the values in a table: each is below it.
	Levels = 64
	// Scale is the score that makes a row e times as likely.
	Scale = 1024

	lanes = 8
)

// Table holds one small number for each row and column, column by column.
type Table struct {
	Rows   int
	stride int
	cells  []uint8
}

// Reset empties the table, and makes room for its columns. It keeps its memory.
func (t *Table) Reset(rows, columns int) {
	t.Rows, t.stride = rows, (rows+lanes-1)/lanes*lanes
	t.cells = slices.Grow(t.cells[:0], t.stride*columns)
}

// Columns returns the number of columns.
func (t *Table) Columns() int { return len(t.cells) / max(t.stride, 1) }

// Truncate drops all but the first columns.
func (t *Table) Truncate(columns int) { t.cells = t.cells[:columns*t.stride] }

// Add appends a column of zeros, and returns it for filling in before the next Add.
func (t *Table) Add() []uint8 {
	t.cells = append(t.cells, make([]uint8, t.stride)...)
	return t.cells[len(t.cells)-t.stride:][:t.Rows]
}

func (t *Table) column(c uint8) []uint8 { return t.cells[int(c)*t.stride:][:t.stride] }

// Tree gives a row the leaf whose bit d says that Column[d] is at least Threshold[d].
type Tree struct {
	Column, Threshold [Depth]uint8
	Leaf              [1 << Depth]int16
}

// Forest is trees whose scores add up.
type Forest []Tree

// Score returns each row's score, in scores if that has room.
func (f Forest) Score(t *Table, scores []int32) []int32 {
	const batch = 1024 // Rows whose columns stay in the cache.
	scores = append(scores[:0], make([]int32, t.stride)...)
	var leaves [batch]uint8
	for first := 0; first < t.stride; first += batch {
		part := scores[first:min(first+batch, t.stride)]
		for i := range f {
			f[i].findLeaves(t, first, leaves[:len(part)])
			f[i].addLeaves(part, leaves[:len(part)])
		}
	}
	return scores[:t.Rows]
}

// findLeaves fills leaves, whose length is a multiple of 8, for the rows from first on.
func (tree *Tree) findLeaves(t *Table, first int, leaves []uint8) {
	const ones = 0x0101010101010101
	var columns [Depth][]uint8
	var lifts [Depth]uint64
	for d := range Depth {
		columns[d] = t.column(tree.Column[d])[first:][:len(leaves)]
		lifts[d] = ones * uint64(128-tree.Threshold[d]) // Carries into a byte's top bit at the threshold.
	}
	for at := 0; at+lanes <= len(leaves); at += lanes {
		answer := func(d int) uint64 {
			return (binary.LittleEndian.Uint64(columns[d][at:at+lanes]) + lifts[d]) >> (7 - d) & (ones << d)
		}
		binary.LittleEndian.PutUint64(leaves[at:at+lanes], answer(0)|answer(1)|answer(2)|answer(3)|answer(4))
	}
}

func (tree *Tree) addLeaves(scores []int32, leaves []uint8) {
	const mask = 1<<Depth - 1
	leaf := &tree.Leaf
	for len(scores) >= 4 && len(leaves) >= 4 {
		scores[0] += int32(leaf[leaves[0]&mask])
		scores[1] += int32(leaf[leaves[1]&mask])
		scores[2] += int32(leaf[leaves[2]&mask])
		scores[3] += int32(leaf[leaves[3]&mask])
		scores, leaves = scores[4:], leaves[4:]
	}
}
