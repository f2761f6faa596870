package salience

import (
	"strings"
	"unicode/utf8"
)

// readWords adds what the words, numbers and symbols of text say to l.
func (s *scanner) readWords(text string, l *line) {
	var (
		previous                uint64 // The last word's hash.
		previousCues            cues
		digits, symbols, spaces int
		template                = uint64(l.template)
		shape                   uint64
	)
	for at := 0; at < len(text); {
		c, start := text[at], at
		switch {
		case c == ' ':
			spaces++
			at++
		case isLetter(c):
			// A word is capitals and then small letters, so TypeError is two.
			var hash uint64
			for ; at < len(text) && isUpper(text[at]); at++ {
				hash = hashByte(hash, text[at])
			}
			for ; at < len(text) && isLower(text[at]); at++ {
				hash = hashByte(hash, text[at])
			}
			found := s.lexicon.find(hash)
			if previousCues&cuePhraseStart != 0 {
				found |= s.lexicon.find(hashPair(previous, hash))
			}
			if found&^cuePhraseStart != 0 {
				l.cues |= inContext(found, text, start, at, int(l.wordCount))
			}
			previous, previousCues = hash, found
			if start > 0 && isDigit(text[start-1]) || at < len(text) && isDigit(text[at]) && at-start < 4 {
				continue // Part of a hash or a measure.
			}
			template = hashPair(template, hash)
			l.addWord(hash)
		case isDigit(c):
			at += digitsAt(text, at)
			digits += at - start
			if start > 2 && isLocation(text, start, at) || previousCues&cueLineWord != 0 {
				l.cues |= cueLocation
			}
			if previousCues&cueStatusWord != 0 && at-start == 3 && (c == '4' || c == '5') {
				l.cues |= cueError // An HTTP status.
				template++
			}
			if previousCues &= cueStatusWord; at-start > 1 { // The 1.1 of HTTP/1.1 is not yet the status.
				previousCues = 0
			}
		case c < utf8.RuneSelf:
			if c == '/' {
				l.cues |= cuePath
				if at > 0 && text[at-1] == ':' {
					l.cues |= cueURL
				}
			}
			if symbols++; symbols <= 3 {
				shape = hashPair(shape, uint64(c))
			}
			at++
		default:
			r, size := utf8.DecodeRuneInString(text[at:])
			at += size
			l.cues |= symbolCues(r)
			template = hashPair(template, uint64(r))
			if r >= 0x370 && (r < 0x2000 || r >= 0x3040) && r != utf8.RuneError {
				l.addWord(hashPair(previous, uint64(r))) // Other scripts count by pairs of letters.
			}
			previous, previousCues = uint64(r), 0
		}
	}
	l.template = uint32(template * hashFactor >> 32)
	if l.shape == 0 {
		l.shape = uint16(shape * hashFactor >> 48)
		l.digits, l.symbols, l.spaces = uint8(min(digits, 255)), uint8(min(symbols, 255)), uint8(min(spaces, 255))
	}
}

func (l *line) addWord(hash uint64) {
	short := uint16(hash * hashFactor >> 48)
	switch n := int(l.wordCount); {
	case n == 0:
		l.lead, l.words[0] = short, short
	case n < keptWords:
		l.words[n] = short
	default: // The first words stay, and the last take turns in the other half.
		l.words[keptWords/2+n%(keptWords/2)] = short
	}
	if l.wordCount < 255 {
		l.wordCount++
	}
}

func (l *line) keptWords() []uint16 { return l.words[:min(l.wordCount, keptWords)] }

func symbolCues(r rune) cues {
	switch r {
	case '✗', '✘', '✖', '✕', '×', '❌', '⨯', '●', '⛔', '🚨':
		return cueFail | cueLoud | cueShout
	case '✓', '✔', '√', '✅':
		return cuePass
	case '⚠':
		return cueWarning
	}
	return 0
}

// isLocation reports whether the number text[start:end] follows a file's name.
func isLocation(text string, start, end int) bool {
	const longestExtension = 6
	opener := text[start-1]
	if opener == '[' || opener == ' ' { // File.java:[12,3] and file.md: 12:
		if start--; text[start-1] != ':' || opener == ' ' && byteAt(text, end) != ':' {
			return false
		}
	} else if opener != ':' && (opener != '(' || byteAt(text, end) != ',') {
		return false
	}
	at := start - 2
	for at > 0 && start-at <= longestExtension+1 && isLetter(text[at]) {
		at--
	}
	return at >= 0 && at < start-2 && text[at] == '.'
}

// inContext returns what a word of the lexicon, text[start:end], means where it stands.
func inContext(found cues, text string, start, end, wordsBefore int) cues {
	before, after := byteAt(text, start-1), byteAt(text, end)
	if isLetter(before) && found&(cueError|cueException|cueFail) != 0 && isUpper(text[start]) && !isLetter(after) && after != '.' && after != '(' {
		switch {
		case isTestName(text[:start]), found&cueFail != 0 && after != ':':
			return cueBuried
		case after == ':':
			return cueException | cueLoud
		}
		return cueException
	}
	if isLetter(before) || isLetter(after) || isJoiner(before) && start > 1 && text[start-2] > ' ' && text[start-2] != before ||
		before == '/' || isJoiner(after) && isLetter(byteAt(text, end+1)) {
		if found&cuesAlarm != 0 {
			return cueBuried
		}
		return found & cueCompare
	}
	if found&cueDefinitionWord != 0 && wordsBefore <= 1 && after == ' ' && isLower(text[start]) && (before <= ' ') &&
		strings.IndexByte("{:(,", text[len(text)-1]) >= 0 {
		return cueDefinition
	}
	if found&cueExitWord != 0 {
		found |= exitCues(text[end:])
	}
	if found&(cueError|cueFail) == 0 {
		return found
	}
	switch count, counted := countBeside(text, start, end); {
	case counted && count == 0:
		return cueNoneBad
	case counted:
		return found | cueTally
	case isUpper(text[end-1]), after == ':', after == ']', after == '[', wordsBefore == 0 && isUpper(text[start]), wordsBefore == 1 && text[start] == 'o':
		found |= cueLoud
	}
	if found&cueFail != 0 && (isUpper(text[end-1]) || text[start] == 'o') {
		found |= cueShout
	}
	if after == ' ' && digitsAt(text, end+1) > 0 && start > 1 && text[start-2] == ']' {
		found |= cueExitBad // make's "[target] Error 2"
	}
	return found
}

// isTestName reports whether the name that text ends in starts as a test's does.
func isTestName(text string) bool {
	at := len(text)
	for at > 0 && (isLetter(text[at-1]) || text[at-1] == '_') {
		at--
	}
	return strings.HasPrefix(text[at:], "Test") || strings.HasPrefix(text[at:], "test")
}

// countBeside finds the first digit of the count in "3 failed", "failures: 0" or "no errors".
func countBeside(text string, start, end int) (digit byte, ok bool) {
	if after := byteAt(text, end); (after == ':' || after == '=') && (text[end-1]|0x20 == 's' || text[end-1]|0x20 == 'd') {
		at := end + 1
		for byteAt(text, at) == ' ' {
			at++
		}
		if length := digitsAt(text, at); length > 0 {
			return text[at] - '0', true
		}
	}
	if byteAt(text, start-1) != ' ' {
		return 0, false
	}
	at := start - 1
	for isDigit(byteAt(text, at-1)) {
		at--
	}
	if opener := byteAt(text, at-1); at < start-1 && (opener <= ' ' || opener == '(') && byteAt(text, end) != ':' {
		return text[at] - '0', true
	}
	return 0, start >= 3 && text[start-3]|0x20 == 'n' && text[start-2] == 'o' && !isLetter(byteAt(text, start-4))
}

// exitCues reads the status in what follows a word such as "exited".
func exitCues(rest string) cues {
	const reach = 24
	for at := range min(len(rest), reach) {
		if !isDigit(rest[at]) {
			continue
		}
		if length := digitsAt(rest, at); length > 3 || isLetter(byteAt(rest, at+length)) || isLetter(byteAt(rest, at-1)) {
			return 0
		}
		if rest[at] == '0' {
			return cueExitGood
		}
		return cueExitBad
	}
	return 0
}

func isJoiner(c byte) bool { return c == '_' || c == '-' || c == '.' || c == '/' || c == '\\' }

func byteAt(text string, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}
