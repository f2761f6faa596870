package compact

import (
	"slices"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// How much of a message list a compaction reads, in rooms, so that its cost doesn't
// grow with the history. It also reads whatever is still shown.
const (
	// recentRooms are read afresh each time.
	recentRooms = 2
	// horizonRooms are read once, if a long history arrives all at once. Of those,
	// nearAgainRooms are read again because the work has come back to them.
	horizonRooms   = 16
	nearAgainRooms = 1
)

// bytesIn returns about how much text so many rooms hold. A small room counts as a larger one.
func (c *compaction) bytesIn(rooms int) int {
	const bytesPerToken, leastRoom = 4, 16 << 10
	return min(rooms*max(c.Room*bytesPerToken/c.perToken(), leastRoom), mostAnalyzed)
}

// within returns the newest step's items, and those in so many rooms before it.
func (c *compaction) within(rooms int) []*layout.Item {
	left, first := c.bytesIn(rooms), len(c.Items)-len(c.newestItems())
	for first > 0 && len(c.Items[first-1].Raw) < left {
		first--
		left -= len(c.Items[first].Raw) + 1
	}
	return c.Items[first:]
}

// nearItems returns those that may be shown again though they were folded, oldest first: the
// recent ones, and before them the user's words and the calls on what the recent calls name.
func (c *compaction) nearItems() []*layout.Item {
	recent, all := c.within(recentRooms), c.within(horizonRooms)
	named := map[string]bool{}
	for _, item := range recent {
		if item.Kind == layout.Arguments {
			for _, target := range item.Call.Targets {
				named[target] = true
			}
		}
	}
	isNear := func(item *layout.Item) bool {
		if item.Call == nil || len(item.Call.Targets) == 0 {
			return item.Kind == layout.Typed
		}
		return !slices.ContainsFunc(item.Call.Targets, func(target string) bool { return !named[target] })
	}
	var near []*layout.Item
	left := c.bytesIn(nearAgainRooms)
	for _, item := range slices.Backward(all[:len(all)-len(recent)]) {
		if len(item.Raw) < left && isNear(item) {
			near, left = append(near, item), left-len(item.Raw)-1
		}
	}
	slices.Reverse(near)
	return append(near, recent...)
}

// unfold gives the near items among the folded ones an entry each, and so another chance.
func (c *compaction) unfold(entries []*layout.Entry, near []*layout.Item) []*layout.Entry {
	unfolded := make([]*layout.Entry, 0, len(entries)+len(near))
	place := func(key int) layout.Place { return c.Items[key-c.Items[0].Key].Place }
	for _, e := range entries {
		next := e.First
		for ; len(near) > 0 && near[0].Key <= e.Last.Key; near = near[1:] {
			if item := near[0]; e.IsFold() && !e.IsSummary() && item.Key >= e.First.Key {
				if next.Key < item.Key {
					unfolded = append(unfolded, layout.Fold(place(next.Key), place(item.Key-1)))
				}
				unfolded, next = append(unfolded, item.Given(layout.Form{Tier: pb.Tier_TIER_FOLDED}, "")), layout.Place{Key: item.Key + 1}
			}
		}
		if next == e.First {
			unfolded = append(unfolded, e)
		} else if next.Key <= e.Last.Key {
			unfolded = append(unfolded, layout.Fold(place(next.Key), e.Last))
		}
	}
	return unfolded
}
