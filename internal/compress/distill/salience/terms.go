package salience

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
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

// chunks yields a text in overlapping chunks, so that a long one is never copied whole.
func chunks(text string) iter.Seq2[int, string] {
	const size, overlap = 64 << 10, 256
	return func(yield func(offset int, piece string) bool) {
		for at := 0; at < len(text) && yield(at, text[at:min(at+size+overlap, len(text))]); {
			at += size
		}
	}
}

// caseFolder lowers case in a buffer that it reuses.
type caseFolder struct{ lower []byte }

// lowerCase keeps every offset unchanged. Its result lasts until the next call.
func (r *caseFolder) lowerCase(text string) string {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	r.lower = append(append(r.lower[:0], text...), make([]byte, 7)...)
	var seen uint64
	for rest := r.lower; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		ascii := word &^ tops
		capitals := (ascii + ones*(0x80-'A')) &^ (ascii + ones*(0x80-'Z'-1)) &^ word & tops
		binary.LittleEndian.PutUint64(rest, word|capitals>>2)
		seen |= word
	}
	if seen&tops != 0 {
		for at, letter := range text {
			if small := unicode.ToLower(letter); small != letter && utf8.RuneLen(small) == utf8.RuneLen(letter) {
				utf8.EncodeRune(r.lower[at:], small)
			}
		}
	}
	return unsafe.String(unsafe.SliceData(r.lower), len(text))
}
