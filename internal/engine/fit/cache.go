package fit

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/lineval/lineval/internal/compress/messagelist"
	"github.com/lineval/lineval/internal/store"
)

// What the service remembers between requests. It only saves time.
const (
	mostLists, mostListBytes = 256, 64 << 20
	mostHandles              = 1 << 16
	// rewriteAfter keeps a text that is in use from looking old to garbage collection.
	rewriteAfter = 10 * time.Minute
)

// listCache holds the lists of the last replies, by their states.
type listCache struct {
	mu    sync.Mutex
	lists *lru.Cache[string, *messagelist.List]
	bytes int
}

func newListCache() *listCache {
	c := &listCache{}
	// Only a size below 1 is an error.
	c.lists, _ = lru.NewWithEvict(mostLists, func(_ string, list *messagelist.List) { c.bytes -= list.Bytes() })
	return c
}

// take removes a list, so that one request at a time has it. It returns nil if there is none.
func (c *listCache) take(state []byte) *messagelist.List {
	c.mu.Lock()
	defer c.mu.Unlock()
	list, _ := c.lists.Peek(string(state))
	c.lists.Remove(string(state))
	return list
}

func (c *listCache) put(state []byte, list *messagelist.List) {
	if len(state) == 0 || !list.GoesOn() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lists.Remove(string(state))
	c.lists.Add(string(state), list)
	for c.bytes += list.Bytes(); c.bytes > mostListBytes; {
		c.lists.RemoveOldest()
	}
}

// keep stores texts for Peek, except those that it has stored lately.
func (s *Service) keep(ctx context.Context, texts []store.Text) error {
	var fresh []store.Text
	checked, now := false, time.Now()
	for _, text := range texts {
		at, stored := s.stored.Get(text.Handle)
		if stored && !checked {
			// Garbage collection may have been told to spare nothing.
			if _, _, err := s.texts.ReadText(ctx, text.Handle, 0, 1); err != nil {
				s.stored.Purge()
				stored = false
			}
			checked = true
		}
		if !stored || now.Sub(at) > rewriteAfter {
			fresh = append(fresh, text)
		}
	}
	if err := s.texts.PutTexts(ctx, fresh...); err != nil {
		return err
	}
	for _, text := range fresh {
		s.stored.Add(text.Handle, now)
	}
	return nil
}
