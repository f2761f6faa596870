package compact

import (
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Describe says how a layout shows an item. It fills in all but the handle.
func (c *Compactor) Describe(l layout.Layout, item *layout.Item) *pb.ContextItem {
	described := &pb.ContextItem{Step: item.Step, Role: item.Role, RawData: item.Raw, Pinned: item.Pinned, Tier: pb.Tier_TIER_FOLDED}
	switch e := l.Covering(item.Key); {
	case e == nil:
	case !e.IsFold():
		described.Tier, described.Data = e.Tier, e.Text
	case e.IsSummary() && e.Last.Key == item.Key:
		described.Data = e.Text
	}
	described.TokenCount = int32(c.Counter.Count(described.Data))
	if described.Tier == pb.Tier_TIER_RAW {
		return described
	}
	shown := described.Data
	described.Compressed = &pb.Compressed{High: shown}
	switch described.Tier {
	case pb.Tier_TIER_HIGH:
		return described
	case pb.Tier_TIER_LOW:
		described.Compressed.Low = new(shown)
	case pb.Tier_TIER_MEDIUM:
		described.Compressed.Medium = new(shown)
	}
	high := c.high(item)
	if described.Tier == pb.Tier_TIER_FOLDED || len(high) < len(shown) {
		described.Compressed.High = high
	}
	return described
}

// high returns the high tier of an item that isn't shown at it. Every reply for
// a message list describes all that it hides, so there it is simply the start.
func (c *Compactor) high(item *layout.Item) string {
	if item.Kind == layout.Plain {
		return c.shorten(item, pb.Tier_TIER_HIGH, highTokens*c.perToken(), nil).Text
	}
	const highBytes = 3 * highTokens
	if len(item.Raw) <= highBytes {
		return item.Raw
	}
	return strings.TrimSpace(item.Raw[:split.RuneStart(item.Raw, highBytes)]) + " " + item.Hidden()
}

// Outline is Describe without the texts, for an entry that is no fold. It is cheap enough for every step of a long run.
func (c *Compactor) Outline(e *layout.Entry) *pb.ContextItem {
	return &pb.ContextItem{Step: e.Item.Step, Role: e.Item.Role, Pinned: e.Item.Pinned, Tier: e.Tier, TokenCount: int32(e.Tokens(c.Counter))}
}
