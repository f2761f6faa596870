package salience

import "iter"

// blocks yields the rows of each block, given which rows start one.
func (w *Window) blocks(starts func(row int) bool) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start := 0
		for end := 1; end <= len(w.lines); end++ {
			if end == len(w.lines) || starts(end) {
				if !yield(start, end) {
					return
				}
				start = end
			}
		}
	}
}

// startsStep reports whether a row is a command, or follows the report of one's exit.
func (w *Window) startsStep(row int) bool {
	before := w.lines[row-1].cues
	return w.lines[row].cues&cueCommand != 0 || before&(cueVerdict|cueExitGood) != 0
}

func (w *Window) followsBlank(row int) bool { return w.lines[row].number-w.lines[row-1].number > 1 }

func (w *Window) startsParagraph(row int) bool {
	return w.followsBlank(row) || (w.lines[row].cues|w.lines[row-1].cues)&(cueCommand|cueMarker) != 0
}

// addSteps adds how the command that printed a line ended.
func (w *Window) addSteps() {
	const (
		passed = iota
		wentOn
		endedLog
		failedAgain
		failedFirst
	)
	outcome, failures := w.Table.Add(), 0
	for start, end := range w.blocks(w.startsStep) {
		switch last := w.lines[end-1].cues; {
		case last&cueVerdict != 0 && failures == 0:
			fill(outcome[start:end], failedFirst)
			failures++
		case last&cueVerdict != 0:
			fill(outcome[start:end], failedAgain)
		case last&cueExitGood != 0:
			fill(outcome[start:end], passed)
		case end == len(w.lines) && failures == 0:
			fill(outcome[start:end], endedLog)
		default:
			fill(outcome[start:end], wentOn)
		}
	}
	w.addBlocks(w.startsStep)
	folded, inside := w.Table.Add(), false
	for i := range w.lines {
		c := w.lines[i].cues
		inside = c&cueFoldStart != 0 || inside && c&cueFoldEnd == 0
		folded[i] = bit(inside)
	}
}

func (w *Window) addParagraphs() {
	w.addBlocks(w.startsParagraph)
	opening := w.Table.Add()
	for start, end := range w.blocks(w.startsParagraph) {
		fill(opening[start:end], problemCount(w.lines[start].cues))
	}
	parent := w.Table.Add()
	for row, above := range w.parents() {
		parent[row] = 1 + problemCount(w.lines[above].cues)
	}
	for _, offset := range [...]int{-1, 1} {
		problems := w.Table.Add()
		for i := max(0, -offset); i < len(w.lines)-max(0, offset); i++ {
			problems[i] = problemCount(w.lines[i+offset].cues)
		}
		deeper := w.Table.Add()
		for i := max(0, -offset); i < len(w.lines)-max(0, offset); i++ {
			own, other := w.lines[i].indent, w.lines[i+offset].indent
			deeper[i] = bit(other >= own) + bit(other > own)
		}
	}
}

// addBlocks adds where in its block a line is, and the worst that the block reports.
func (w *Window) addBlocks(starts func(row int) bool) {
	for _, value := range [...]func(start, end int, column []uint8){
		func(_, _ int, column []uint8) {
			for i := range column {
				column[i] = level(i)
			}
		},
		func(_, _ int, column []uint8) {
			for i := range column {
				column[i] = level(len(column) - 1 - i)
			}
		},
		func(_, _ int, column []uint8) { fill(column, level(len(column))) },
		func(start, end int, column []uint8) {
			var worst uint8
			for i := start; i < end; i++ {
				worst = max(worst, problemCount(w.lines[i].cues))
			}
			fill(column, worst)
		},
	} {
		column := w.Table.Add()
		for start, end := range w.blocks(starts) {
			value(start, end, column[start:end])
		}
	}
}

// parents yields each indented row with the nearest one above that is indented less.
func (w *Window) parents() iter.Seq2[int, int] {
	return func(yield func(row, parent int) bool) {
		var open []int
		for row := range w.lines {
			for len(open) > 0 && w.lines[open[len(open)-1]].indent >= w.lines[row].indent {
				open = open[:len(open)-1]
			}
			if len(open) > 0 && !yield(row, open[len(open)-1]) {
				return
			}
			open = append(open, row)
		}
	}
}
