package asks

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/api/paging"
)

// MaxChars is the most characters in one ask, its question included.
const MaxChars = 120_000

// Ask is some rows, in order, and the most of them that the model is to choose.
type Ask struct {
	Rows  []Row
	Share int
}

// Room is what the rows of one ask may take.
type Room struct {
	Chars int
	// Tokens, as Count measures them, is a second limit if Count is set.
	Tokens int
	Count  func(text string) int
}

// Chars returns the length of the ask's rows, each with its line break.
func (a Ask) Chars() int {
	chars := 0
	for _, row := range a.Rows {
		chars += rowChars(row)
	}
	return chars
}

func rowChars(row Row) int { return utf8.RuneCountInString(row.String()) + 1 }

// Cut pages an ask's rows into asks that fit, and divides its share among them
// evenly: the end of a log often matters most, however few rows its ask has.
// Every ask may choose at least one row.
func (a Ask) Cut(room Room) []Ask {
	cut := cutRows(a.Rows, room.Chars, rowChars)
	if room.Count != nil {
		var finer []Ask
		for _, ask := range cut {
			finer = append(finer, cutRows(ask.Rows, room.Tokens, func(row Row) int { return room.Count(row.String() + "\n") })...)
		}
		cut = finer
	}
	for i := range cut {
		cut[i].Share = max(1, (a.Share+i)/len(cut))
	}
	return cut
}

// Recut cuts asks again for a smaller room. Neighbours are joined first, or
// each cut would leave a small ask at the end of every one of them.
func Recut(old []Ask, room Room) []Ask {
	slices.SortFunc(old, func(a, b Ask) int { return cmp.Compare(a.Rows[0].Number, b.Rows[0].Number) })
	var cut []Ask
	var joined Ask
	for i, ask := range old {
		joined.Rows, joined.Share = append(joined.Rows, ask.Rows...), joined.Share+ask.Share
		if i+1 == len(old) || old[i+1].Rows[0].Number != ask.Rows[len(ask.Rows)-1].Number+1 {
			cut, joined = append(cut, joined.Cut(room)...), Ask{}
		}
	}
	return cut
}

func cutRows(rows []Row, budget int, measure func(Row) int) []Ask {
	var cut []Ask
	for page := range paging.Cut(paging.Lengths(rows, measure), budget) {
		cut = append(cut, Ask{Rows: rows[page.Start : page.Start+page.Count]})
	}
	return cut
}
