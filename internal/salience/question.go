package salience

import (
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/units"
)

// mostTerms is the number of bits in a set of terms.
const mostTerms = 32

// fillerWords say nothing about what is wanted.
const fillerWords = ` a about after all also am an and any anything are as at be because been before being but by can could
 did do does each else explain explains find for from get give had happen happened has have here how i if in into is it its
 keep know line lines list log logs look many matter matters me mention mentions most much must my need needed needs no not of on
 only or our out output please record records relevant s said say says sentence sentences should show shows so some someone something t tell text
 than that the their them then there these they this those to up us want was we went were what when where which who whom whose why will with
 would you your `

// broadWords ask for what is looked for anyway, and are on many lines that don't answer.
const broadWords = ` break broke broken build cause caused ci debug debugging error errors fail failed failing fails failure failures
 fix important issue issues job problem problems reason root run test tests wrong `

// term is a word of the question, in lower case and without its ending.
type term struct {
	stem  string
	whole bool // It must not run on into a longer word or number.
	broad bool
}

func termsOf(question string) []term {
	var terms []term
	add := func(t term) {
		if len(terms) < mostTerms && !slices.Contains(terms, t) {
			terms = append(terms, t)
		}
	}
	listed := func(list, word string) bool {
		return strings.Contains(list, " "+word+" ") || strings.Contains(list, " "+word+"\n")
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(question), func(r rune) bool {
		return r != '_' && !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	}) {
		switch letters := []rune(word); {
		case len(terms) == mostTerms:
			return terms
		case slices.ContainsFunc(letters, isUnspaced):
			for i := range max(1, len(letters)-1) {
				add(term{stem: string(letters[i:min(i+2, len(letters))])})
			}
		case !listed(fillerWords, word):
			add(term{stem: stem(word), whole: len(word) < 3 || isDigit(word[len(word)-1]), broad: listed(broadWords, word)})
		}
	}
	return terms
}

// isUnspaced reports whether r is of a script that puts no spaces between words.
func isUnspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func stem(word string) string {
	const shortest = 4
	for _, ending := range [...]string{"ations", "ation", "ings", "ing", "ures", "ure", "ies", "ed", "es", "s", "e", "y"} {
		if cut, ok := strings.CutSuffix(word, ending); ok && len(cut) >= shortest-int(bit(ending == "s")) {
			return cut
		}
	}
	return word
}

// index returns where t first starts a word in text, of which lower is the lower case, or -1.
func (t term) index(text, lower string) int {
	for from := 0; ; {
		at := strings.Index(lower[from:], t.stem)
		if at < 0 {
			return -1
		}
		at += from
		from = at + 1
		first, last := t.stem[0], t.stem[len(t.stem)-1]
		before, after := byteAt(text, at-1), byteAt(text, at+len(t.stem))
		runsIn := isDigit(first) && isDigit(before) || isLetter(first) && isLetter(before) && (isUpper(before) || !isUpper(text[at]))
		runsOn := t.whole && (isDigit(last) && isDigit(after) || isLetter(last) && isLower(after))
		if !runsIn && !runsOn {
			return at
		}
	}
}

// lowerInPlace returns text in lower case, with every offset unchanged.
func lowerInPlace(text string) string {
	if lower := strings.ToLower(text); len(lower) == len(text) {
		return lower
	}
	lower := []byte(text)
	for at, r := range text {
		if small := unicode.ToLower(r); small != r && utf8.RuneLen(small) == utf8.RuneLen(r) {
			utf8.EncodeRune(lower[at:], small)
		}
	}
	return string(lower)
}

// eachPiece visits a long text in overlapping pieces, so that it is never copied whole.
func eachPiece(text string, visit func(offset int, piece, lower string)) {
	const size, overlap = 64 << 10, 256
	for at := 0; at < len(text); at += size {
		piece := text[at:min(at+size+overlap, len(text))]
		visit(at, piece, lowerInPlace(piece))
	}
}

// addRelevance raises the worth of rows that have the question's words, and of
// their neighbours. It returns which rows have one that isn't broad.
func (w *Window) addRelevance(worth []float32, text *units.Text, terms []term) (asked []bool) {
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

func (w *Window) findTerms(text *units.Text, terms []term) []uint32 {
	found := make([]uint32, len(w.lines))
	row := 0
	for n, unit := range text.Range(w.Number(0), w.Number(len(w.lines)-1)) {
		if n != w.Number(row) {
			continue
		}
		eachPiece(unit, func(_ int, piece, lower string) {
			if strings.IndexByte(piece, 0x1b) >= 0 { // A colour code ends in a letter, which would hide a word's start.
				piece = units.Plain(piece)
				lower = lowerInPlace(piece)
			}
			for t := range terms {
				found[row] |= uint32(bit(terms[t].index(piece, lower) >= 0)) << t
			}
		})
		row++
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
	eachPiece(unit, func(offset int, piece, lower string) {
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
	})
	best, fewest := -1, plenty
	for t, count := range counts {
		if count > 0 && count < fewest {
			best, fewest = firsts[t], count
		}
	}
	return best
}
