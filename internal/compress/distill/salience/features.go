package salience

import (
	"math/bits"
	"slices"
)

// modelColumns is how many columns the second forest reads.
const modelColumns = 129

// describe fills the table with what each line is, and what stands around it.
// Any change to the columns needs `make train-distill`.
func (w *Window) describe(before, after int) {
	w.before, w.after = before, after
	w.Table.Reset(len(w.lines), modelColumns)
	if !w.byLine {
		w.addRarity() // All that the outline needs.
		return
	}
	w.addCues()
	w.addShapes()
	w.addRarity()
	w.addPosition()
	w.addSteps()
	w.addParagraphs()
	for _, group := range [...]cues{
		cueLoud | cueException, cuesAlarm, cueTrouble | cueCompare, cueLocation | cuePointer, cueRed,
		cuePass | cueRoutine | cueGreen, cueWarning, cueShout, cueTally, cueExitBad, cueVerdict, cueCommand, cueRule,
	} {
		w.addDistances(group)
	}
	for _, group := range [...]cues{cueLoud | cueException, cueShout, cueVerdict, cueExitBad | cueTally} {
		w.addCounts(group)
	}
	for _, group := range [...]cues{cuesProblem, cuePass | cueRoutine | cueGreen | cueChatter} {
		w.addDensity(group)
	}
	w.described = w.Table.Columns()
}

func (w *Window) addCues() {
	const unused = cueFoldStart | cueFoldEnd | cueDefinition | cueHeading
	var columns [64][]uint8
	for rest := lineCues &^ unused; rest != 0; rest &= rest - 1 {
		columns[bits.TrailingZeros64(uint64(rest))] = w.Table.Add()
	}
	w.cues = w.cues[:0]
	for i := range w.lines {
		w.cues = append(w.cues, w.lines[i].cues)
		for rest := w.lines[i].cues &^ unused; rest != 0; rest &= rest - 1 {
			columns[bits.TrailingZeros64(uint64(rest))][i] = 1
		}
	}
}

func (w *Window) addShapes() {
	lines := w.lines
	each := func(value func(l *line) uint8) {
		column := w.Table.Add()
		for i := range lines {
			column[i] = value(&lines[i])
		}
	}
	share := func(count uint8, l *line) uint8 { return uint8(min(16, 16*uint32(count)/uint32(min(l.length, 240)+1))) }
	each(func(l *line) uint8 { return level(int(l.length)) })
	each(func(l *line) uint8 { return level(int(l.indent)) })
	each(func(l *line) uint8 { return level(int(l.wordCount)) })
	each(func(l *line) uint8 { return share(l.digits, l) })
	each(func(l *line) uint8 { return share(l.symbols, l) })
	each(func(l *line) uint8 { return share(l.spaces, l) })
	each(func(l *line) uint8 { return problemCount(l.cues) })
}

// problemCount weighs the signs that a line reports something wrong.
func problemCount(c cues) uint8 {
	return bit(c&cuesAlarm != 0) + bit(c&cueLoud != 0) + bit(c&(cueTrouble|cueCompare) != 0) +
		bit(c&cueLocation != 0) + bit(c&cueRed != 0) + bit(c&(cuePass|cueWarning|cueGreen|cueRoutine|cueSkip) == 0)
}

func (w *Window) addRarity() {
	earlier, repeats := w.addRepeats(func(l *line) uint16 { return uint16(l.template) })
	w.addRepeats(func(l *line) uint16 { return l.lead ^ l.shape })
	_, alike := w.addRepeats(func(l *line) uint16 { return uint16(uint64(l.cues) * hashFactor >> 48) })

	w.wordCounts = zeroed(w.wordCounts)
	counts, fresh := w.wordCounts, w.Table.Add()
	for i := range w.lines {
		words, unseen := w.lines[i].keptWords(), 0
		for _, word := range words {
			unseen += int(bit(counts[word] == 0))
			increment(&counts[word])
		}
		fresh[i] = uint8(unseen)
	}
	w.addAverages(fresh)
	common := w.Table.Add()
	for i := range w.lines {
		words, sum := w.lines[i].keptWords(), uint32(0)
		for _, word := range words {
			sum += uint32(level(int(counts[word])))
		}
		common[i] = uint8(sum / uint32(max(len(words), 1)))
		l := &w.lines[i]
		l.earlier, l.repeats, l.alike, l.common = earlier[i], repeats[i], alike[i], common[i]
	}
	w.addAverages(common)
}

// addRepeats adds how many lines before have the same key, how many in all, and
// how long the run of them is that the line is in.
func (w *Window) addRepeats(key func(l *line) uint16) (earlier, all []uint8) {
	lines := w.lines
	w.keyCounts = zeroed(w.keyCounts)
	counts, earlier := w.keyCounts, w.Table.Add()
	for i := range lines {
		count := &counts[key(&lines[i])]
		earlier[i] = level(int(*count))
		increment(count)
	}
	all = w.Table.Add()
	for i := range lines {
		all[i] = level(int(counts[key(&lines[i])]))
	}
	w.addAverages(all)
	run := w.Table.Add()
	for start, end := 0, 0; start < len(lines); start = end {
		for end < len(lines) && key(&lines[end]) == key(&lines[start]) {
			end++
		}
		fill(run[start:end], level(end-start))
	}
	return earlier, all
}

// addAverages adds a column's average over the nearest lines.
func (w *Window) addAverages(values []uint8) {
	const reach = 4
	column, sum := w.Table.Add(), 0
	at := func(i int) int { return int(values[min(max(i, 0), len(values)-1)]) }
	for i := -2 * reach; i < len(values) && len(values) > 0; i++ {
		if sum += at(i + reach); i >= 0 {
			column[i] = uint8(min(far, 2*sum/(2*reach+1)))
			sum -= at(i - reach)
		}
	}
}

func (w *Window) addPosition() {
	toEnd := w.Table.Add()
	for i := range toEnd {
		toEnd[i] = level(w.after + len(toEnd) - 1 - i)
	}
	share := w.Table.Add()
	scale := 20 / float32(w.before+len(share)+w.after)
	for i := range share {
		share[i] = uint8(float32(w.before+i) * scale)
	}
}

// rowsWith returns the rows that have one of these cues. They last until the next call.
func (w *Window) rowsWith(group cues) []int32 {
	rows, count := slices.Grow(w.rows[:0], len(w.cues))[:len(w.cues)], 0
	for i, c := range w.cues {
		rows[count] = int32(i)
		count += int(bit(c&group != 0))
	}
	w.rows = rows
	return rows[:count]
}

// addDistances adds how far back, and how far ahead, the nearest other line with a cue is.
func (w *Window) addDistances(group cues) {
	back, ahead := w.Table.Add(), w.Table.Add()
	for len(w.rising) <= len(back) {
		w.rising = append(w.rising, level(len(w.rising)+1))
	}
	previous := -1
	for _, row := range w.rowsWith(group) {
		if previous < 0 {
			fill(back[:row+1], far)
		} else {
			copy(back[previous+1:row+1], w.rising)
		}
		gap := ahead[max(previous, 0):row]
		for i, value := range w.rising[:len(gap)] {
			gap[len(gap)-1-i] = value
		}
		previous = int(row)
	}
	if fill(ahead[max(previous, 0):], far); previous < 0 {
		fill(back, far)
	} else {
		copy(back[previous+1:], w.rising)
	}
}

// addCounts adds how many lines with a cue come before, and how many after.
func (w *Window) addCounts(group cues) {
	before, after := w.Table.Add(), w.Table.Add()
	rows, previous := w.rowsWith(group), -1
	for i, row := range rows {
		fill(before[previous+1:row+1], level(i))
		fill(after[max(previous, 0):row], level(len(rows)-i))
		previous = int(row)
	}
	fill(before[previous+1:], level(len(rows)))
}

// addDensity adds how common a cue is just before a line, and just after it.
func (w *Window) addDensity(group cues) {
	const full = 1 << 12
	before, after := w.Table.Add(), w.Table.Add()
	var down, up int
	for i, c := range w.cues {
		mirror := len(w.cues) - 1 - i
		before[i], after[mirror] = uint8(down>>8), uint8(up>>8)
		down += (full*int(bit(c&group != 0)) - down) >> 3
		up += (full*int(bit(w.cues[mirror]&group != 0)) - up) >> 3
	}
}

func fill(column []uint8, value uint8) {
	const short = 16
	for i := range min(len(column), short) {
		column[i] = value
	}
	for done := short; done < len(column); done *= 2 {
		copy(column[done:], column[:done])
	}
}
