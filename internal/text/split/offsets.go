package split

import (
	"math/bits"
	"sort"
)

const wordsPerBlock = 8

// offsets is a set of byte offsets, one bit each. A list of them would be
// several times the size of a text whose lines are very short.
type offsets struct {
	words  []uint64
	before []int32 // The number of offsets before each block of words.
	count  int
}

func newOffsets(size int) offsets { return offsets{words: make([]uint64, size/64+1)} }

func (o *offsets) add(at int) { o.words[at/64] |= 1 << (uint(at) % 64) }

func (o *offsets) clear() { clear(o.words) }

// index must follow the last add.
func (o *offsets) index() {
	o.before = make([]int32, 0, len(o.words)/wordsPerBlock+1)
	for i, word := range o.words {
		if i%wordsPerBlock == 0 {
			o.before = append(o.before, int32(o.count))
		}
		o.count += bits.OnesCount64(word)
	}
}

// nth returns the offset that has n smaller ones.
func (o *offsets) nth(n int) int {
	block := sort.Search(len(o.before), func(b int) bool { return int(o.before[b]) > n }) - 1
	n -= int(o.before[block])
	for i := block * wordsPerBlock; ; i++ {
		word := o.words[i]
		if ones := bits.OnesCount64(word); n >= ones {
			n -= ones
			continue
		}
		for range n {
			word &= word - 1
		}
		return i*64 + bits.TrailingZeros64(word)
	}
}

// after returns the first offset past at, or else none.
func (o *offsets) after(at, none int) int {
	i := at / 64
	word := o.words[i] &^ (2<<(uint(at)%64) - 1)
	for word == 0 {
		if i++; i == len(o.words) {
			return none
		}
		word = o.words[i]
	}
	return i*64 + bits.TrailingZeros64(word)
}
