// Package forest scores rows with boosted oblivious trees, and trains them.
//
// An oblivious tree asks every row the same questions, so eight rows are
// answered at once in one machine word. Scores are whole numbers, and so are
// the same on every machine.
package forest

import (
	"encoding/binary"
	"slices"
	"sync"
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

// Add appends a column of zeros, and returns it. It stays the table's own while
// there are no more columns than Reset made room for.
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
	const worthSharing = 512
	scores = append(scores[:0], make([]int32, t.stride)...)
	half := 0
	var other sync.WaitGroup
	if t.Rows >= worthSharing {
		half = t.stride / lanes / 2 * lanes
		other.Go(func() { f.scoreRows(t, 0, scores[:half]) })
	}
	f.scoreRows(t, half, scores[half:])
	other.Wait()
	return scores[:t.Rows]
}

// scoreRows adds four trees at a time, to pass over the scores less often.
func (f Forest) scoreRows(t *Table, first int, scores []int32) {
	const (
		batch = 512 // Rows whose columns stay in the cache.
		mask  = 1<<Depth - 1
	)
	var leaves [4][batch]uint8
	for at := 0; at < len(scores); at += batch {
		part := scores[at:min(at+batch, len(scores))]
		for trees := range slices.Chunk(f, len(leaves)) {
			var values [len(leaves)][1 << Depth]int16
			for i := range trees {
				trees[i].findLeaves(t, first+at, leaves[i][:len(part)])
				values[i] = trees[i].Leaf
			}
			for row := range min(len(part), batch) {
				part[row] += int32(values[0][leaves[0][row]&mask]) + int32(values[1][leaves[1][row]&mask]) +
					int32(values[2][leaves[2][row]&mask]) + int32(values[3][leaves[3][row]&mask])
			}
		}
	}
}

// findLeaves fills leaves, whose length is a multiple of 8, for the rows from first on.
func (tree *Tree) findLeaves(t *Table, first int, leaves []uint8) {
	const ones = 0x0101010101010101
	n := len(leaves)
	// Adding lift carries into a byte's top bit where the byte has reached the threshold.
	question := func(d int) (column []uint8, lift uint64) {
		return t.column(tree.Column[d])[first:][:n:n], ones * uint64(128-tree.Threshold[d])
	}
	a, liftA := question(0)
	b, liftB := question(1)
	c, liftC := question(2)
	d, liftD := question(3)
	e, liftE := question(4)
	word := binary.LittleEndian
	for at := 0; at <= n-lanes; at += lanes {
		word.PutUint64(leaves[at:at+lanes:n], (word.Uint64(a[at:at+lanes])+liftA)>>7&ones|
			(word.Uint64(b[at:at+lanes])+liftB)>>6&(ones<<1)|
			(word.Uint64(c[at:at+lanes])+liftC)>>5&(ones<<2)|
			(word.Uint64(d[at:at+lanes])+liftD)>>4&(ones<<3)|
			(word.Uint64(e[at:at+lanes])+liftE)>>3&(ones<<4))
	}
}
