package salience

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/text/split"
)

// addRelevance raises the worth of rows that have the question's words, and of
// their neighbours. It returns which rows have one that isn't broad.
func (w *Window) addRelevance(worth []float32, text *split.Text, terms []term) (asked []bool) {
	if len(terms) == 0 {
		return nil
	}
	found := w.findTerms(text, terms)
	var rows [mostTerms]float32
	var narrow uint32
	for t := range terms {
		for _, set := range found {
			rows[t] += float32(set >> t & 1)
		}
		// A word that most rows have tells none of them apart.
		if !terms[t].broad && (rows[t] < 8 || rows[t] < 0.6*float32(len(found))) {
			narrow |= 1 << t
		}
	}
	asked, relevance := make([]bool, len(found)), make([]float32, len(found))
	for i, set := range found {
		if set == 0 {
			continue
		}
		// Each word shares out as much worth as the whole text had, and words that meet count for more.
		for t := range terms {
			relevance[i] += float32(set&narrow>>t&1) / max(rows[t], 1)
		}
		met, broad := float32(bits.OnesCount32(set&narrow)), float32(bit(set&^narrow != 0))
		relevance[i] *= met * met * (1 + broad)
		worth[i] *= 1 + 3*met + broad/4
		asked[i] = met > 0
	}
	w.spread(relevance, worth)
	return asked
}

func (w *Window) findTerms(text *split.Text, terms []term) []uint32 {
	if len(terms) == 0 {
		return nil
	}
	found := make([]uint32, len(w.lines))
	var finder termFinder
	row := 0
	for n, unit := range text.Range(w.Number(0), w.Number(len(w.lines)-1)) {
		if n == w.Number(row) {
			found[row] = finder.find(unit, terms)
			row++
		}
	}
	return found
}

// termFinder searches texts, in buffers that it reuses.
type termFinder struct {
	terminal split.Terminal
	folder   caseFolder
}

// find returns the set of terms that a text has.
func (f *termFinder) find(text string, terms []term) (found uint32) {
	for _, chunk := range chunks(text) {
		if strings.IndexByte(chunk, 0x1b) >= 0 { // A colour code ends in a letter, which would hide a word's start.
			chunk = f.terminal.Show(chunk, len(chunk))
		}
		lower := f.folder.lowerCase(chunk)
		for t := range terms {
			found |= uint32(bit(terms[t].index(chunk, lower) >= 0)) << t
		}
	}
	return found
}

// spread adds each row's relevance to its worth, and some to the rows around it:
// most to those below that are indented under it.
func (w *Window) spread(relevance, worth []float32) {
	const beside, under, faint = 0.1, 0.7, 1e-9
	var carried float32
	var source uint8 // The indent of the row that carried comes from.
	for i, own := range relevance {
		if indent := w.lines[i].indent; w.byLine && indent > source {
			carried *= under
		} else if carried *= beside; carried < faint {
			carried = 0
		}
		if own >= carried {
			carried, source = own, w.lines[i].indent
		}
		worth[i] += carried
		if i > 0 {
			worth[i-1] += own * beside / 2
		}
	}
}

// Focus returns the offset of what matters most inside one long unit, or -1:
// the rarest of the question's words, or else of some that report a failure.
func Focus(unit, question string) int {
	narrow := slices.DeleteFunc(termsOf(question), func(t term) bool { return t.broad })
	if at := rarest(unit, narrow); at >= 0 {
		return at
	}
	return rarest(unit, termsOf("fatal panic exception error fail"))
}

func rarest(unit string, terms []term) int {
	const plenty = 100
	if len(terms) == 0 {
		return -1
	}
	firsts, counts := make([]int, len(terms)), make([]int, len(terms))
	var folder caseFolder
	for offset, piece := range chunks(unit) {
		lower := folder.lowerCase(piece)
		for t := range terms {
			for from := 0; counts[t] < plenty; counts[t]++ {
				at := terms[t].index(piece[from:], lower[from:])
				if at < 0 {
					break
				}
				if counts[t] == 0 {
					firsts[t] = offset + at
				}
				from += at + len(terms[t].stem)
			}
		}
	}
	best, fewest := -1, plenty
	for t, count := range counts {
		if count > 0 && count < fewest {
			best, fewest = firsts[t], count
		}
	}
	return best
}
