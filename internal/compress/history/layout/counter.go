package layout

import "github.com/lineval/lineval/internal/text/tokens"

// Size is a text's token count in a shape that adds up exactly. Tokens can
// straddle a join, so the two ends stay text until their neighbours are known.
// The zero Size is that of "".
type Size struct {
	// head is all of the text unless split is set.
	head, tail string
	inner      int
	split      bool
}

// IsEmpty reports whether the text is "".
func (s Size) IsEmpty() bool { return !s.split && s.head == "" }

// Counter counts the tokens of texts, and of texts joined, reading each only once.
type Counter struct {
	*tokens.Counter
	// ceiling is a length in bytes past which no text fits the budget; 0 if none.
	ceiling int
}

// LongestToken is in bytes, over all the vocabularies.
const LongestToken = 128

// NewCounter returns a counter that is exact for every text that could fit the
// budget, and only estimates longer ones. With a budget of 0 it is always exact.
func NewCounter(counter *tokens.Counter, budget int) Counter {
	return Counter{Counter: counter, ceiling: budget * LongestToken}
}

// Measure counts a text once.
func (m Counter) Measure(text string) Size {
	if m.ceiling > 0 && len(text) > m.ceiling {
		const sampleBytes = 4 << 10
		sample := text[:min(len(text), sampleBytes)]
		return Size{inner: max(m.Count(sample)*(len(text)/len(sample)), m.ceiling/LongestToken+1), split: true}
	}
	first := m.FirstBoundary(text)
	if first == len(text) {
		return Size{head: text}
	}
	last := max(first, m.LastBoundary(text))
	return Size{head: text[:first], inner: m.Count(text[first:last]), tail: text[last:], split: true}
}

// Join returns the size of a's text, then glue, then b's.
func (m Counter) Join(a Size, glue string, b Size) Size {
	switch {
	case a.split && b.split:
		return Size{head: a.head, inner: a.inner + m.countJoined(a.tail, glue, b.head) + b.inner, tail: b.tail, split: true}
	case a.split:
		seam := m.Measure(a.tail + glue + b.head)
		if !seam.split {
			return Size{head: a.head, inner: a.inner, tail: seam.head, split: true}
		}
		return Size{head: a.head, inner: a.inner + m.Count(seam.head) + seam.inner, tail: seam.tail, split: true}
	case b.split:
		seam := m.Measure(a.head + glue + b.head)
		if seam.split {
			b.inner += seam.inner + m.Count(seam.tail)
		}
		b.head = seam.head
		return b
	}
	return m.Measure(a.head + glue + b.head)
}

func (m Counter) countJoined(a, glue, b string) int {
	if a == "" && b == "" {
		return m.Count(glue)
	}
	return m.Count(a + glue + b)
}

// Tokens returns the count of the text on its own.
func (m Counter) Tokens(s Size) int { return m.Count(s.head) + s.inner + m.Count(s.tail) }
