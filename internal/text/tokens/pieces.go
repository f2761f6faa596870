package tokens

import "strings"

// o200kPieceEnd matches, at start, the first of these that it can:
//
//	[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?
//	[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?
//	\p{N}{1,3}
//	 ?[^\s\p{L}\p{N}]+[\r\n/]*
//	\s*[\r\n]+|\s+(?!\S)|\s+
func o200kPieceEnd(text string, start int) int {
	first, size := classAt(text, start)
	if first&(letter|mark) != 0 {
		return contractionEnd(text, wordEnd(text, start))
	}
	if first == digit {
		return digitsEnd(text, start+size)
	}
	second, _ := classAt(text, start+size)
	switch {
	case first != newline && second&(letter|mark) != 0:
		return contractionEnd(text, wordEnd(text, start+size))
	case first == other, text[start] == ' ' && second == other:
		end := skip(text, start+size, symbol)
		for end < len(text) && (text[end] == '\n' || text[end] == '\r' || text[end] == '/') {
			end++
		}
		return end
	}
	return spaceEnd(text, start)
}

// cl100kPieceEnd matches, at start, the first of these that it can:
//
//	(?i:'s|'t|'re|'ve|'m|'ll|'d)
//	[^\r\n\p{L}\p{N}]?\p{L}+
//	\p{N}{1,3}
//	 ?[^\s\p{L}\p{N}]+[\r\n]*
//	\s*[\r\n]+|\s+(?!\S)|\s+
func cl100kPieceEnd(text string, start int) int {
	first, size := classAt(text, start)
	if first&letter != 0 {
		return skip(text, start+size, letter)
	}
	if first == digit {
		return digitsEnd(text, start+size)
	}
	if end := contractionEnd(text, start); end > start {
		return end
	}
	second, _ := classAt(text, start+size)
	switch {
	case first != newline && second&letter != 0:
		return skip(text, start+size, letter)
	case first&symbol != 0, text[start] == ' ' && second&symbol != 0:
		return skip(text, skip(text, start+size, symbol), newline)
	}
	return spaceEnd(text, start)
}

// wordEnd matches capitals and then small letters. Caseless letters and marks
// count as either, so capitals that follow the last of them begin the next word.
func wordEnd(text string, i int) int {
	afterCaseless := 0
	for {
		c, size := classAt(text, i)
		switch {
		case c == lower:
			return skip(text, i+size, wordRest)
		case c == upper:
			i += size
		case c&wordStart != 0:
			i += size
			afterCaseless = i
		case afterCaseless > 0:
			return afterCaseless
		default:
			return i
		}
	}
}

// contractionEnd returns the end of the contraction at i, or i if there is none.
func contractionEnd(text string, i int) int {
	if i+1 >= len(text) || text[i] != '\'' {
		return i
	}
	const toLower = 0x20
	next := byte(0)
	if i+2 < len(text) {
		next = text[i+2] | toLower
	}
	switch first := text[i+1] | toLower; {
	case first == 's', first == 't', first == 'm', first == 'd':
		return i + 2
	case (first == 'r' || first == 'v') && next == 'e', first == 'l' && next == 'l':
		return i + 3
	case strings.HasPrefix(text[i+1:], "ſ"): // the long s folds to s
		return i + 3
	}
	return i
}

// digitsEnd takes up to two digits more.
func digitsEnd(text string, i int) int {
	for range 2 {
		c, size := classAt(text, i)
		if c != digit {
			break
		}
		i += size
	}
	return i
}

// spaceEnd takes white space up to its last newline. With none, it leaves the
// last character to the piece that follows.
func spaceEnd(text string, start int) int {
	last, end, afterNewline := start, start, 0
	for {
		c, size := classAt(text, end)
		if c&space == 0 {
			break
		}
		last, end = end, end+size
		if c == newline {
			afterNewline = end
		}
	}
	switch {
	case afterNewline > 0:
		return afterNewline
	case end < len(text) && last > start:
		return last
	}
	return end
}
