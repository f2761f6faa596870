package recall

import (
	"slices"
	"sync"
)

// scores are those of one search, by passage and by item. They are used again, and
// only what matched is cleared, so a search does no work for the rest of a history.
type scores struct {
	own, ofItem []float32
	// matching lists the passages that have a score.
	matching []int32
}

var spareScores = sync.Pool{New: func() any { return &scores{} }}

func takeScores(passages, items int) *scores {
	s := spareScores.Get().(*scores)
	s.own, s.ofItem = slices.Grow(s.own[:0], passages)[:passages], slices.Grow(s.ofItem[:0], items)[:items]
	return s
}

// at is 0 beyond either end.
func (s *scores) at(passage int32) float32 {
	if passage < 0 || int(passage) >= len(s.own) {
		return 0
	}
	return s.own[passage]
}

func (s *scores) release(x *Index) {
	for _, passage := range s.matching {
		s.own[passage], s.ofItem[x.passages[passage].item] = 0, 0
	}
	s.matching = s.matching[:0]
	spareScores.Put(s)
}
