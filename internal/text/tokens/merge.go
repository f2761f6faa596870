package tokens

import "github.com/lineval/lineval/internal/text/tokens/vocabulary"

// shortPiece is the longest piece that is merged by scanning, which is
// quadratic but the quickest way for words.
const shortPiece = 96

func countPiece(table *vocabulary.Table, piece string) int {
	switch {
	case len(piece) == 1 || table.Rank(piece) != vocabulary.None:
		return 1
	case len(piece) <= 3:
		return countTiny(table, piece)
	case len(piece) <= shortPiece:
		return countShort(table, piece)
	}
	return countLong(table, piece)
}

// countTiny counts two or three bytes that aren't one token.
func countTiny(table *vocabulary.Table, piece string) int {
	if len(piece) == 3 && table.PairRank(piece[0], piece[1]) == vocabulary.None &&
		table.PairRank(piece[1], piece[2]) == vocabulary.None {
		return 3
	}
	return 2
}

// countShort starts from single bytes, and joins the two neighbours that make
// the token of the lowest rank, the leftmost first, until none make a token.
func countShort(table *vocabulary.Table, piece string) int {
	// Each part is kept at its first byte's offset. A key is the rank of the part joined with
	// the next, and then its offset, so that the smallest key says which to join.
	const noKey = ^uint32(0)
	var keyOf [shortPiece]uint32
	var next, previous [shortPiece + 1]uint8
	size := len(piece)
	keys := keyOf[:size]
	for i := range size - 1 {
		keys[i] = table.PairRank(piece[i], piece[i+1])<<8 | uint32(i)
		next[i], previous[i+1] = uint8(i+1), uint8(i)
	}
	keys[size-1], next[size-1] = noKey, uint8(size)

	for parts := size; ; parts-- {
		best := noKey
		for _, key := range keys {
			best = min(best, key)
		}
		if best>>8 >= vocabulary.None {
			return parts
		}
		left := uint8(best)
		right := next[left]
		end := next[right]
		keys[left], keys[right] = noKey, noKey
		next[left], previous[end] = end, left
		if int(end) < size {
			keys[left] = table.Rank(piece[left:next[end]])<<8 | uint32(left)
		}
		if left > 0 {
			before := previous[left]
			keys[before] = table.Rank(piece[before:end])<<8 | uint32(before)
		}
	}
}
