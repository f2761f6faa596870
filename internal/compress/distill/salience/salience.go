// Package salience ranks the units of a text by how much a reader needs them.
//
// Three opinions are added up: a trained model's, of which lines explain a
// failure; a general one, of what gives the outline of any text; and the
// question's, of which units have its words.
package salience

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// windowUnits bounds the units described at once, and so the memory that ranking takes.
const windowUnits = 1 << 15

// Query says what to rank.
type Query struct {
	First, Last int
	Question    string
	// Among, if set, says which units may be returned. The others still count as
	// context. It may be called from several goroutines.
	Among func(n int) bool
	// Limit is the most units to return.
	Limit int
	// Growing says that the text is unfinished: only units that stand out are returned.
	Growing bool
	// Model is nil for the one that ships.
	Model *Model
}

// Unit is a unit's number and its worth, which is above 0.
type Unit struct {
	Number int
	Worth  float64
}

var spareWindows = sync.Pool{New: func() any { return new(Window) }}

// Rank returns the best units, best first. Its time is linear in the text, and
// its result doesn't depend on how many goroutines share the work.
func Rank(text *split.Text, q Query) []Unit {
	const mostWorkers = 4
	total := q.Last - q.First + 1
	if total <= 0 || q.Limit <= 0 {
		return nil
	}
	if q.Model == nil {
		q.Model = shippedModel()
	}
	r := &ranking{Query: q, text: text, terms: termsOf(q.Question), windows: (total + windowUnits - 1) / windowUnits}
	best := make([]Shortlist, min(r.windows, runtime.GOMAXPROCS(0), mostWorkers))
	var workers sync.WaitGroup
	for i := range best[1:] {
		workers.Go(func() { best[i+1] = r.work() })
	}
	best[0] = r.work()
	workers.Wait()
	for _, other := range best[1:] {
		best[0].units = append(best[0].units, other.units...)
	}
	return r.withBlanks(best[0].Units())
}

type ranking struct {
	Query
	text    *split.Text
	terms   []term
	windows int
	taken   atomic.Int64
}

// work ranks windows until none is left.
func (r *ranking) work() Shortlist {
	w := spareWindows.Get().(*Window)
	defer spareWindows.Put(w)
	best := Shortlist{limit: r.Limit}
	edge := func(i int64) int { return r.First + int(i*int64(r.Last-r.First+1)/int64(r.windows)) }
	for i := r.taken.Add(1); i <= int64(r.windows); i = r.taken.Add(1) {
		w.scan(r.text, edge(i-1), edge(i)-1)
		if len(w.lines) == 0 {
			continue
		}
		if r.hasTinyLines() && !r.Growing && r.Among == nil {
			w.thin(w.findTerms(r.text, r.terms))
		}
		w.describe(edge(i-1)-r.First, r.Last-edge(i)+1)
		for row, worth := range slices.Backward(r.weigh(w)) {
			if n := w.Number(row); worth > 0 && float64(worth) >= best.floor && (r.Among == nil || r.Among(n)) {
				best.Add(Unit{n, float64(worth)})
			}
		}
	}
	return best
}

// weigh returns the worth of each row of w. A row that must not be chosen has none.
func (r *ranking) weigh(w *Window) []float32 {
	// How much the model's opinion counts.
	const inFailedLog, inOtherLines = 0.97, 0.03
	worth := w.outline()
	if r.text.Kind() == pb.TextUnit_TEXT_UNIT_LINE {
		trust, failed := float32(inOtherLines), w.reportsFailure()
		if failed {
			trust = inFailedLog
		}
		shares, alarm := r.Model.Judge(w)
		weight := float32(1)
		if r.windows > 1 {
			// Shares add up to 1 in a dull window too, so windows are weighed against each other.
			weight = float32(1 / (1 + math.Exp(typicalAlarm-alarm)))
		}
		w.favourHeadlines(shares)
		w.holdTogether(shares)
		for i, share := range shares {
			worth[i] = weight*trust*share + (1-trust)*worth[i]/float32(r.windows)
		}
		if !failed {
			w.levelProse(worth)
		}
	}
	asked := w.addRelevance(worth, r.text, r.terms)
	if r.Growing {
		w.dropUnremarkable(worth, asked)
	}
	return worth
}

// typicalAlarm is about what Judge gives the log of a failed build.
const typicalAlarm = 8

// withBlanks adds units that show nothing, if there are too few others.
func (r *ranking) withBlanks(ranked []Unit) []Unit {
	if r.Growing || len(ranked) >= r.Limit {
		return ranked
	}
	listed := make(map[int]bool, len(ranked))
	for _, unit := range ranked {
		listed[unit.Number] = true
	}
	for n := r.First; n <= r.Last && len(ranked) < r.Limit; n++ {
		if !listed[n] && (r.Among == nil || r.Among(n)) {
			ranked = append(ranked, Unit{n, math.SmallestNonzeroFloat32})
		}
	}
	return ranked
}

// Shortlist holds the best units so far, and some that may turn out not to be.
type Shortlist struct {
	units []Unit
	limit int
	floor float64 // No unit worth less can be among the best.
}

// NewShortlist returns a list that keeps the best limit units.
func NewShortlist(limit int) *Shortlist { return &Shortlist{limit: limit} }

// Units returns the best units, best first. Of equals, the earlier comes first.
func (s *Shortlist) Units() []Unit {
	s.cut()
	return s.units
}

// Add offers a unit.
func (s *Shortlist) Add(unit Unit) {
	if unit.Worth < s.floor {
		return
	}
	if s.units = append(s.units, unit); len(s.units) >= 2*s.limit {
		s.cut()
	}
}

func (s *Shortlist) cut() {
	slices.SortFunc(s.units, func(a, b Unit) int {
		switch {
		case a.Worth > b.Worth:
			return -1
		case a.Worth < b.Worth:
			return 1
		}
		return cmp.Compare(a.Number, b.Number)
	})
	if len(s.units) >= s.limit {
		s.units = s.units[:s.limit]
		s.floor = s.units[s.limit-1].Worth
	}
}
