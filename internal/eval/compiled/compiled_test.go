package compiled

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAShortSourceThatCompilesIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		source   string
		err      error
		compiles int
	}{
		"short":  {"a", nil, 1},
		"long":   {strings.Repeat("a", longestSource+1), nil, 2},
		"faulty": {"a", errors.New("no"), 2},
	} {
		cache, compiles := NewCache[int](), 0
		for range 2 {
			value, err := cache.Get(c.source, func() (int, error) { compiles++; return 7, c.err })
			assert.Equal(t, 7, value, name)
			assert.Equal(t, c.err, err, name)
		}
		assert.Equal(t, c.compiles, compiles, name)
	}
}
