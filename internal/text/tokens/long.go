package tokens

import (
	"sync"

	"github.com/lineval/lineval/internal/text/tokens/vocabulary"
)

// firstWindow is how much of a long piece is merged at a time.
const firstWindow = 8 * vocabulary.LongestToken

var mergers = sync.Pool{New: func() any { return new(merger) }}

// countLong counts a piece of any length in linear time and constant memory.
//
// A list of tokens is a text's encoding exactly when every two neighbours are
// the encoding of those two alone. So the piece is merged a window at a time,
// each starting at a token's end well inside the last, and only the seams are
// checked. If one doesn't hold, wider windows are tried.
func countLong(table *vocabulary.Table, piece string) int {
	m := mergers.Get().(*merger)
	count, ok := m.countInWindows(table, piece, firstWindow)
	mergers.Put(m)
	for window := 8 * firstWindow; !ok; window *= 8 {
		count, ok = new(merger).countInWindows(table, piece, window)
	}
	return count
}

// merger joins parts in the order that countShort does, with a heap.
type merger struct {
	next, previous []int32  // by the offset of a part's first byte
	ranks          []uint32 // of a part joined with the next
	heap           []uint64 // rank, then offset; entries that no longer match ranks are stale
}

// span is the tokens at the start of a window.
type span struct {
	count, size int
	first, last string
}

func (m *merger) countInWindows(table *vocabulary.Table, piece string, window int) (total int, ok bool) {
	var previous span
	var previousText string
	for piece != "" {
		text, keep := piece, len(piece)
		if len(piece) > window {
			text, keep = piece[:window], window-window/4
		}
		current := previous
		if text != previousText { // a run of one character repeats its window
			current = m.tokensBefore(table, text, keep)
		}
		if previous.last != "" && !m.staysApart(table, previous.last, current.first) {
			return 0, false
		}
		total += current.count
		piece = piece[current.size:]
		previous, previousText = current, text
	}
	return total, true
}

// tokensBefore merges text and returns its tokens that start before limit.
func (m *merger) tokensBefore(table *vocabulary.Table, text string, limit int) span {
	m.merge(table, text)
	s := span{first: text[:m.next[0]]}
	for s.size < limit {
		end := int(m.next[s.size])
		s.count, s.size, s.last = s.count+1, end, text[s.size:end]
	}
	return s
}

func (m *merger) staysApart(table *vocabulary.Table, left, right string) bool {
	var buffer [2 * vocabulary.LongestToken]byte
	both := append(append(buffer[:0], left...), right...)
	m.merge(table, string(both))
	return int(m.next[0]) == len(left) && int(m.next[len(left)]) == len(both)
}

func (m *merger) merge(table *vocabulary.Table, text string) {
	size := int32(len(text))
	if len(m.next) <= len(text) {
		room := max(len(text), firstWindow) + 1
		m.next, m.previous, m.ranks = make([]int32, room), make([]int32, room), make([]uint32, room)
	}
	for i := range size {
		m.next[i], m.previous[i+1], m.ranks[i] = i+1, i, vocabulary.None
		if i+1 < size {
			m.offer(i, table.PairRank(text[i], text[i+1]))
		}
	}
	for len(m.heap) > 0 {
		left, rank := m.pop()
		if m.ranks[left] != rank {
			continue
		}
		right := m.next[left]
		end := m.next[right]
		m.ranks[left], m.ranks[right] = vocabulary.None, vocabulary.None
		m.next[left], m.previous[end] = end, left
		if end < size {
			m.offer(left, table.Rank(text[left:m.next[end]]))
		}
		if left > 0 {
			m.offer(m.previous[left], table.Rank(text[m.previous[left]:end]))
		}
	}
}

// offer and pop are a plain binary heap: container/heap would allocate for each entry.
func (m *merger) offer(offset int32, rank uint32) {
	m.ranks[offset] = rank
	if rank == vocabulary.None {
		return
	}
	key := uint64(rank)<<32 | uint64(offset)
	i := len(m.heap)
	m.heap = append(m.heap, key)
	for ; i > 0 && m.heap[(i-1)/2] > key; i = (i - 1) / 2 {
		m.heap[i] = m.heap[(i-1)/2]
	}
	m.heap[i] = key
}

func (m *merger) pop() (offset int32, rank uint32) {
	heap, size := m.heap, len(m.heap)-1
	top, key := heap[0], heap[size]
	i := 0
	for child := 1; child < size; child = 2*i + 1 {
		if heap[child+1] < heap[child] {
			child++
		}
		if key <= heap[child] {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i], m.heap = key, heap[:size]
	return int32(uint32(top)), uint32(top >> 32)
}
