package recall

import "github.com/lineval/lineval/internal/compress/history/layout"

// Hit is a passage that matches, or stands next to one that does.
type Hit struct {
	Item *layout.Item
	layout.Span
	// Strength is about 1 for a passage that shares one word with the query, which no other has.
	Strength float32
	// weights are those of the query's words, or nil if the passage has none of them.
	weights map[uint32]float32
}

// Text returns the passage.
func (h Hit) Text() string { return h.Item.Raw[h.Start:h.End] }

// Matches reports whether the passage itself has a word of the query.
func (h Hit) Matches() bool { return h.weights != nil }

// BestSentence narrows a hit to the sentence, line or record that matches best.
func (h Hit) BestSentence() Hit {
	best, most := h, float32(0)
	for part := (layout.Span{End: h.Start}); part.End < h.End; {
		part = layout.Span{Start: part.End, End: min(part.End+sentenceEnd(h.Item.Raw[part.End:h.End]), h.End)}
		var score float32
		scanWords(h.Item.Raw[part.Start:part.End], func(hash uint32) { score += h.weights[hash] })
		if score > most {
			best.Span, most = part, score
		}
	}
	return best
}
