package compact

import (
	"strings"

	"github.com/lineval/lineval/internal/compress/history/extract"
	"github.com/lineval/lineval/internal/compress/history/layout"
)

// analysisCache holds what has been read from the items that are still shown.
type analysisCache struct {
	input   *extract.Doc
	docs    map[*layout.Item]*extract.Doc
	matches map[*layout.Item][]layout.Span
}

func (s *analysisCache) doc(item *layout.Item) *extract.Doc {
	if s.docs[item] == nil {
		if s.docs == nil {
			s.docs = map[*layout.Item]*extract.Doc{}
		}
		s.docs[item] = extract.Analyze(item.Raw)
	}
	return s.docs[item]
}

// keepOnly lets go of the items that aren't among entries.
func (s *analysisCache) keepOnly(entries []*layout.Entry) {
	docs, matches := s.docs, s.matches
	s.docs, s.matches = nil, nil
	if len(docs) == 0 && len(matches) == 0 {
		return
	}
	s.docs, s.matches = make(map[*layout.Item]*extract.Doc, len(docs)), make(map[*layout.Item][]layout.Span, len(matches))
	for _, e := range entries {
		if doc, ok := docs[e.Item]; ok {
			s.docs[e.Item] = doc
		}
		if spans, ok := matches[e.Item]; ok {
			s.matches[e.Item] = spans
		}
	}
}

func (c *Compactor) inputDoc() *extract.Doc {
	if c.cache.input == nil {
		c.cache.input = extract.Analyze(c.input)
	}
	return c.cache.input
}

// matches returns an item's `keep` lines.
func (c *Compactor) matches(item *layout.Item) []layout.Span {
	spans, known := c.cache.matches[item]
	if known || c.keeps == nil {
		return spans
	}
	at := 0
	for line := range strings.SplitSeq(item.Raw, "\n") {
		if line != "" && c.keeps(line) {
			spans = append(spans, layout.Span{Start: at, End: at + len(line)})
		}
		at += len(line) + 1
	}
	if c.cache.matches == nil {
		c.cache.matches = map[*layout.Item][]layout.Span{}
	}
	c.cache.matches[item] = spans
	return spans
}
