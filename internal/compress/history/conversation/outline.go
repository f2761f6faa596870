package conversation

import (
	"iter"
	"maps"
	"slices"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Outline yields the items that the last prompt shows or names by id, oldest first, each described
// without its texts. Its cost doesn't grow with what is folded into the digest.
func (c *Conversation) Outline() iter.Seq2[*layout.Item, *pb.ContextItem] {
	described := map[int]*pb.ContextItem{}
	name := func(item *layout.Item) {
		if described[item.Key] == nil {
			described[item.Key] = &pb.ContextItem{Step: item.Step, Role: item.Role, Tier: pb.Tier_TIER_FOLDED}
		}
		// A quoted result stands under its call's heading.
		if call := item.Call; call != nil && described[call.Arguments.Key] == nil {
			described[call.Arguments.Key] = &pb.ContextItem{Step: item.Step, Role: pb.Role_ROLE_OUTPUT, Tier: pb.Tier_TIER_FOLDED}
		}
	}
	quoted := c.quotedIn(c.layout)
	for _, e := range c.layout.Shown() {
		if !e.IsFold() {
			described[e.Item.Key] = c.compactor.Outline(e)
			name(e.Item)
			continue
		}
		for key := max(e.First.Key, quoted+1); key <= e.Last.Key; key++ {
			name(c.item(key))
		}
	}
	for _, r := range c.recalls {
		for _, piece := range r.pieces {
			if name(piece.Item); described[piece.Item.Key].GetTier() == pb.Tier_TIER_FOLDED {
				described[piece.Item.Key].TokenCount += int32(piece.Tokens(c.counter))
			}
		}
	}
	return func(yield func(*layout.Item, *pb.ContextItem) bool) {
		for _, key := range slices.Sorted(maps.Keys(described)) {
			if item := c.item(key); !yield(item, withID(item, described[key])) {
				return
			}
		}
	}
}

func withID(item *layout.Item, described *pb.ContextItem) *pb.ContextItem {
	if described.Id = int32(item.Key); item.Call != nil {
		described.CallId, described.Tool = item.Call.ID, item.Call.Name
	}
	return described
}
