package salience

import (
	"math"
	"math/bits"
	"slices"

	"github.com/lineval/lineval/internal/forest"
	"github.com/lineval/lineval/internal/units"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Window is a stretch of a text's units, described for the model: one row of
// Table for each unit that isn't blank.
type Window struct {
	Table forest.Table

	lines                    []line
	before, after            int // Units of the text outside the window.
	described                int // Columns that don't depend on the first forest.
	keyCounts, wordCounts    *byHash[uint16]
	wordShares               *byHash[float32]
	scores                   []int32
	shares, ownShares, worth []float32
	byLine                   bool
}

// Read describes units first to last, of a text whose units are from to to.
func (w *Window) Read(text *units.Text, first, last, from, to int) {
	w.scan(text, first, last)
	w.before, w.after = first-from, to-last
	w.describe()
}

func (w *Window) scan(text *units.Text, first, last int) {
	w.byLine = text.Kind() == pb.TextUnit_TEXT_UNIT_LINE
	s := scanner{lexicon: sharedLexicon(), byLine: w.byLine}
	w.lines = slices.Grow(w.lines[:0], last-first+1)
	var l line
	for n, unit := range text.Range(first, last) {
		if s.scan(unit, &l) {
			l.number = int32(n)
			w.lines = append(w.lines, l)
		}
	}
}

// Number returns the unit that a row describes.
func (w *Window) Number(row int) int { return int(w.lines[row].number) }

// far is the level of a distance to something that isn't there.
const far = forest.Levels - 1

// level puts a count on a scale with two steps to each doubling.
func level(n int) uint8 {
	if n < 4 {
		return uint8(n)
	}
	size := bits.Len(uint(n))
	return uint8(min(2*size-2+n>>(size-2)&1, far))
}

// shareLevel puts a share of 1 on a scale with two steps to each halving.
func shareLevel(share float32) uint8 {
	const one = 127 << 1
	return uint8(min(far, max(0, int(math.Float32bits(share)>>22)-one+40)))
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

// byHash has a value for each 16-bit hash.
type byHash[T any] [1 << 16]T

func zeroed[T any](table *byHash[T]) *byHash[T] {
	if table == nil {
		return new(byHash[T])
	}
	clear(table[:])
	return table
}

func increment(count *uint16) {
	if *count < math.MaxUint16 {
		*count++
	}
}
