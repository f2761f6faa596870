package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/text/split"
)

// values is a choice among the pieces of one long unit of JSON.
type values struct {
	*structure
	job      *Job
	unit     int
	from, to int // The unit's pieces.
	// start and end are the unit's bytes. A record's first and last pieces pass them.
	start, end int
	chosen     map[int]bool
}

// partByValues shows the best values of unit n that fit in room, each with its
// path and its record's name. It is not ok if the unit isn't JSON.
func (j *Job) partByValues(n int, worth func() []float32, room cost) (pick, bool) {
	s := j.structure()
	if s == nil {
		return pick{}, false
	}
	v := &values{structure: s, job: j, unit: n, chosen: map[int]bool{}}
	v.start, v.end = j.Text.Bounds(n)
	v.from, v.to = s.piecesOf(n, n)
	for v.from < v.to && int(s.Pieces[v.from].End) <= v.start {
		v.from++
	}
	for v.from < v.to && int(s.Pieces[v.to-1].Start) >= v.end {
		v.to--
	}
	if v.to-v.from < 2 || s.Pieces[v.from].Format != split.JSON {
		return pick{}, false
	}
	// One value may take a third of the room, and is cut there.
	longest := room.times(1.0 / 3)
	for added := v.choose(worth(), room, longest); len(added) > 0; {
		text := v.render(longest)
		c := j.costOf(text, room.tokens)
		if c.tokens <= room.tokens && c.bytes <= room.bytes {
			return pick{number: n, text: text, partial: true, cost: c}, true
		}
		keep := len(added) - 1 - len(added)/16
		for _, i := range slices.Concat(added[keep:]...) {
			delete(v.chosen, i)
		}
		added = added[:keep]
	}
	return pick{}, false
}

// choose takes values, best first, by an estimate of their cost. Each counts as
// a line of the budget. It returns what each added: itself and its parents.
func (v *values) choose(worth []float32, room, longest cost) (added [][]int) {
	const mostMisses = 50
	var order []int
	for i := v.from; i < v.to; i++ {
		if worth[i] > 0 {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(worth[b], worth[a]), a-b) })
	lines, misses, spent := v.job.limits().units, 0, cost{}
	for _, i := range order {
		if lines <= 0 || misses > mostMisses {
			break
		}
		if v.chosen[i] {
			continue
		}
		group, runs := []int{i}, 0
		for parent := range v.Parents(i) {
			if parent < v.from || parent >= v.to || v.chosen[parent] {
				break
			}
			group = append(group, parent)
		}
		slices.Sort(group)
		var text strings.Builder
		for at, piece := range group {
			if piece > v.from && !v.chosen[piece-1] && (at == 0 || group[at-1] != piece-1) {
				text.WriteString(v.marker(piece))
				runs++
			}
			text.WriteString(v.text(piece, longest))
		}
		next := spent.plus(v.job.costOf(text.String(), room.tokens))
		if next.tokens > room.tokens || next.bytes > room.bytes || runs > lines && len(added) > 0 {
			misses++
			continue
		}
		for _, piece := range group {
			v.chosen[piece] = true
		}
		added, spent, lines = append(added, group), next, lines-max(runs, 1)
	}
	return added
}

func (v *values) bounds(i int) (start, end int) {
	return max(int(v.Pieces[i].Start), v.start), min(int(v.Pieces[i].End), v.end)
}

// text returns a piece, or a part of one that is too long.
func (v *values) text(i int, longest cost) string {
	start, end := v.bounds(i)
	text := v.job.plain(v.Source[start:end])
	if len(text) <= min(longest.tokens, longest.bytes) || v.job.costOf(text, longest.tokens).within(cost{1, longest.tokens, longest.bytes}) {
		return text
	}
	if rows := v.job.cut(text, v.job.partMarker(v.unit), longest); rows != nil {
		return strings.Join(rows, "\n") + "\n"
	}
	return text
}

// marker stands before piece i, and gives its path: on one line, brackets alone don't say where it is.
func (v *values) marker(i int) string {
	marker := v.job.partMarker(v.unit)
	start, _ := v.bounds(i)
	if path := v.Path(i); path != "" && v.Source[start-1] != '\n' {
		marker = strings.TrimSuffix(marker, "]") + ", to " + path + "]"
	}
	return "\n" + marker + "\n"
}

func (v *values) render(longest cost) string {
	var out strings.Builder
	at, next := v.start, v.from
	gap := func(end, upTo int, marker string) {
		hidden := v.Source[at:end]
		if upTo > next && (len(hidden) > len(marker) || !v.haveParents(next, upTo)) {
			hidden = marker
		} else {
			hidden = v.job.plain(hidden)
		}
		if strings.HasSuffix(out.String(), "\n") {
			hidden = strings.TrimPrefix(hidden, "\n")
		}
		out.WriteString(hidden)
	}
	for _, i := range slices.Sorted(maps.Keys(v.chosen)) {
		start, end := v.bounds(i)
		marker := ""
		if i > next {
			marker = v.marker(i)
		}
		gap(start, i, marker)
		out.WriteString(v.text(i, longest))
		at, next = end, i+1
	}
	gap(v.end, v.to, "\n"+v.job.partMarker(v.unit))
	return split.Valid(strings.Trim(out.String(), "\n"))
}

// haveParents reports whether pieces that weren't chosen may be shown as they stand.
func (v *values) haveParents(from, to int) bool {
	return !slices.ContainsFunc(v.Pieces[from:to], func(piece split.Piece) bool {
		parent := int(piece.Parent)
		return parent >= v.from && parent < v.to && (parent < from || parent >= to) && !v.chosen[parent]
	})
}

// ByValues reports whether a model is to choose among values, and not units: the
// text is JSON with a unit too long to show. A choice's numbers are then pieces', from 1.
func (j *Job) ByValues() bool { return j.byValues() }

func (j *Job) hasLongJSON() bool {
	if j.MaxTokens == 0 || !j.HasStructure() || j.structure().Format != split.JSON {
		return false
	}
	for _, unit := range j.Text.Range(j.First, j.Last) {
		if len(unit) > j.MaxTokens && j.countUpTo(unit, j.MaxTokens) > j.MaxTokens {
			return true
		}
	}
	return false
}

// Values returns the text's outline, and the range of the pieces to choose from.
func (j *Job) Values() (o *split.Outline, from, to int) {
	from, to = j.structure().piecesOf(j.First, j.Last)
	return j.structure().Outline, from, to
}

// renderValues selects a model's choice of values. Those that it left unanswered come after, in the offline order.
func (j *Job) renderValues(c Choice) *selection {
	const chosenFirst = 1 << 12
	st, s := j.structure(), j.newSelection()
	offline, worth := st.worth(), make([]float32, len(st.Pieces))
	for _, r := range c.Unanswered {
		copy(worth[r.First-1:r.Last], offline[r.First-1:r.Last])
	}
	for _, n := range c.Units {
		if n >= 1 && n <= len(worth) {
			worth[n-1] = chosenFirst + offline[n-1]
		}
	}
	wanted := map[int]bool{}
	for i := range worth {
		if worth[i] > 0 {
			wanted[int(st.unitOf[i])] = true
		}
	}
	s.worth = func() []float32 { return worth }
	s.fillInOrder(j.rankByStructure(worth, func(n int) bool { return wanted[n] }), j.limits())
	return s
}
