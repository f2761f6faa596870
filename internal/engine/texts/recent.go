package texts

import (
	"slices"
	"sync"
	"time"
)

// idleLimit is how long an unused cache holds on to its memory.
const idleLimit = time.Minute

// recent is a small cache of the values last used.
type recent[K comparable, V any] struct {
	capacity int

	mu      sync.Mutex
	entries []recentEntry[K, V] // Oldest first.
	expiry  *time.Timer
}

type recentEntry[K comparable, V any] struct {
	key   K
	value V
}

func newRecent[K comparable, V any](capacity int) *recent[K, V] {
	return &recent[K, V]{capacity: capacity}
}

func (r *recent[K, V]) get(key K) (value V, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range r.entries {
		if entry.key == key {
			r.renew(entry)
			return entry.value, true
		}
	}
	return value, false
}

func (r *recent[K, V]) put(key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.renew(recentEntry[K, V]{key, value})
}

func (r *recent[K, V]) renew(entry recentEntry[K, V]) {
	r.entries = slices.DeleteFunc(r.entries, func(old recentEntry[K, V]) bool { return old.key == entry.key })
	if r.entries = append(r.entries, entry); len(r.entries) > r.capacity {
		r.entries = slices.Delete(r.entries, 0, 1)
	}
	if r.expiry == nil {
		r.expiry = time.AfterFunc(idleLimit, r.forget)
	}
	r.expiry.Reset(idleLimit)
}

func (r *recent[K, V]) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = nil
}
