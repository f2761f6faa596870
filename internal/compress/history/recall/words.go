package recall

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/text/split"
)

// A passage is a sentence or two, or a few lines. These are in bytes.
const leastPassage, longestPassage = 120, 480

// passageEnd returns the first end of a sentence that makes a passage long enough.
func passageEnd(text string, start int) int {
	from, to := start+leastPassage, start+longestPassage
	if from+leastPassage/2 >= len(text) {
		return len(text)
	}
	window := text[from:min(to, len(text))]
	switch end, space := sentenceEnd(window), strings.LastIndexAny(window, " ,"); {
	case end <= len(window):
		return from + end
	case to >= len(text):
		return len(text)
	case space >= 0:
		return from + space + 1
	}
	return split.RuneStart(text, to)
}

// sentenceEnd returns the first end of a line, a sentence or a JSON record, or else len(text) + 1.
func sentenceEnd(text string) int {
	end := len(text) + 1
	for _, ending := range []string{"\n", ". ", "? ", "! ", "。", "},"} {
		if at := strings.Index(text, ending); at >= 0 {
			end = min(end, at+len(ending))
		}
	}
	return end
}

const (
	hashStart = 2166136261
	hashPrime = 16777619
	// stemLetters makes a word's forms alike, in any language that changes its endings.
	stemLetters = 6
)

// scanWords visits a hash of each word's stem. An identifier or a number is visited
// whole as well, and a script with no spaces by each pair of characters.
func scanWords(text string, visit func(hash uint32)) {
	start, plain, before := -1, true, rune(0)
	end := func(at int) {
		if start >= 0 {
			visitWord(text[start:at], plain, visit)
		}
		start, plain = -1, true
	}
	for at, r := range text {
		switch {
		case r >= 'a' && r <= 'z':
		case r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai):
			end(at)
			if visit(uint32(r) * hashPrime); before != 0 {
				visit((uint32(before)*hashPrime ^ uint32(r)) * hashPrime)
			}
			before = r
			continue
		case unicode.IsLetter(r) || r >= utf8.RuneSelf && unicode.IsMark(r):
			plain = plain && (start < 0 || !unicode.IsUpper(r))
		case r == '_' || unicode.IsDigit(r):
			plain = false
		default:
			end(at)
			before = 0
			continue
		}
		if before = 0; start < 0 {
			start = at
		}
	}
	end(len(text))
}

// common holds English words that say nothing of a subject. Counting can't find them
// in a short history, nor those that only questions use.
var common = func() map[uint32]bool {
	hashes := map[uint32]bool{}
	for word := range strings.FieldsSeq(`about again all also am an and any are as at be been but by can could did do does for from had has have
		he her here him his how if in is it its just let like ll me more my need no not now of ok okay on or our please re she should so some
		than thank thanks that the their them then there these they this those to up us ve want was we were what when where which who why will
		with would yes you your`) {
		hashes[hashOf(word, len(word))] = true
	}
	return hashes
}()

const longestCommon = 6

func visitWord(word string, plain bool, visit func(hash uint32)) {
	if len(word) < 2 || plain && len(word) <= longestCommon && common[hashOf(word, len(word))] {
		return
	}
	stem := hashOf(withoutEnding(word), stemLetters)
	if visit(stem); !plain {
		if whole := hashOf(word, len(word)); whole != stem {
			visit(whole)
		}
	}
}

// withoutEnding is for English words, which are often too short for stemLetters to help.
func withoutEnding(word string) string {
	const shortest = 3
	for _, ending := range [...]string{"ing", "ies", "ied", "ed", "es", "s", "e", "y"} {
		if stem, found := strings.CutSuffix(word, ending); found && len(stem) >= shortest {
			return stem
		}
	}
	return word
}

func hashOf(word string, letters int) uint32 {
	hash := uint32(hashStart)
	for _, r := range word {
		if letters--; letters < 0 {
			break
		}
		if r < 'a' || r > 'z' {
			r = unicode.ToLower(r)
		}
		hash = (hash ^ uint32(r)) * hashPrime
	}
	return hash
}
