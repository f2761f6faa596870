package compact

import (
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// window shows the newest whole lines that fit.
func (c *compaction) window(entries []*layout.Entry) layout.Layout {
	entries = uncut(entries)
	first := searchFromStart(len(entries), func(i int) bool { return c.fits(entries[i:]) })
	if first > 0 && !entries[first-1].IsFold() {
		if edge := c.edge(entries[first-1].Item, entries[first:]); edge != nil {
			first--
			entries[first] = edge
		}
	}
	return layout.Layout{Entries: slices.Clone(entries[first:])}
}

// uncut returns a copy of entries with every item whole.
func uncut(entries []*layout.Entry) []*layout.Entry {
	whole := slices.Clone(entries)
	for i, e := range whole {
		if !e.IsFold() {
			whole[i] = e.Item.Whole()
		}
	}
	return whole
}

// searchFromStart is sort.Search for an answer that is usually near 0.
func searchFromStart(n int, holds func(int) bool) int {
	low := 0
	for high := 0; high < n; high = 2*high + 1 {
		if holds(high) {
			n = high
			break
		}
		low = high + 1
	}
	return low + sort.Search(n-low, func(i int) bool { return holds(low + i) })
}

// edge returns the last lines of an item that fit before rest, or nil.
func (c *compaction) edge(item *layout.Item, rest []*layout.Entry) *layout.Entry {
	raw := item.Raw
	probe := append([]*layout.Entry{nil}, rest...)
	from := func(start int, bare bool) *layout.Entry {
		probe[0] = item.Show(layout.Form{Tier: pb.Tier_TIER_LOW, Bare: bare, Spans: []layout.Span{{Start: start, End: len(raw)}}})
		return probe[0]
	}
	// Searching from the end keeps each probe near the size of the room.
	longest := func(starts []int, bare bool) *layout.Entry {
		fitting := searchFromStart(len(starts), func(i int) bool { from(starts[i], bare); return !c.fits(probe) })
		if fitting == 0 {
			return nil
		}
		return from(starts[fitting-1], bare)
	}
	reach := max(len(raw)-c.Room*layout.LongestToken, 1)
	var starts []int
	for at := len(raw) - 1; at >= reach; at-- {
		if raw[at-1] == '\n' {
			starts = append(starts, at)
		}
	}
	if lines := longest(starts, true); len(rest) > 0 || lines != nil && strings.TrimSpace(lines.Text) != "" {
		return lines
	}
	// Not even the newest line fits. Its end is of more use than nothing.
	starts = starts[:0]
	for at := len(raw) - 1; at >= reach; at-- {
		if utf8.RuneStart(raw[at]) {
			starts = append(starts, at)
		}
	}
	if end := longest(starts, false); end != nil {
		return end
	}
	if probe[0] = markerOnly(item, pb.Tier_TIER_LOW); c.fits(probe) {
		return probe[0]
	}
	return nil
}

// mask hides old feedback, oldest first, and then acts as a window.
func (c *compaction) mask() layout.Layout {
	entries := uncut(c.Layout.Entries)
	var old []int
	for i, e := range entries[:len(entries)-1] {
		if !e.IsFold() && e.Item.IsFeedback() {
			old = append(old, i)
		}
	}
	masked := func(n int) []*layout.Entry {
		with := slices.Clone(entries)
		for _, i := range old[:n] {
			with[i] = layout.Fold(entries[i].First, entries[i].Last)
		}
		return with
	}
	if n := searchFromStart(len(old)+1, func(n int) bool { return c.fits(masked(n)) }); n <= len(old) {
		return layout.Layout{Entries: masked(n)}
	}
	entries = masked(len(old))
	shown := c.window(entries).Entries
	if len(shown) == 0 || !entries[len(entries)-1].Last.IsFeedback() {
		return layout.Layout{Entries: shown}
	}
	// Once the newest feedback is masked in its turn, the window may reach further back.
	first, held := len(entries)-1, 0
	for ; first > 0 && held < c.Room+c.Room/2; first-- {
		held += c.estimate(entries[first-1])
	}
	hidden := entries[min(first, len(entries)-len(shown)) : len(entries)-len(shown)]
	return layout.Layout{Entries: slices.Concat(hidden, shown), Hidden: len(hidden)}
}
