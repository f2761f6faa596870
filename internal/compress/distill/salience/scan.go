package salience

import "strings"

// keptWords is how many of a line's words are remembered, to tell how rare they are.
const keptWords = 12

// line is what one reading tells of a unit that isn't blank.
type line struct {
	number   int32
	template uint32 // A hash of its words, without numbers.
	cues     cues
	lead     uint16 // A hash of its first word.
	shape    uint16 // A hash of its first few punctuation marks.
	length   uint16
	words    [keptWords]uint16
	// Counts, which stop at 255.
	wordCount, indent, digits, symbols, spaces uint8
	// Levels: of lines with its template before it and in all, of lines with its cues, of how common its words are.
	earlier, repeats, alike, common uint8
}

type scanner struct {
	lexicon *lexicon
	buffer  []byte
	byLine  bool
}

// scan reads a unit into l, and reports whether it has anything to show.
func (s *scanner) scan(raw string, l *line) bool {
	const tail = 60
	head, text, found := 2000, raw, cues(0)
	if s.byLine {
		head = 240
		text, found = s.visible(raw)
	}
	text = trimRight(text)
	*l = line{cues: found, length: uint16(min(len(text), 1<<15))}
	if text == "" {
		return found&cueMarker != 0
	}
	indent, body := indentOf(text)
	l.indent = uint8(min(indent, 255))
	if s.byLine {
		l.cues |= looksOf(body)
	}
	if len(text) > head+tail {
		s.readWords(text[:head], l)
		s.readWords(text[len(text)-tail:], l)
	} else {
		s.readWords(text, l)
	}
	if l.cues&(cueExitBad|cueRunnerWord) == cueExitBad|cueRunnerWord {
		l.cues |= cueVerdict
	}
	l.cues &= lineCues
	return true
}

func trimRight(text string) string {
	for text != "" && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

// indentOf measures the space before a line's text, which may follow a tag such as "[info]".
func indentOf(text string) (indent int, body string) {
	const longestTag = 10
	if text[0] == '[' {
		if end := strings.Index(text[:min(len(text), longestTag)], "] "); end > 2 && isLetter(text[1]) {
			text = text[end+2:]
		}
	}
	for ; len(text) > 1 && (text[0] == ' ' || text[0] == '\t'); text = text[1:] {
		if indent++; text[0] == '\t' {
			indent += 3
		}
	}
	return indent, text
}

// looksOf reads the signs at the two ends of a line that isn't empty.
func looksOf(text string) (found cues) {
	has := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	last := text[len(text)-1]
	switch last {
	case ':':
		if found = cueColon; has("except ") || has("if ") || has("def ") || has("for ") || has("else") || has("try") {
			found |= cueCode
		}
	case '{', '}', ';', '(', ',':
		found = cueCode
	}
	if has("//") || has("return ") || has("raise ") || has("self.") || has("import ") || has(`"""`) {
		found |= cueCode
	}
	if has("# ") || has("## ") || has("### ") {
		found |= cueHeading
	}
	switch first := text[0]; {
	case has("$ "):
		found |= cueCommand
	case has("at "), has(`File "`), has("from ") && strings.Contains(text, ":in "), has("# ./"),
		first == '#' && digitsAt(text, 1) > 0:
		found |= cueFrame
	case len(text) >= 4 && strings.IndexByte("=-_*#~+", first) >= 0 && text[1] == first && text[2] == first && text[3] == first:
		found |= cueRule
	case first == '+', first == '-' && !has("--> ") && !has("-- "), has("@@"):
		found |= cueDiff
	case first == '^', last == '^', first == '|', has("--> "), has("E  "), has(">  "):
		found |= cuePointer
	case isDigit(first):
		rest := text[digitsAt(text, 0):]
		switch {
		case strings.HasPrefix(rest, ") "), strings.HasPrefix(rest, ". "):
			found |= cueNumbered
		case strings.HasPrefix(rest, " |"):
			found |= cuePointer
		case len(rest) > 1 && rest[0] == ':' && digitsAt(rest, 1) > 0 && strings.HasPrefix(rest[1+digitsAt(rest, 1):], " "):
			found |= cueLocation
		}
	}
	return found
}
