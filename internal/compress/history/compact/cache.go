package compact

import (
	"maps"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/extract"
	"github.com/lineval/lineval/internal/compress/history/layout"
)

// analysisCache holds what has been read from the items that may be shown again.
type analysisCache struct {
	input   *extract.Doc
	docs    map[*layout.Item]*extract.Doc
	matches map[*layout.Item][]layout.Span
}

func (c *Compactor) doc(item *layout.Item) *extract.Doc {
	if c.cache.docs == nil {
		c.cache.docs = map[*layout.Item]*extract.Doc{}
	}
	if c.cache.docs[item] == nil {
		c.cache.docs[item] = c.analyze(item)
	}
	return c.cache.docs[item]
}

func (c *Compactor) analyze(item *layout.Item) *extract.Doc {
	if item.Kind == layout.Plain {
		return extract.Analyze(item.Raw)
	}
	return extract.AnalyzeItem(item, c.Counter.Counter)
}

// forget lets go of the items that the next compaction won't read.
func (c *compaction) forget(shown []*layout.Entry) {
	wanted := make(map[*layout.Item]bool, len(shown)+len(c.near))
	for _, e := range shown {
		wanted[e.Item] = true
	}
	for _, item := range c.near {
		wanted[item] = true
	}
	maps.DeleteFunc(c.cache.docs, func(item *layout.Item, _ *extract.Doc) bool { return !wanted[item] })
	maps.DeleteFunc(c.cache.matches, func(item *layout.Item, _ []layout.Span) bool { return !wanted[item] })
}

func (c *compaction) inputDoc() *extract.Doc {
	if c.cache.input == nil {
		input := &layout.Item{Raw: c.input}
		if len(c.Items) > 0 {
			input.Kind = layout.Typed
		}
		c.cache.input = c.analyze(input)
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
