package split

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// longValue is the size from which JSON is looked for inside a line, and a string is cut up.
const longValue = 240

// mostPieces bounds the memory that cutting up lines takes. Past it, they stay whole.
const mostPieces = 8 << 20

// readJSON reads values that start on this line, with any words before and after them.
func (p *parser) readJSON(l line) bool {
	from, found := l.start, false
	for at := p.jsonStart(l); at >= 0; {
		first := len(p.Pieces)
		label := int32(None)
		if trimSpace(p.Source[max(from, l.body):at]) != "" {
			label = p.addRange(from, at, JSON, Opener, None)
			from = at
		}
		end, ok := p.readValue(from, at, label)
		if !ok {
			p.Pieces, p.notJSON = p.Pieces[:first], end
			break
		}
		if !found {
			p.Pieces[first].Body = int32(l.body)
		}
		if end > l.end {
			l = p.lineAt(end)
		}
		from, found = skipSpace(p.Source[:l.end], end), true
		if at = from; at >= l.end || p.Source[at] != '{' {
			break
		}
	}
	if !found {
		return false
	}
	if from < l.end {
		p.addRange(from, l.end, Lines, Content, None)
	}
	p.next = l.next
	return true
}

// jsonStart returns where in a line a value may start, or -1.
func (p *parser) jsonStart(l line) int {
	const longestLabel = 400
	text := p.Source[l.body:l.end]
	at := skipSpace(text, 0)
	switch last := l.text[len(l.text)-1]; {
	case l.body < p.notJSON:
		return -1
	case text[at] == '{' || text[at] == '[' && (len(text) < longValue || !isLetter(text[at+1])):
	case last == '{' || last == '[':
		at = len(trimSpace(text)) - 1
	case len(text) >= longValue, last == '}':
		if at = strings.IndexByte(text[:min(len(text), longestLabel)], '{'); at < 0 {
			return -1
		}
		for at > 0 && text[at-1] == '[' {
			at--
		}
	default:
		return -1
	}
	return l.body + at
}

// jsonLevel is an object or array that is open.
type jsonLevel struct {
	piece  int32
	count  int32
	closer byte
}

// readValue adds the pieces of the object or array at an offset, the first of
// which starts at from. It returns where it stopped, whether it succeeds or not.
// Python's spelling of the same data is read too.
func (p *parser) readValue(from, at int, label int32) (end int, ok bool) {
	s, start, hasKeys := p.Source, at, false
	open := make([]jsonLevel, 0, 16)
	for {
		container, index := label, int32(None)
		if len(open) > 0 {
			level := &open[len(open)-1]
			if container = level.piece; level.closer == ']' {
				index = level.count
				level.count++
			} else if at, ok = skipKey(s, at); ok {
				hasKeys = true
			} else {
				return at, false
			}
		}
		value := at
		if at, ok = skipToken(s, at); !ok || len(p.Pieces) > mostPieces {
			return at, false
		}
		piece := p.addRange(from, at, JSON, Content, container)
		p.Pieces[piece].Index = index
		if last := s[at-1]; last == '{' || last == '[' {
			p.Pieces[piece].Role = Opener
			open = append(open, jsonLevel{piece: piece, closer: last + 2})
		} else {
			if at-value >= longValue && (last == '"' || last == '\'') {
				p.readQuoted(piece, value+1, at-1)
			}
			if at, open, ok = p.closeLevels(at, open); !ok || len(open) == 0 {
				return at, ok && (hasKeys || at-start >= longValue)
			}
		}
		from, at = p.nextPiece(at)
	}
}

// nextPiece skips space. The next piece starts at its line's start if it is the first on the line.
func (p *parser) nextPiece(end int) (from, at int) {
	at = skipSpace(p.Source, end)
	if lineEnd := strings.LastIndexByte(p.Source[end:at], '\n'); lineEnd >= 0 {
		return end + lineEnd + 1, at
	}
	return at, at
}

// closeLevels reads the brackets and the comma after a value. They join the
// piece before them, unless they start a line.
func (p *parser) closeLevels(end int, open []jsonLevel) (int, []jsonLevel, bool) {
	for {
		from, at := p.nextPiece(end)
		next := byte(0)
		if at < len(p.Source) {
			next = p.Source[at]
		}
		startsLine := from > end && p.Source[from-1] == '\n'
		container := int32(None)
		if len(open) > 0 {
			container = open[len(open)-1].piece
		}
		switch {
		case len(open) == 0 && (next != ',' || startsLine):
			return end, open, true
		case next == ',':
		case next == open[len(open)-1].closer:
			open = open[:len(open)-1]
		default:
			return at, open, false
		}
		if end = at + 1; startsLine {
			p.addRange(from, end, JSON, Detail, container)
		}
		p.Pieces[len(p.Pieces)-1].End = int32(end)
		if next == ',' {
			return end, open, true
		}
	}
}

// skipKey returns where the value after a key starts.
func skipKey(s string, at int) (int, bool) {
	at, ok := skipString(s, at)
	if at = skipSpace(s, at); !ok || at == len(s) || s[at] != ':' {
		return at, false
	}
	end := skipSpace(s, at+1)
	return end, strings.IndexByte(s[at:end], '\n') < 0
}

// skipToken returns the end of a scalar, an empty container or an opening bracket.
func skipToken(s string, at int) (int, bool) {
	if at == len(s) {
		return at, false
	}
	switch c := s[at]; c {
	case '"', '\'':
		return skipString(s, at)
	case '{', '[':
		if next := skipSpace(s, at+1); next < len(s) && s[next] == c+2 && strings.IndexByte(s[at:next], '\n') < 0 {
			return next + 1, true
		}
		return at + 1, true
	}
	end := at
	for end < len(s) && (isDigit(s[end]) || isLetter(s[end]) || s[end] == '.' || s[end] == '-' || s[end] == '+') {
		end++
	}
	switch word := strings.TrimPrefix(s[at:end], "-"); word {
	case "true", "false", "null", "True", "False", "None", "NaN", "Infinity":
		return end, true
	default:
		return end, countDigits(word) > 0
	}
}

func skipString(s string, at int) (int, bool) {
	if at >= len(s) || s[at] != '"' && s[at] != '\'' {
		return at, false
	}
	quote := s[at]
	for at++; at < len(s) && s[at] != '\n'; at++ {
		if s[at] == quote {
			return at + 1, true
		}
		if s[at] == '\\' && at+1 < len(s) && s[at+1] != '\n' {
			at++
		}
	}
	return at, false
}

// readEscaped reads a long line whose own line breaks are written "\n", as a program prints a string.
func (p *parser) readEscaped(l line) bool {
	const leastBreaks, longestLabel = 4, 200
	if len(l.text) < 2*longValue || strings.Count(l.text, `\n`) < leastBreaks {
		return false
	}
	head := p.Source[l.body:min(l.end, l.body+longestLabel)]
	head, _, _ = strings.Cut(head, `\n`)
	quote := max(strings.LastIndex(head, `="`), strings.LastIndex(head, `='`))
	if quote < 0 {
		return false
	}
	p.readQuoted(p.add(l, JSON, Content, None), l.body+quote+len(`="`), l.end)
	return true
}

// readQuoted cuts up the last piece, whose string runs from start to end, by
// the structure of the text that it quotes.
func (p *parser) readQuoted(piece int32, start, end int) {
	const deepest = 3
	if p.quoteDepth == deepest || strings.IndexByte(p.Source[start:end], '\\') < 0 {
		return
	}
	text, offsets := unescape(p.Source[start:end])
	inner := parse(text, p.quoteDepth+1).Pieces
	if len(inner) < 2 {
		return
	}
	outerEnd := p.Pieces[piece].End
	p.Pieces[piece].End, p.Pieces[piece].Role = int32(start), Quote
	for _, q := range inner {
		q.Start, q.Body, q.End = int32(start)+offsets[q.Start], int32(start)+offsets[q.Body], int32(start)+offsets[q.End]
		q.Parent, q.Container = q.Parent+piece+1, q.Container+piece+1 // None becomes the quote.
		p.Pieces = append(p.Pieces, q)
	}
	p.Pieces[len(p.Pieces)-1].End = outerEnd
}

// unescape returns a string's value, and for each of its bytes, and its end, the offset in the string.
func unescape(quoted string) (string, []int32) {
	text, offsets := make([]byte, 0, len(quoted)), make([]int32, 0, len(quoted)+1)
	for at := 0; at < len(quoted); {
		length := 1
		if quoted[at] != '\\' || at+1 == len(quoted) {
			text = append(text, quoted[at])
		} else if r, _, rest, err := strconv.UnquoteChar(quoted[at:], quoted[at+1]); err == nil {
			text, length = utf8.AppendRune(text, r), len(quoted)-at-len(rest)
		} else {
			text, length = append(text, quoted[at+1]), 2
		}
		for len(offsets) < len(text) {
			offsets = append(offsets, int32(at))
		}
		at += length
	}
	return string(text), append(offsets, int32(len(quoted)))
}
