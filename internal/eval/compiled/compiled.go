// Package compiled keeps what was lately compiled, since each run of a suite has the same
// expressions and schemas.
package compiled

import lru "github.com/hashicorp/golang-lru/v2"

const mostEntries, longestSource = 256, 16 << 10

// Cache holds values that are safe to share, by their source.
type Cache[T any] struct{ recent *lru.Cache[string, T] }

// NewCache returns an empty cache.
func NewCache[T any]() Cache[T] {
	recent, _ := lru.New[string, T](mostEntries) // Only a size below 1 is an error.
	return Cache[T]{recent}
}

// Get calls compile unless it has the source's value. It keeps no error, and no long source.
func (c Cache[T]) Get(source string, compile func() (T, error)) (T, error) {
	if value, found := c.recent.Get(source); found {
		return value, nil
	}
	value, err := compile()
	if err == nil && len(source) <= longestSource {
		c.recent.Add(source, value)
	}
	return value, err
}
