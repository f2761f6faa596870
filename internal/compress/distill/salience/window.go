package salience

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/lineval/lineval/internal/compress/distill/forest"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Window is a stretch of a text's units, described for the model: one row of
// Table for each unit that isn't blank.
type Window struct {
	Table forest.Table

	lines         []line
	cues          []cues // Of lines, packed for quick passes.
	byLine        bool
	before, after int // Units of the text outside the window.
	described     int // Columns that don't depend on the first forest.
	wordCounts    *byHash[uint16]
	scores        []int32
	shares        []float32

	// Space that is kept only to be used again.
	keyCounts        *byHash[uint16]
	wordShares       *byHash[float32]
	ownShares, worth []float32
	rows             []int32
	keep             []uint8
	rising           []uint8 // The levels of 1, 2, 3 and so on.
}

// Read describes units first to last, of a text whose units are from to to.
func (w *Window) Read(text *split.Text, first, last, from, to int) {
	w.scan(text, first, last)
	w.describe(first-from, to-last)
}

// scan reads the two halves of a long window at once.
func (w *Window) scan(text *split.Text, first, last int) {
	const worthSharing = 400
	w.byLine = text.Kind() == pb.TextUnit_TEXT_UNIT_LINE
	count := last - first + 1
	room := slices.Grow(w.lines[:0], count)[:count]
	if count < worthSharing {
		w.lines = w.scanInto(room, text, first)
		return
	}
	var second []line
	var other sync.WaitGroup
	other.Go(func() { second = w.scanInto(room[count/2:], text, first+count/2) })
	w.lines = w.scanInto(room[:count/2], text, first)
	other.Wait()
	w.lines = append(w.lines, second...)
}

// scanInto reads as many units as room has places, and returns those that aren't blank.
func (w *Window) scanInto(room []line, text *split.Text, first int) []line {
	s, filled := scanner{lexicon: sharedLexicon(), byLine: w.byLine}, 0
	for n, unit := range text.Range(first, first+len(room)-1) {
		if s.scan(unit, &room[filled]) {
			room[filled].number = int32(n)
			filled++
		}
	}
	return room[:filled]
}

// Number returns the unit that a row describes.
func (w *Window) Number(row int) int { return int(w.lines[row].number) }

// far is the level of a distance to something that isn't there.
const far = forest.Levels - 1

// level puts a count on a scale with two steps to each doubling.
func level(n int) uint8 {
	shift := bits.Len(uint(n)>>2) & 63
	return uint8(min(2*shift+n>>shift, far))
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
