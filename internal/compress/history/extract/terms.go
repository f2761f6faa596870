package extract

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// term is something that a unit tells: showing it once is enough.
type term struct {
	hash uint32
	kind kind
	uses uses
	// length is in bytes, up to 255.
	length uint8
}

type kind uint8

const (
	// kindUnit is a whole line or sentence.
	kindUnit kind = iota
	// kindName is an identifier: snake_case or camelCase.
	kindName
	// kindFact is a number, a date, a code, or a proper noun in prose.
	kindFact
	// kindFigure is a number outside prose, such as a line's.
	kindFigure
	kindWord
)

// uses say what stands around a term.
type uses uint16

const (
	useCalled uses = 1 << iota
	useMember
	usePath
	useQuoted
	useCapital
	useAssigned
	useLowerCase
	// The rest are for message lists.
	useDigits
	useNumber
	useWholePath
	useKey
	useData
)

// style says how a unit's words are read.
type style struct {
	prose bool
	// inMessage makes names of ids, codes and paths, which calls take as arguments.
	inMessage bool
	data      bool
}

const (
	hashStart = 2166136261
	hashPrime = 16777619
)

// shape is what a run of letters and digits holds.
type shape struct {
	hash                            uint32
	end, runes                      int
	letters, digits                 int
	joined, capital, unspacedScript bool
	// separated says that its digits have separators, as a date or an amount does.
	separated bool
}

// scanTerms visits a text's terms, each with its place.
func scanTerms(text string, how style, visit func(t term, start, end int)) {
	opensSentence := true
	for at := 0; at < len(text); {
		s := scanWord(text, at)
		if s.end == at {
			r, size := utf8.DecodeRuneInString(text[at:])
			opensSentence = opensSentence || r == '.' || r == '!' || r == '?' || r == ':'
			at += size
			continue
		}
		if s.unspacedScript {
			scanPairs(text[at:s.end], func(t term) { visit(t, at, s.end) })
		} else if k, ok := s.kind(how.prose, opensSentence, s.runes <= 2 && strings.HasPrefix(text[s.end:], ".")); ok {
			u := usesOf(text, at, s)
			if how.inMessage {
				k, u = s.inMessage(k, u, text[s.end:], how)
			}
			visit(term{hash: s.identity(k), kind: k, uses: u, length: uint8(min(s.end-at, 255))}, at, s.end)
		}
		at, opensSentence = s.end, false
	}
	if how.inMessage {
		scanPaths(text, visit)
	}
}

// inMessage makes a name of an id or a code. In prose, a plain number stays a fact.
func (s shape) inMessage(k kind, u uses, after string, how style) (kind, uses) {
	if s.digits > 0 && s.runes >= 4 && (s.letters > 0 || !how.prose) {
		if k, u = kindName, u|useDigits; s.letters == 0 || s.separated {
			u |= useNumber
		}
	}
	if after = strings.TrimLeft(after, `\"'`); how.data && s.digits == 0 && strings.HasPrefix(after, ":") {
		u |= useKey
	}
	if how.data {
		u |= useData
	}
	return k, u
}

// scanPaths visits each path or address as one name, since a call needs all of it.
func scanPaths(text string, visit func(t term, start, end int)) {
	const shortest, ends = 12, " \t\r\"'`()[]{}<>,;|\\*"
	for at := 0; ; {
		slash := strings.IndexByte(text[at:], '/')
		if slash < 0 {
			return
		}
		start := at + strings.LastIndexAny(text[at:at+slash], ends) + 1
		at += slash
		if length := strings.IndexAny(text[at:], ends); length < 0 {
			at = len(text)
		} else {
			at += length
		}
		path := text[start:at]
		if !strings.Contains(path, "://") {
			path, _, _ = strings.Cut(path, ":")
		}
		if path = strings.TrimRight(path, ".:"); len(path) >= shortest && strings.Count(path, "/")+strings.Count(path, ".") > 1 {
			visit(term{hash: ^hashOf(path), kind: kindName, uses: useWholePath, length: uint8(min(len(path), 255))}, start, start+len(path))
		}
	}
}

func (s shape) kind(prose, opensSentence, listNumber bool) (kind, bool) {
	switch {
	case s.joined && s.runes >= 4 && s.letters > 0:
		return kindName, true
	case prose && (s.digits > 0 && (!opensSentence || !listNumber) || s.capital && !opensSentence && s.runes > 1):
		return kindFact, true
	case s.digits > 0:
		return kindFigure, s.runes > 1
	}
	return kindWord, s.runes >= 4
}

// identity tells a name from the same letters in lower case, as a class from its instance.
func (s shape) identity(k kind) uint32 {
	if s.capital && (k == kindName || k == kindFact) {
		return s.hash * hashPrime
	}
	return s.hash
}

// scanWord reads the word at an offset. A number keeps its separators, so that
// a date or an amount is one term.
func scanWord(text string, at int) shape {
	s := shape{hash: hashStart}
	afterLower := false
	for s.end = at; s.end < len(text); s.runes++ {
		r, size := rune(text[s.end]), 1
		lower, upper := r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z'
		switch {
		case lower || upper:
			s.letters++
		case r >= '0' && r <= '9':
			s.digits++
		case r == '_':
			s.joined = true
		case r < utf8.RuneSelf:
			if !joinsDigits(text, at, s.end) {
				return s
			}
			s.separated = true
		default:
			r, size = utf8.DecodeRuneInString(text[s.end:])
			if unspaced(r) {
				return scanUnspaced(text, at, s)
			}
			lower, upper = unicode.IsLower(r), unicode.IsUpper(r)
			switch {
			case unicode.IsLetter(r) || unicode.IsMark(r):
				s.letters++
			case unicode.IsDigit(r):
				s.digits++
			default:
				return s
			}
		}
		s.joined = s.joined || afterLower && upper
		if upper && s.runes == 0 {
			// A word is the same word at the start of a sentence.
			s.capital, r = true, unicode.ToLower(r)
		}
		s.hash, s.end, afterLower = (s.hash^uint32(r))*hashPrime, s.end+size, lower
	}
	return s
}

func joinsDigits(text string, start, at int) bool {
	digit := func(i int) bool { return i >= start && i < len(text) && text[i] >= '0' && text[i] <= '9' }
	c := text[at]
	return (c == '.' || c == ',' || c == '-' || c == ':' || c == '/') && digit(at-1) && digit(at+1)
}

// unspaced reports whether a letter is of a script that puts no space between words.
func unspaced(r rune) bool {
	return r >= 0x3041 && r <= 0x30FF || r >= 0x3400 && r <= 0x9FFF || r >= 0x0E01 && r <= 0x0E4E
}

// scanUnspaced ends the word under way, or else reads a run of such a script.
func scanUnspaced(text string, at int, s shape) shape {
	if s.end > at {
		return s
	}
	s.unspacedScript = true
	for _, r := range text[at:] {
		if !unspaced(r) {
			break
		}
		s.end += utf8.RuneLen(r)
	}
	return s
}

// scanPairs stands in for words with each pair of characters. Hiragana is
// mostly grammar, and katakana and numerals mostly names and amounts.
func scanPairs(run string, visit func(term)) {
	var before rune
	for _, r := range run {
		if r <= 0x309F && r >= 0x3041 {
			before = 0
			continue
		}
		if before != 0 {
			k := kindWord
			if isNumeral(r) && isNumeral(before) || r >= 0x30A0 && r <= 0x30FF && (before < 0x30A0 || before > 0x30FF) {
				k = kindFact
			}
			visit(term{hash: (hashStart^uint32(before))*hashPrime*hashPrime ^ uint32(r), kind: k, length: 6})
		}
		before = r
	}
}

func isNumeral(r rune) bool {
	return strings.ContainsRune("一二三四五六七八九十百千万萬億亿两年月日号点元円", r)
}

func usesOf(text string, at int, s shape) (u uses) {
	var before, after byte
	if at > 0 {
		before = text[at-1]
	}
	if s.end < len(text) {
		after = text[s.end]
	}
	switch {
	case before == '/' || after == '/':
		u = usePath
	case before == '.':
		u = useMember
	case before == '`' || before == '\'' || before == '"':
		u = useQuoted
	}
	switch {
	case after == '(':
		u |= useCalled
	case after == '=' || after == ' ' && s.end+1 < len(text) && text[s.end+1] == '=':
		u |= useAssigned
	}
	if s.capital {
		u |= useCapital
	} else {
		u |= useLowerCase
	}
	return u
}
