package salience

import "slices"

// favourHeadlines makes up for what the model's labels lack. They mark the
// first passage about a failure and all of its stack trace alike, while a reader
// also wants one line on each other failure, and a trace's message before its frames.
func (w *Window) favourHeadlines(shares []float32) {
	const (
		allHeadlines, oneHeadline = 0.1, 0.015
		freeFrames, frameFade     = 4, 0.9
	)
	fade, frames := float32(1), 0
	for i := range w.lines {
		if w.lines[i].cues&cueFrame == 0 {
			fade, frames = 1, 0
		} else if frames++; frames > freeFrames {
			fade = max(fade*frameFade, 0.3)
			shares[i] *= fade
		}
	}
	for row, parent := range w.parents() {
		if row-parent <= freeFrames && w.lines[parent].cues&(cueLoud|cueException) != 0 {
			shares[parent] = max(shares[parent], shares[row]*1.01)
		}
	}
	var headlines []int
	for i := range w.lines {
		if w.lines[i].isHeadline() {
			headlines = append(headlines, i)
		}
	}
	// Those that the model likes best get most, so that a log full of harmless errors loses little.
	slices.SortStableFunc(headlines, func(a, b int) int { return int(w.scores[b] - w.scores[a]) })
	for place, row := range headlines {
		shares[row] += min(oneHeadline, allHeadlines/float32((place+2)*(place+2)))
	}
}

// isHeadline reports whether l is the first of its kind to announce a failure.
func (l *line) isHeadline() bool {
	return l.earlier == 0 && l.cues&(cueLoud|cueVerdict|cueTally) != 0 && l.cues&(cueCommand|cueCode) == 0
}

// holdTogether lends some of each row's share to those around it, more below
// than above and less across a paragraph's edge, so that a view shows blocks.
func (w *Window) holdTogether(shares []float32) {
	const below, above, fade, faint = 0.4, 0.25, 0.55, 1e-20
	w.ownShares = append(w.ownShares[:0], shares...)
	own := w.ownShares
	var carried float32
	pass := func(row int, lend float32, atEdge bool) {
		if atEdge {
			carried /= 2
		}
		shares[row] += lend * carried
		carried = carried*fade + own[row]*(1-fade) + faint
	}
	for row := range shares {
		pass(row, below, row > 0 && w.startsParagraph(row))
	}
	carried = 0
	for row := range slices.Backward(shares) {
		pass(row, above, row+1 < len(shares) && w.startsParagraph(row+1))
	}
}
