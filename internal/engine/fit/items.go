package fit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/render"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	maxItemBytes = limit.MaxOutputBytes
	// maxLoadedBytes bounds what a small request can make the server read.
	maxLoadedBytes = 256 << 20
)

func (c *call) compressItems(ctx context.Context) error {
	compactor, err := compact.New(c.strategy, c.req.GetInput(), nil)
	if err != nil {
		return fault.Under("context", err)
	}
	if err := c.checkModel(); err != nil {
		return err
	}
	items, handles, err := c.readItems(ctx)
	if err != nil {
		return err
	}
	l := c.wholeLayout(items)
	if c.remembers() {
		l = c.givenLayout(compactor, items)
	}
	f := c.rendererFor(compactor, items)
	values, last := render.Values{Step: 1}, layout.Place{}
	if len(items) > 0 {
		last = items[len(items)-1].Place
		values.Step = last.Step + 1
	}
	lim := limits{fixed: f.Fixed(values), overhead: f.EntryOverhead(), cost: f.Cost(values)}
	if len(items) > 0 {
		lim.least = compactor.LeastRoom(last, f.Cost(values))
	}
	if l, err = c.fit(ctx, compactor, l, lim); err != nil {
		return err
	}
	page := f.Prompt(l)
	c.res.Prompt = &pb.Prompt{
		Step: values.Step, Role: pb.Role_ROLE_OUTPUT, Context: page.Context(), Previous: c.previous(items, l),
		Messages: page.Messages(values), TokenCount: int32(page.Count(values)),
	}
	for i, item := range items {
		c.res.Items = append(c.res.Items, c.describe(compactor, l, item, c.req.GetItems()[i]))
		c.res.Items[i].Handle = handles[i]
	}
	return c.fitReply(ctx)
}

func (c *call) previous(items []*layout.Item, l layout.Layout) string {
	switch {
	case len(items) == 0:
		return c.req.GetInput()
	case c.strategy.GetLinear() != nil:
		return l.Entries[len(l.Entries)-1].Text
	}
	return items[len(items)-1].Raw
}

func (c *call) rendererFor(compactor *compact.Compactor, items []*layout.Item) *render.Renderer {
	config := render.Config{Counter: compactor.Counter, Input: c.req.GetInput(), PeekHint: c.strategy.GetDistance().GetAllowPeek()}
	if system := c.req.GetSystem(); system != "" {
		config.System = []template.Part{{Text: system}}
	}
	switch {
	case config.PeekHint || slices.ContainsFunc(items, func(item *layout.Item) bool { return item.IsFeedback() }):
		config.Shape = render.Chat
	case c.strategy.GetLinear() != nil:
		config.Shape = render.Newest
	}
	return render.New(config)
}

// staysFolded reports whether an item came back folded, with all that a reply
// says of it. Its text is then never read.
func (c *call) staysFolded(given *pb.ContextItem) bool {
	return c.remembers() && given.GetTier() == pb.Tier_TIER_FOLDED && given.GetHandle() != "" && given.GetCompressed() != nil
}

func (c *call) describe(compactor *compact.Compactor, l layout.Layout, item *layout.Item, given *pb.ContextItem) *pb.ContextItem {
	if !c.staysFolded(given) {
		return compactor.Describe(l, item)
	}
	described := compactor.Describe(l, &layout.Item{Place: item.Place, Pinned: item.Pinned})
	described.RawData, described.Compressed.High = given.GetRawData(), given.GetCompressed().GetHigh()
	described.Truncated = byHandle(given)
	return described
}

func byHandle(given *pb.ContextItem) bool {
	return given.GetHandle() != "" && (given.GetTruncated() || given.GetRawData() == "" && given.GetHandle() != store.NewText("").Handle)
}

// readItems numbers the items, reads those given by handle, and keeps the others for Peek.
func (c *call) readItems(ctx context.Context) (items []*layout.Item, handles []string, err error) {
	var texts []store.Text
	place, loaded := layout.Place{}, 0
	for i, given := range c.req.GetItems() {
		path := fmt.Sprintf("items[%d]", i)
		if place, err = nextPlace(place, given); err != nil {
			return nil, nil, fault.Under(path, err)
		}
		text := store.Text{Handle: given.GetHandle()}
		switch {
		case !byHandle(given) && given.GetTruncated():
			err = fault.Field("handle", "is required where truncated is set")
		case !byHandle(given):
			text = store.NewText(given.GetRawData())
			texts = append(texts, text)
		case !c.staysFolded(given) || i == len(c.req.GetItems())-1:
			text.Data, err = c.load(ctx, text.Handle, &loaded)
		}
		if err != nil {
			return nil, nil, fault.Under(path, err)
		}
		items = append(items, &layout.Item{Place: place, Raw: text.Data, Pinned: given.GetPinned() || c.pinned(place.Step)})
		handles = append(handles, text.Handle)
	}
	return items, handles, c.keep(ctx, texts)
}

func (c *call) load(ctx context.Context, handle string, loaded *int) (string, error) {
	text, size, err := c.texts.ReadText(ctx, handle, 0, maxItemBytes)
	if *loaded += len(text); err == nil && (size > maxItemBytes || *loaded > maxLoadedBytes) {
		err = fault.New(fault.Exhausted, "ITEMS_TOO_LARGE",
			"an item read by handle may hold 16 MiB, and all of them 256 MiB: distill %s first, or send fewer at a time", handle)
	}
	if fault.Is(err, store.ReasonHandleNotFound) {
		missing := *fault.Of(err)
		missing.Field = "handle"
		return "", &missing
	}
	return strings.ToValidUTF8(text, "\uFFFD"), err
}

func nextPlace(last layout.Place, given *pb.ContextItem) (layout.Place, error) {
	next := layout.Place{Key: last.Key + 1, Step: given.GetStep(), Role: cmp.Or(given.GetRole(), pb.Role_ROLE_OUTPUT)}
	if next.Step == 0 {
		if next.Step = last.Step + 1; next.IsFeedback() {
			next.Step = max(last.Step, 1)
		}
	}
	_, knownTier := pb.Tier_name[int32(given.GetTier())]
	switch {
	case next.Role != pb.Role_ROLE_OUTPUT && !next.IsFeedback():
		return next, fault.Field("role", "must be ROLE_OUTPUT or ROLE_FEEDBACK")
	case !knownTier:
		return next, fault.Field("tier", "%d is no tier", given.GetTier())
	case next.Step < 1 || next.Step == math.MaxInt32:
		return next, fault.Field("step", "%d is out of range: steps count from 1", next.Step)
	case next.Step < last.Step:
		return next, fault.Field("step", "%d comes after %d, but items go oldest first", next.Step, last.Step)
	}
	return next, nil
}

// givenLayout shows each item as the last reply did.
func (c *call) givenLayout(compactor *compact.Compactor, items []*layout.Item) layout.Layout {
	_, model := compact.Model(c.strategy)
	var entries, covered []*layout.Entry
	for i, item := range items {
		given, e := c.req.GetItems()[i], item.Whole()
		switch shown := shownText(compactor, given); given.GetTier() {
		case pb.Tier_TIER_FOLDED:
			e = nil
			if text, ok := layout.SummaryIn(shown); ok {
				first := item.Place
				for n := len(entries) - 1; n >= 0 && entries[n] == nil; n-- {
					first, entries, covered = covered[n].First, entries[:n], covered[:n]
				}
				e = layout.Summary(first, item.Place, layout.Written{Text: text})
			}
		case pb.Tier_TIER_LOW, pb.Tier_TIER_MEDIUM, pb.Tier_TIER_HIGH:
			if shown != "" || item.Raw == "" {
				e = item.Given(layout.Form{Tier: given.GetTier(), ByModel: model != nil}, shown)
			}
		}
		entries, covered = append(entries, e), append(covered, item.Whole())
	}
	return layout.Layout{Entries: layout.MergeFolds(entries, covered)}
}

// shownText returns an item's text at its tier, or "" if that isn't all there.
func shownText(compactor *compact.Compactor, given *pb.ContextItem) string {
	forms := map[pb.Tier]func() string{
		pb.Tier_TIER_LOW: given.GetCompressed().GetLow, pb.Tier_TIER_MEDIUM: given.GetCompressed().GetMedium,
		pb.Tier_TIER_HIGH: given.GetCompressed().GetHigh,
	}
	text := given.GetData()
	if form := forms[given.GetTier()]; text == "" && form != nil {
		text = form()
	}
	if given.GetTruncated() && compactor.Counter.Count(text) != int(given.GetTokenCount()) {
		return ""
	}
	return text
}
