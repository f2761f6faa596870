// Package tokens counts tokens offline, exactly as tiktoken's encode_ordinary
// does, in time that is linear in the text and with no list of tokens built.
package tokens

import (
	"sync"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/text/tokens/vocabulary"
)

// Default is the tokenizer that an empty name stands for.
const Default = "o200k_base"

// Counter counts with one tokenizer. It is safe for concurrent use.
type Counter struct {
	name  string
	table *vocabulary.Table // nil for chars
	// pieceEnd returns where the piece that starts at an offset ends. Tokens never cross pieces.
	pieceEnd func(text string, start int) int
	caches   sync.Pool
}

var (
	o200k  = Counter{name: "o200k_base", table: &vocabulary.O200k, pieceEnd: o200kPieceEnd}
	cl100k = Counter{name: "cl100k_base", table: &vocabulary.Cl100k, pieceEnd: cl100kPieceEnd}
	chars  = Counter{name: "chars"}
)

// Get returns the tokenizer with this name. There is nothing to load.
func Get(name string) (*Counter, error) {
	switch name {
	case "", o200k.name:
		return &o200k, nil
	case cl100k.name:
		return &cl100k, nil
	case chars.name:
		return &chars, nil
	}
	return nil, fault.New(fault.Invalid, "UNKNOWN_TOKENIZER",
		"unknown tokenizer %.100q: use o200k_base, cl100k_base or chars", name)
}

// Name returns the tokenizer's name.
func (c *Counter) Name() string { return c.name }

// Count returns the number of tokens in text. Text that looks like a special
// token is ordinary text.
func (c *Counter) Count(text string) int {
	if c.table == nil {
		return utf8.RuneCountInString(text)
	}
	var cache *pieceCache
	if len(text) >= shortestCached {
		cache = takeCache(&c.caches)
		defer c.caches.Put(cache)
	}
	total := 0
	for start := 0; start < len(text); {
		end := c.pieceEnd(text, start)
		if cache != nil {
			total += cache.count(c.table, text, start, end)
		} else {
			total += countPiece(c.table, text[start:end])
		}
		start = end
	}
	return total
}

// Overhead returns what a chat adds to the count of its messages' contents.
func (c *Counter) Overhead() (perMessage, perPrompt int) {
	if c.table == nil {
		return 0, 0
	}
	return 4, 3
}
