package compact

import (
	"github.com/lineval/lineval/internal/compress/history/layout"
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
	high := c.shorten(item, pb.Tier_TIER_HIGH, highTokens*c.perToken(), nil).Text
	if described.Tier == pb.Tier_TIER_FOLDED || len(high) < len(shown) {
		described.Compressed.High = high
	}
	return described
}
