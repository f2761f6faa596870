// Package vocabulary holds OpenAI's o200k_base and cl100k_base vocabularies (see
// NOTICE at the top) as hash tables that are read in place in the binary, so that the first
// count loads nothing. `make vocabularies` rebuilds them.
package vocabulary

import (
	_ "embed"
	"math/bits"
)

const (
	// None is the rank of bytes that aren't a token. It is above every other.
	None = 1<<rankBits - 1
	// LongestToken is the most bytes that one token has.
	LongestToken = 128

	rankBits = 18
)

// A file is these arrays of little-endian uint32, and then the tokens' bytes:
//
//	pairs    the rank of every two bytes
//	slots    open addressing: part of the token's hash above its rank, or None
//	offsets  where in the file each rank's bytes start, and where the last's end
const slotsAt = 4 << 16

// Table maps tokens to ranks.
type Table struct {
	file     *string
	slotBits uint
}

var (
	//go:embed o200k_base.table
	o200kFile string
	//go:embed cl100k_base.table
	cl100kFile string
)

// The vocabularies.
var (
	O200k  = Table{file: &o200kFile, slotBits: 19}
	Cl100k = Table{file: &cl100kFile, slotBits: 18}
)

// PairRank returns the rank of the token of these two bytes, or None.
func (t *Table) PairRank(a, b byte) uint32 {
	return load32(*t.file, 4*(int(a)<<8|int(b)))
}

// Rank returns the rank of a token of two bytes or more, or None.
func (t *Table) Rank(token string) uint32 {
	if len(token) == 2 {
		return t.PairRank(token[0], token[1])
	}
	if len(token) > LongestToken {
		return None
	}
	file := *t.file
	slot, tag := t.place(token)
	for ; ; slot = t.after(slot) {
		entry := load32(file, slotsAt+4*slot)
		if entry == None {
			return None
		}
		if rank := entry ^ tag; rank < None {
			at := t.offsetsAt() + 4*int(rank)
			if file[load32(file, at):load32(file, at+4)] == token {
				return rank
			}
		}
	}
}

func (t *Table) offsetsAt() int { return slotsAt + 4<<(t.slotBits&63) }

func (t *Table) after(slot int) int { return (slot + 1) & (1<<(t.slotBits&63) - 1) }

// place hashes a token of three bytes or more to its first slot and its tag.
func (t *Table) place(token string) (slot int, tag uint32) {
	size := len(token)
	hash := uint64(size) << 56
	switch {
	case size < 4:
		hash ^= uint64(token[0]) | uint64(token[1])<<8 | uint64(token[2])<<16
	case size <= 8:
		hash ^= uint64(load32(token, 0)) | uint64(load32(token, size-4))<<32
	default:
		for i := 0; i < size-8; i += 8 {
			hash = mix(hash ^ load64(token, i))
		}
		hash ^= load64(token, size-8)
	}
	hash = mix(hash)
	return int(hash >> ((64 - t.slotBits) & 63)), uint32(hash) &^ None
}

func mix(x uint64) uint64 {
	high, low := bits.Mul64(x, 0x9E3779B97F4A7C15)
	return high ^ low
}

func load32(s string, i int) uint32 {
	s = s[i : i+4]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}

func load64(s string, i int) uint64 {
	s = s[i : i+8]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
