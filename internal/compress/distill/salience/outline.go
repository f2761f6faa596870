package salience

import "slices"

// outline returns each row's share of what tells a reader what any text holds:
// its start and end, its headings, and whatever it says only once.
func (w *Window) outline() []float32 {
	worth := slices.Grow(w.worth[:0], len(w.lines))[:len(w.lines)]
	w.worth = worth
	for i := range w.lines {
		l := &w.lines[i]
		const longest = 200
		earlier, repeats := 1+float32(l.earlier), 1+float32(l.repeats)/2
		if w.before > 0 {
			earlier = repeats // What repeats here has most likely been seen before the window.
		}
		// Worth grows with length, or a budget of tokens would buy only closing brackets.
		worth[i] = float32(min(l.length, longest)+8) * (1 + 2/(1+float32(l.common)/4)) / (earlier * repeats)
		if l.wordCount == 0 {
			worth[i] /= 4
		}
		if l.cues&(cuesAlarm|cueWarning) != 0 && l.cues&cueCode == 0 {
			worth[i] *= 1 + w.alarmBoost()/(1+float32(l.alike))
		}
	}
	if w.byLine {
		w.favourStructure(worth)
	}
	w.favourEnds(worth)
	var total float64
	for _, value := range worth {
		total += float64(value)
	}
	scale := float32(1 / total)
	for i := range worth {
		worth[i] *= scale
	}
	return worth
}

// alarmBoost is low for lines, where the model looks for failures.
func (w *Window) alarmBoost() float32 {
	if w.byLine {
		return 1
	}
	return 40
}

// levelProse lets each wrapped paragraph stand or fall as one, but for a line that announces a failure.
func (w *Window) levelProse(worth []float32) {
	for start, end := range w.blocks(w.startsParagraph) {
		if !w.isProse(start, end) {
			continue
		}
		var sum, length float32
		for i := start; i < end; i++ {
			sum, length = sum+worth[i], length+float32(w.lines[i].length)+8
		}
		for i := start; i < end; i++ {
			if l := &w.lines[i]; !l.isHeadline() {
				worth[i] = sum / length * (float32(l.length) + 8)
			}
		}
	}
}

// favourStructure lifts lines that head others.
func (w *Window) favourStructure(worth []float32) {
	for start, end := range w.blocks(w.startsParagraph) {
		for i := start; i < end; i++ {
			l := &w.lines[i]
			heads := i+1 < len(w.lines) && w.lines[i+1].indent > l.indent
			if l.cues&cueHeading != 0 && end-start == 1 || l.cues&cueDefinition != 0 {
				worth[i] *= 4
			} else if heads && l.indent == 0 {
				worth[i] *= 2
			}
			worth[i] /= 1 + float32(l.indent)/8
		}
	}
}

func (w *Window) isProse(start, end int) bool {
	const longest = 40
	if end-start < 2 || end-start > longest {
		return false
	}
	wordy := 0
	for i := start; i < end-1; i++ {
		wordy += int(bit(w.lines[i].isWordy() && w.lines[i].repeats == 1))
	}
	return 4*wordy >= 3*(end-1-start)
}

func (l *line) isWordy() bool {
	const leastWords = 7
	return l.wordCount >= leastWords && l.symbols <= l.wordCount && l.digits < l.wordCount
}

// favourEnds lifts the first and last rows of the text, however ordinary they are.
func (w *Window) favourEnds(worth []float32) {
	const reach = 64
	typical := slices.Max(worth)
	for i := range min(reach, len(worth)) {
		fade := float32((i + 4) * (i + 4))
		if w.before == 0 {
			worth[i] += (worth[i]*100 + typical*8) / fade
		}
		if last := len(worth) - 1 - i; w.after == 0 {
			worth[last] += (worth[last]*50 + typical*6) / fade
		}
	}
}

// reportsFailure tells the output of something that failed from source code, prose and quiet logs.
func (w *Window) reportsFailure() bool {
	var seen cues
	var code, prose float64
	for i := range w.lines {
		switch l := &w.lines[i]; {
		case l.cues&cueCode != 0:
			code++
			continue
		case l.isWordy() && l.repeats == 1 && l.cues&(cuePass|cueChatter|cueLocation) == 0:
			prose++
		}
		seen |= w.lines[i].cues
	}
	const mostCode, mostProse = 0.3, 0.5
	if rows := float64(len(w.lines)); prose > mostProse*rows {
		return seen&cueVerdict != 0
	} else if code > mostCode*rows {
		return seen&(cueVerdict|cueTally) != 0
	}
	return seen&(cueVerdict|cueTally|cueLoud|cueExitBad|cueFrame|cueCrash|cueException|cueRed) != 0
}

// dropUnremarkable takes all worth from rows that someone watching a growing
// text needn't see: all but problems, their details, and what was asked for.
func (w *Window) dropUnremarkable(worth []float32, asked []bool) {
	const details = cueFrame | cuePointer | cueLocation | cueCompare | cueTrouble | cueDiff
	var problem *line
	for i := range w.lines {
		l := &w.lines[i]
		switch {
		case l.cues&(cueLoud|cueVerdict|cueExitBad|cueTally) != 0,
			l.cues&(cuesAlarm|cueRed) != 0 && l.cues&(cuePass|cueCommand|cueNoneBad) == 0,
			l.cues&cueLocation != 0 && l.cues&(cueFrame|cueTrouble|cueCompare) != 0,
			l.cues&cueTrouble != 0 && l.cues&(cuePass|cueCommand|cueRoutine|cueChatter|cueSkip|cueWarning) == 0:
			if problem == nil || l.indent <= problem.indent {
				problem = l
			}
		case problem != nil && l.cues&(cuePass|cueCommand|cueMarker) == 0 &&
			(l.cues&details != 0 || l.indent > problem.indent && l.cues&cueRoutine == 0):
		default:
			if problem = nil; asked == nil || !asked[i] {
				worth[i] = 0
			}
		}
	}
}
