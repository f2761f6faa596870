// Package recall searches a conversation's items, with BM25 over short passages.
// It needs no model, and a search's cost doesn't grow with the history.
package recall

import (
	"cmp"
	"math"
	"slices"

	"github.com/lineval/lineval/internal/compress/history/layout"
)

// BM25's usual constants.
const (
	saturation   = 1.2
	lengthWeight = 0.5
)

const (
	// A passage gets these shares of its neighbours' scores and of its item's, since an
	// answer often lacks the words of the question next to it.
	neighbourShare = 0.3
	itemShare      = 0.5
)

// Bounds on one search.
const (
	mostQueryWords = 48
	// mostPostings is for all the words together, rarest first. A word that is in more passages says little.
	mostPostings = 2000
	mostHits     = 200
)

// Index holds the words of items. The zero Index is empty.
type Index struct {
	items    []*layout.Item
	passages []passage
	// words are in the order that they came, and numbers has their places by hash.
	words    []word
	numbers  map[uint32]int32
	postings []posting
	// length counts the words of all the passages.
	length int
}

type passage struct {
	item, start, end, length int32
}

// word leads to the list of the passages that hold it, newest first.
type word struct {
	newest, passages int32
}

type posting struct {
	// next is an index into the postings, plus 1.
	passage, next int32
	count         uint8
}

// Items counts those that were added.
func (x *Index) Items() int { return len(x.items) }

// Add takes the next items.
func (x *Index) Add(items ...*layout.Item) {
	const bytesPerPosting = 10
	size := 0
	for _, item := range items {
		size += len(item.Raw)
	}
	if x.postings = slices.Grow(x.postings, size/bytesPerPosting); x.numbers == nil {
		// The first word stands for any that isn't there.
		x.words, x.numbers = []word{{}}, map[uint32]int32{}
	}
	for _, item := range items {
		x.add(item)
	}
}

// add leaves out a page of an earlier search, which only repeats others.
func (x *Index) add(item *layout.Item) {
	if x.items = append(x.items, item); item.Kind == layout.Media || item.Call != nil && item.Call.IsPeek {
		return
	}
	for start := 0; start < len(item.Raw); {
		end := passageEnd(item.Raw, start)
		p, index := passage{item: int32(len(x.items) - 1), start: int32(start), end: int32(end)}, int32(len(x.passages))
		scanWords(item.Raw[start:end], func(hash uint32) {
			p.length++
			number := x.numbers[hash]
			if number == 0 {
				number = int32(len(x.words))
				x.words, x.numbers[hash] = append(x.words, word{}), number
			}
			w := &x.words[number]
			if w.newest > 0 && x.postings[w.newest-1].passage == index {
				x.postings[w.newest-1].count = min(x.postings[w.newest-1].count, math.MaxUint8-1) + 1
				return
			}
			x.postings = append(x.postings, posting{passage: index, next: w.newest, count: 1})
			*w = word{newest: int32(len(x.postings)), passages: w.passages + 1}
		})
		if start = end; p.length > 0 {
			x.passages, x.length = append(x.passages, p), x.length+int(p.length)
		}
	}
}

// Search returns the best hits in the items before a key, best first.
func (x *Index) Search(query string, before int) []Hit {
	// What lies at or after the key must not sway the scores, or they would depend on when it was added.
	passages, _ := slices.BinarySearchFunc(x.passages, before, func(p passage, key int) int { return cmp.Compare(x.items[p.item].Key, key) })
	if passages == 0 {
		return nil
	}
	length := x.length
	for _, p := range x.passages[passages:] {
		length -= int(p.length)
	}
	s := takeScores(passages, len(x.items))
	defer s.release(x)
	weights, meanLength := map[uint32]float32{}, float32(length)/float32(passages)
	left := mostPostings
	for _, w := range x.rarest(query, int32(passages)) {
		weight, lastItem := rarity(int(w.passages), passages)/rarity(1, passages), int32(-1)
		weights[w.hash] = weight
		for at := w.newest; at > 0 && left > 0; at, left = x.postings[at-1].next, left-1 {
			post := x.postings[at-1]
			p, count := x.passages[post.passage], float32(post.count)
			damping := float32(saturation * (1 - lengthWeight + float32(lengthWeight*float32(p.length))/meanLength))
			if s.own[post.passage] == 0 {
				s.matching = append(s.matching, post.passage)
			}
			s.own[post.passage] += float32(weight*count) * (saturation + 1) / (count + damping)
			if p.item != lastItem {
				s.ofItem[p.item], lastItem = s.ofItem[p.item]+float32(weight*weight), p.item
			}
		}
	}
	return x.best(s, int32(passages), weights)
}

type queryWord struct {
	word
	hash uint32
}

// rarest returns the query's words that tell most, as the first passages have them.
func (x *Index) rarest(query string, passages int32) []queryWord {
	var words []queryWord
	seen := map[uint32]bool{}
	scanWords(query, func(hash uint32) {
		w := x.words[x.numbers[hash]]
		for w.newest > 0 && x.postings[w.newest-1].passage >= passages {
			w = word{newest: x.postings[w.newest-1].next, passages: w.passages - 1}
		}
		if w.passages > 0 && !seen[hash] {
			words, seen[hash] = append(words, queryWord{w, hash}), true
		}
	})
	slices.SortStableFunc(words, func(a, b queryWord) int { return cmp.Compare(a.passages, b.passages) })
	words = words[:min(len(words), mostQueryWords)]
	const commonShare = 4
	if common := slices.IndexFunc(words, func(w queryWord) bool { return w.passages > passages/commonShare+1 }); common > 0 {
		return words[:common]
	}
	return words
}

func rarity(holding, all int) float32 {
	return float32(math.Log(1 + (float64(all-holding)+0.5)/(float64(holding)+0.5)))
}

func (x *Index) best(s *scores, passages int32, weights map[uint32]float32) []Hit {
	var top float32
	for _, matching := range s.matching {
		top = max(top, s.own[matching])
	}
	// A rank is a score's bits and then a passage, which sorts as the pair would and far faster.
	var ranks []uint64
	for _, matching := range s.matching {
		if s.own[matching] < top/8 {
			continue
		}
		for i := max(matching-1, 0); i <= min(matching+1, passages-1); i++ {
			around := float32(neighbourShare*(s.at(i-1)+s.at(i+1))) + float32(itemShare*min(s.ofItem[x.passages[i].item], top))
			ranks = append(ranks, uint64(math.Float32bits(s.own[i]+around))<<32|uint64(i))
		}
	}
	slices.Sort(ranks)
	ranks = slices.Compact(ranks)
	hits := make([]Hit, min(len(ranks), mostHits))
	for i := range hits {
		rank := ranks[len(ranks)-1-i]
		p, score := x.passages[uint32(rank)], math.Float32frombits(uint32(rank>>32))
		hits[i] = Hit{Item: x.items[p.item], Span: layout.Span{Start: int(p.start), End: int(p.end)}, Strength: score / (1 + itemShare)}
		if s.own[uint32(rank)] > 0 {
			hits[i].weights = weights
		}
	}
	return hits
}
