package proxy

import (
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/engine/recorded"
)

// The conversations that are kept in memory, by the bytes of their requests. One that is
// dropped is read from the store again. All but the most recent are shrunk.
const mostSessions, mostSessionBytes, mostWholeBytes = 4096, 224 << 20, 16 << 20

// session is a conversation in memory. One request at a time claims it.
type session struct {
	family key

	// mu guards run. A request holds it only to change the run or to fork it, never while it waits for upstream.
	mu  sync.Mutex
	run *recorded.Run
	// unstored says that the last commit failed, and that this has been logged.
	unstored bool

	// The rest is guarded by the lock of sessions.
	summary
	// seen is the client's last list.
	seen []*element
	// released is nil unless the session is claimed, and is closed when it no longer is.
	released chan struct{}
	// hungUp is closed when the client of the request that has claimed it goes away.
	hungUp <-chan struct{}
}

// summary is what finding a conversation needs to know of it.
type summary struct {
	id  string
	seq int64
	// last is the last request, and steps has the one that each step answers.
	last  *record.Exchange
	steps []*record.Exchange
}

func summarize(run *recorded.Run) summary {
	steps, _ := run.Exchanges()
	return summary{run.ID(), run.Seq(), run.Head().GetExchange(), steps}
}

type sessions struct {
	mu       sync.Mutex
	families map[key][]*session
	// recent has them all, and whole those that haven't been shrunk.
	recent, whole *recency
}

func newSessions() *sessions {
	all := &sessions{families: map[key][]*session{}}
	all.whole = newRecency(mostWholeBytes, func(s *session) {
		// Whoever has the lock is about to make this the most recent again.
		if s.mu.TryLock() {
			defer s.mu.Unlock()
			s.run.Shrink()
		}
	})
	all.recent = newRecency(mostSessionBytes, func(s *session) {
		all.whole.Remove(s)
		if all.families[s.family] = slices.DeleteFunc(all.families[s.family], func(other *session) bool { return other == s }); len(all.families[s.family]) == 0 {
			delete(all.families, s.family)
		}
	})
	return all
}

// recency keeps the most recently used sessions, up to a total size.
type recency struct {
	*simplelru.LRU[*session, int]
	bytes, mostBytes int
}

func newRecency(mostBytes int, evicted func(*session)) *recency {
	r := &recency{mostBytes: mostBytes}
	// Only a size below 1 is an error.
	r.LRU, _ = simplelru.NewLRU(mostSessions, func(s *session, bytes int) {
		r.bytes -= bytes
		evicted(s)
	})
	return r
}

// use makes a session the most recent.
func (r *recency) use(s *session, bytes int) {
	before, _ := r.Peek(s)
	r.Add(s, bytes)
	for r.bytes += bytes - before; r.bytes > r.mostBytes && r.Len() > 1; {
		r.RemoveOldest()
	}
}

// listWith returns the longest list of a family that has a prefix, or nil.
func (all *sessions) listWith(family key, at int, prefix key) (longest []*element) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.families[family] {
		if len(s.seen) > max(at, len(longest)) && s.seen[at].prefix == prefix {
			longest = s.seen
		}
	}
	return longest
}

// add does nothing if the run is in memory already, as when two requests have loaded it at once.
// claimant may be nil.
func (all *sessions) add(family key, run *recorded.Run, claimant *request) *session {
	s := &session{family: family, run: run, summary: summarize(run)}
	if claimant != nil {
		s.released, s.hungUp = make(chan struct{}), claimant.hungUp
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if !slices.ContainsFunc(all.families[family], func(other *session) bool { return other.id == s.id }) {
		all.families[family] = append(all.families[family], s)
		all.recent.use(s, 0)
	}
	return s
}

// update notes a claimed session's new state, and the list that it came from.
func (all *sessions) update(s *session, now summary, seen []*element) {
	size := 0
	for _, e := range seen {
		size += len(e.raw)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.recent.Contains(s) {
		s.summary, s.seen = now, seen
		all.recent.use(s, size)
		all.whole.use(s, size)
	}
}

func (all *sessions) release(s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	close(s.released)
	s.released = nil
}

// drop forgets a claimed session, and releases it.
func (all *sessions) drop(s *session) {
	all.mu.Lock()
	all.recent.Remove(s)
	all.mu.Unlock()
	all.release(s)
}

// hasCurrent reports whether a stored run is in memory. It forgets one that someone else has changed.
func (all *sessions) hasCurrent(family key, id string, seq int64) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.families[family] {
		if s.id == id {
			return s.seq >= seq || s.released != nil || !all.recent.Remove(s)
		}
	}
	return false
}
