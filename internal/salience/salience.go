// Package salience ranks the units of a text by how much a reader needs them.
package salience

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/units"
)

// Query says what to rank.
type Query struct {
	First, Last int
	Question    string
	// Among, if set, says which units may be returned. The others still count as context.
	Among func(n int) bool
	// Limit is the most units to return.
	Limit int
	// Growing says that the text is unfinished: only units that stand out are returned.
	Growing bool
}

// Unit is a unit's number and its worth, which is above 0.
type Unit struct {
	Number int
	Worth  float64
}

// Rank returns the best units, best first.
func Rank(text *units.Text, q Query) []Unit {
	var ranked []Unit
	for n, unit := range text.Range(q.First, q.Last) {
		lower := strings.ToLower(unit)
		alarming := strings.Contains(lower, "error") || strings.Contains(lower, "fail")
		if q.Among != nil && !q.Among(n) || q.Growing && !alarming {
			continue
		}
		worth := float64(n) / float64(q.Last)
		if alarming {
			worth++
		}
		ranked = append(ranked, Unit{n, worth})
	}
	slices.SortFunc(ranked, func(a, b Unit) int { return cmp.Compare(b.Worth, a.Worth) })
	return ranked[:min(len(ranked), q.Limit)]
}

// Focus returns the offset of what matters most inside one long unit, or -1.
func Focus(unit, _ string) int { return strings.Index(unit, "error") }
