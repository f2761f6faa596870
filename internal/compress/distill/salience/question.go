package salience

import (
	"cmp"
	"math"
	"math/bits"
	"path"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/text/split"
)

// addQuestion lifts the pieces that have the question's words, those under them and those beside them.
func (s *pieceScorer) addQuestion(question string, budget int) {
	const inherited, beside = 0.8, 0.5
	terms := withWholeNames(termsOf(question), question)
	if len(terms) == 0 {
		return
	}
	own, weights := s.findTerms(terms[:min(len(terms), namedTerm)])
	weights[namedTerm] = s.markNamed(question, own)
	weigh := func(set uint32) (sum float32) {
		for ; set != 0; set &= set - 1 {
			sum += weights[bits.TrailingZeros32(set)]
		}
		return sum
	}
	above := s.termsOfParents(own)
	relevance, direct := make([]float32, len(own)), make([]float32, len(own))
	for i := range own {
		direct[i] = weigh(own[i])
		relevance[i] = direct[i] + inherited*weigh(above[i]&^own[i])
	}
	s.liftSiblings(direct, beside, relevance)
	most := slices.Max(relevance)
	var relevant []int32
	lifted := make([]float32, len(own))
	for i, piece := range s.Pieces {
		if relevance[i] == 0 || s.worth[i] == 0 {
			continue
		}
		relevant = append(relevant, int32(i))
		if piece.Format == split.JSON || piece.Format == split.Indented || piece.Format == split.Table {
			// A word that every record has only says which field is meant, and there the odd value leads.
			lifted[i] = s.worth[i]*(1+float32(bits.OnesCount32(own[i]|above[i]))/4) + 3*relevance[i]
		} else {
			lifted[i] = s.worth[i] + 2*relevance[i]/most
		}
	}
	// The best take up to half the room. The rest wait until the outline is shown.
	slices.SortFunc(relevant, func(a, b int32) int { return cmp.Or(cmp.Compare(lifted[b], lifted[a]), int(a-b)) })
	for place, i := range relevant {
		if place >= (budget+1)/2 {
			lifted[i] = min(lifted[i], s.worth[i]+worthChange*relevance[i]/most)
		}
		s.worth[i] = lifted[i]
	}
	// A statement reads better after the `if` or `case` that it is in.
	for i, piece := range slices.Backward(s.Pieces) {
		if piece.Format == split.Code && piece.Role == split.Content && piece.Container != piece.Parent && lifted[i] > 0 {
			s.worth[piece.Container], lifted[piece.Container] = max(s.worth[piece.Container], s.worth[i]), 1
		}
	}
}

// namedTerm is the bit, in a set of terms, for a record's name that the question spells out.
const namedTerm = mostTerms - 1

// markNamed finds the records that the question names, and returns the weight of that.
// Their names may be common words, or occur in many other records.
func (s *pieceScorer) markNamed(question string, found []uint32) float32 {
	words, isMap := questionWords(question), s.findMaps()
	var named, byEnding []int
	for i, piece := range s.Pieces {
		var name string
		switch {
		case found[i] == 0:
			continue
		case piece.Role == split.Name:
			_, name = s.Field(i)
		case piece.Role == split.Opener && piece.Container != split.None && isMap[piece.Container]:
			name, _ = s.Field(i)
		default:
			continue
		}
		if name = strings.ToLower(name); slices.Contains(words, name) {
			named = append(named, i)
		} else if slices.Contains(words, path.Base(name)) {
			byEnding = append(byEnding, i)
		}
	}
	if named == nil { // "zod" may stand for "node_modules/zod".
		named = byEnding
	}
	for _, i := range named {
		found[i] |= 1 << namedTerm
	}
	return float32(1 / math.Sqrt(float64(max(len(named), 1))))
}

func questionWords(question string) []string {
	const most = 200
	words := strings.Fields(strings.ToLower(question))
	for i, word := range words {
		words[i] = strings.Trim(strings.TrimSuffix(word, "'s"), "\"'`?!.,:;()")
	}
	return words[:min(len(words), most)]
}

// withWholeNames adds names such as "web-12" and "a/b.go", which are rarer than their words.
func withWholeNames(terms []term, question string) []term {
	for _, word := range questionWords(question) {
		if strings.ContainsAny(word, "-./@:") && len(word) > 2 && len(terms) < mostTerms {
			terms = append(terms, term{stem: word, whole: true})
		}
	}
	return terms
}

// findTerms returns the terms that each piece has, and the terms' weights: the fewer pieces, the more.
func (s *pieceScorer) findTerms(terms []term) (found []uint32, weights [mostTerms]float32) {
	found = make([]uint32, len(s.Pieces))
	var finder termFinder
	for i := range s.Pieces {
		found[i] = finder.find(s.Text(i), terms)
		for set := found[i]; set != 0; set &= set - 1 {
			weights[bits.TrailingZeros32(set)]++
		}
	}
	for t := range terms {
		if weights[t] = float32(1 / math.Sqrt(float64(max(weights[t], 1)))); terms[t].broad {
			weights[t] /= 4
		}
	}
	return found, weights
}

// termsOfParents returns the terms that each piece's parents have. A table's header is about no row in particular.
func (s *pieceScorer) termsOfParents(own []uint32) []uint32 {
	above, done := make([]uint32, len(own)), make([]bool, len(own))
	var pending []int32
	for i := range s.Pieces {
		for at := int32(i); at != split.None && !done[at]; at = s.Pieces[at].Parent {
			pending, done[at] = append(pending, at), true
		}
		for _, at := range slices.Backward(pending) {
			if piece := s.Pieces[at]; piece.Parent != split.None && piece.Format != split.Table {
				above[at] = own[piece.Parent] | above[piece.Parent]
			}
		}
		pending = pending[:0]
	}
	return above
}
