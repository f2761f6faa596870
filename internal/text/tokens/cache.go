package tokens

import (
	"encoding/binary"
	"sync"

	"github.com/lineval/lineval/internal/text/tokens/vocabulary"
)

const (
	cacheBits = 14
	// shortestCached is the text below which taking a cache costs more than it saves.
	shortestCached = 8
	// A slot has 15 bytes for a piece, and a byte for its length and count.
	longestCached = 15
)

// pieceCache holds the counts of recent pieces. It fits the processor's second
// cache, which a vocabulary doesn't, and it spares repeated pieces their merging.
type pieceCache [1 << cacheBits]struct{ low, high uint64 }

func takeCache(pool *sync.Pool) *pieceCache {
	if cache, ok := pool.Get().(*pieceCache); ok {
		return cache
	}
	return new(pieceCache)
}

// count returns the tokens of text[start:end].
func (cache *pieceCache) count(table *vocabulary.Table, text string, start, end int) int {
	size := uint(end - start)
	if size <= 2 || size > longestCached {
		return countPiece(table, text[start:end])
	}
	const lengthAt, countAt = 56, 60
	low, high := load64(text[start:]), uint64(size)<<lengthAt
	if size < 8 {
		low &= 1<<(8*size) - 1
	} else {
		high |= load64(text[start+8:]) & (1<<(8*(size-8)) - 1)
	}
	slot := &cache[(low^high*0xC2B2AE3D27D4EB4F)*0x9E3779B97F4A7C15>>(64-cacheBits)]
	if slot.low != low || slot.high&(1<<countAt-1) != high {
		slot.low, slot.high = low, high|uint64(countPiece(table, text[start:end]))<<countAt
	}
	return int(slot.high >> countAt)
}

// load64 returns a text's first eight bytes, with zeros past its end.
func load64(text string) uint64 {
	if len(text) >= 8 {
		return binary.LittleEndian.Uint64([]byte(text[:8]))
	}
	var padded [8]byte
	copy(padded[:], text)
	return binary.LittleEndian.Uint64(padded[:])
}
