package salience

import "slices"

// hasTinyLines reports whether the text is very many very short units. Describing
// a row costs the same however short it is, so only some of those are described.
func (r *ranking) hasTinyLines() bool {
	const leastWindows, shortLine = 8, 24
	return r.windows > leastWindows && len(r.text.Source()) < shortLine*r.text.Len()
}

// thin drops the rows that have no chance of being chosen. What stays is the
// window's ends, the first rows of each pattern, and what is near a new problem
// or a word of the question.
func (w *Window) thin(found []uint32) {
	const reach, mostPatterns, mostAlike, mostAsked = 32, 512, 4, 256
	w.keyCounts = zeroed(w.keyCounts)
	keep := slices.Grow(w.keep[:0], len(w.lines))[:len(w.lines)]
	clear(keep)
	keepNear := func(row int) { fill(keep[max(0, row-reach):min(len(keep), row+reach)], 1) }
	keepNear(0)
	keepNear(len(keep))
	patterns := 0
	asked := map[uint32]int{}
	for i := range w.lines {
		l := &w.lines[i]
		earlier := &w.keyCounts[uint16(l.template)]
		switch {
		case found != nil && found[i] != 0 && asked[found[i]] < mostAsked:
			asked[found[i]]++
			keepNear(i)
		case *earlier < mostAlike && l.cues&(cuesProblem|cueLoud|cueVerdict|cueExitBad) != 0:
			keepNear(i)
		case *earlier == 0 && patterns < mostPatterns:
			keep[i] = 1
			patterns++
		}
		increment(earlier)
	}
	kept := w.lines[:0]
	for i := range w.lines {
		if keep[i] != 0 {
			kept = append(kept, w.lines[i])
		}
	}
	w.lines, w.keep = kept, keep
}
