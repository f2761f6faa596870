package conversation

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/recall"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// recallRule says how much is recalled.
type recallRule struct {
	// share is of the room.
	share float64
	// least is the weakest match that counts, and ofBest the least beside the best.
	least, ofBest float32
}

// What is added brings the next compaction nearer. In a chat, that is worth it whenever
// the user may mean something old. An agent has the digest of its work, and tools to look again.
var (
	inChat     = recallRule{share: 0.3, least: 0.3, ofBest: 0.2}
	afterUser  = recallRule{share: 0.1, least: 2.5, ofBest: 0.4}
	afterCalls = recallRule{share: 0.03, least: 6, ofBest: 0.7}
)

// leastRecallTokens holds the label and a sentence or two, where a share of a small room wouldn't.
const leastRecallTokens = 80

// recall adds hidden pieces that match the newest step to its last message, if that
// hasn't been sent yet.
func (f *fitting) recall() error {
	query, rule, wanted := f.recallQuery()
	if !wanted {
		return nil
	}
	room := f.spare(view{})
	limit := int(rule.share * float64(room))
	if rule != afterCalls {
		limit = max(limit, min(leastRecallTokens, room/2))
	}
	hits := f.search(query)
	pieces := f.piecesOf(hits, rule, limit)
	// What the user asks about is worth a compaction.
	if len(pieces) > 0 && rule != afterCalls && !f.Compacted && f.lacksRoomFor(pieces, limit) {
		if err := f.compact(); err != nil || f.Request != nil {
			return err
		}
		if _, _, wanted = f.recallQuery(); !wanted {
			return nil
		}
		pieces = f.piecesOf(hits, rule, limit)
	}
	for len(pieces) > 0 {
		next := f.withRecall(pieces)
		spare := f.spare(next)
		if spare >= 0 {
			f.next = next
			break
		}
		limit = min(limit, f.counter.Tokens(next.recalls[len(next.recalls)-1].size)) + spare - 1
		pieces = f.piecesOf(hits, rule, limit)
	}
	return nil
}

// lacksRoomFor reports whether much of a recall would be left out, or all of it.
func (f *fitting) lacksRoomFor(pieces []*layout.Entry, limit int) bool {
	over := -f.spare(f.withRecall(pieces))
	return over > limit/2 || over > 0 && f.spare(f.next) < leastRecallTokens
}

// recallQuery returns what the user has just typed, or else what the assistant has said.
func (f *fitting) recallQuery() (query string, rule recallRule, wanted bool) {
	if !f.strategy.GetDistance().GetRecall() || f.next.editedAt == 0 && f.next.layout.Quoted == 0 && !f.hasCuts() {
		return "", rule, false
	}
	last := f.owner(f.newest().Key)
	hasOne := slices.ContainsFunc(f.next.recalls, func(r recalled) bool { return r.message == last.index })
	if last.index < f.covered && !f.Compacted || hasOne || last.step == 0 || !last.CanAddText() || f.quotedIn(f.next.layout) >= f.newest().Key {
		return "", rule, false
	}
	var typed, said []string
	for _, item := range f.newestItems() {
		switch {
		case item.Call != nil && item.Call.IsPeek:
			return "", rule, false
		case item.Kind == layout.Typed:
			typed = append(typed, item.Raw)
		case !item.IsFeedback():
			said = append(said, item.Raw)
		}
	}
	switch {
	case len(typed) > 0 && f.isChat():
		return strings.Join(typed, "\n"), inChat, true
	case len(typed) > 0:
		return strings.Join(typed, "\n"), afterUser, true
	}
	return strings.Join(said, "\n"), afterCalls, true
}

// isChat reports whether the user has spoken far more often than tools have been called.
func (h *history) isChat() bool {
	const turnsForEachCall = 3
	calls := 0
	for _, keys := range h.callKeys {
		calls += len(keys)
	}
	return calls*turnsForEachCall <= len(h.typedKeys)
}

func (f *fitting) hasCuts() bool {
	return slices.ContainsFunc(f.next.layout.Entries, func(e *layout.Entry) bool { return !e.IsWhole() })
}

// search looks through the steps before the newest.
func (c *Conversation) search(query string) []recall.Hit {
	return c.searchBefore(c.newestItems()[0].Key, query)
}

func (c *Conversation) searchBefore(key int, query string) []recall.Hit {
	c.index.Add(c.items[c.index.Items():max(key-c.items[0].Key, c.index.Items())]...)
	return c.index.Search(query, key)
}

// piecesOf returns the best hits that the prompt doesn't show, in about limit tokens.
func (f *fitting) piecesOf(hits []recall.Hit, rule recallRule, limit int) []*layout.Entry {
	const labelTokens, gapTokens, mostMisses = 30, 3, 8
	spans, left, misses := map[*layout.Item][]layout.Span{}, limit-labelTokens, 0
	take := func(hit recall.Hit) bool {
		had := spans[hit.Item]
		with := layout.Tidy(hit.Item.Raw, slices.Concat(had, f.compactor.InContext(hit.Item, hit.Span)))
		cost := f.countSpans(hit.Item, with, gapTokens) - f.countSpans(hit.Item, had, gapTokens)
		if cost <= left {
			spans[hit.Item], left = with, left-cost
			return true
		}
		return false
	}
	seen := map[string]bool{}
	for _, item := range f.newestItems() {
		seen[item.Raw] = true
	}
	for _, hit := range hits {
		if hit.Strength < max(rule.least, rule.ofBest*hits[0].Strength) || misses > mostMisses {
			break
		}
		// What only stands next to a match means little without it.
		if seen[hit.Text()] || f.next.shows(hit) || !hit.Matches() && misses > 0 {
			continue
		}
		if seen[hit.Text()] = true; take(hit) {
			continue
		}
		if misses++; hit.Matches() && !f.next.shows(hit.BestSentence()) {
			take(hit.BestSentence())
		}
	}
	var pieces []*layout.Entry
	for _, item := range slices.SortedFunc(maps.Keys(spans), func(a, b *layout.Item) int { return cmp.Compare(a.Key, b.Key) }) {
		pieces = append(pieces, item.Show(layout.Form{Tier: pb.Tier_TIER_LOW, Spans: spans[item]}))
	}
	return pieces
}

func (c *Conversation) countSpans(item *layout.Item, spans []layout.Span, gapTokens int) int {
	if len(spans) == 0 {
		return 0
	}
	total := entryOverhead + gapTokens
	if item.Call != nil {
		total += entryOverhead + c.counter.Count(item.Call.Line)
	}
	for _, s := range spans {
		total += gapTokens + c.counter.Count(item.Raw[s.Start:s.End])
	}
	return total
}

// shows reports whether the prompt has nearly all of a hit.
func (v view) shows(hit recall.Hit) bool {
	has := func(e *layout.Entry) bool {
		if e == nil || e.Item != hit.Item {
			return false
		}
		shown := 0
		for _, s := range e.Spans {
			shown += max(min(s.End, hit.End)-max(s.Start, hit.Start), 0)
		}
		return e.IsWhole() || shown*10 >= (hit.End-hit.Start)*8
	}
	return has(v.layout.Covering(hit.Item.Key)) || slices.ContainsFunc(v.recalls, func(r recalled) bool { return slices.ContainsFunc(r.pieces, has) })
}

func (f *fitting) withRecall(pieces []*layout.Entry) view {
	v := f.next
	v.recalls = append(slices.Clip(v.recalls), recalled{f.owner(f.newest().Key).index, pieces, f.writeRecall(pieces)})
	return v
}
