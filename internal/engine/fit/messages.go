package fit

import (
	"context"
	"fmt"
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func (c *call) compressMessages(ctx context.Context) error {
	if c.strategy.GetDistance().GetAllowPeek() {
		return fault.Field("context.distance.allow_peek", "doesn't work with messages: give the model a tool that calls Peek with the items' handles")
	}
	counter, err := tokens.Get(c.strategy.GetTokenizer())
	if err != nil {
		return fault.Under("context.tokenizer", err)
	}
	chat, err := readChat(c.req.GetMessages(), layout.NewCounter(counter, int(c.strategy.GetTokenBudget())))
	if err != nil {
		return err
	}
	compactor, err := c.newCompactor(chat.input())
	if err != nil {
		return err
	}
	c.weigh(chat)
	lim := chat.limits()
	l, err := c.fit(ctx, compactor, c.foldOversizeSteps(chat, c.startingLayout(chat), lim), lim)
	if err != nil {
		return err
	}
	for _, s := range chat.arrange(l) {
		c.res.Messages, c.res.SourceIndexes = append(c.res.Messages, chat.write(s)), append(c.res.SourceIndexes, int32(s.source))
	}
	c.res.Prompt = &pb.Prompt{Step: 1, TokenCount: int32(chat.count(l))}
	if n := len(chat.items); n > 0 {
		newest := chat.items[n-1].Step
		c.res.Prompt.Step = newest + 1
		if !slices.ContainsFunc(l.Shown(), func(e *layout.Entry) bool { return !e.IsFold() && e.First.Step == newest }) {
			c.res.Warnings = append(c.res.Warnings, fmt.Sprintf(
				"the newest step, %d, was folded: its tool calls or media are never cut, and don't fit", newest))
		}
	}
	c.res.State = c.encodeState(chat, l)
	if err := c.keepHidden(ctx, compactor, chat, l); err != nil {
		return err
	}
	return c.fitReply(ctx)
}

// weigh pins items, and tells each what its step brings into the prompt.
func (c *call) weigh(chat *chat) {
	carried := map[int32]int{}
	var lastUser *message
	for _, m := range chat.messages {
		carried[m.step] += m.extra
		if m.role == "user" {
			lastUser = m
		}
	}
	for _, item := range chat.items {
		item.FixedTokens, item.Pinned = carried[item.Step], c.pinned(item.Step)
	}
	// In a long run of tool calls, the user's last message is the task at hand.
	if lastUser != nil && lastUser.step > 0 && lastUser.step < chat.items[len(chat.items)-1].Step {
		for _, t := range lastUser.texts {
			t.Pinned = true
		}
	}
}

func (c *chat) limits() limits {
	lim := limits{fixed: c.count(layout.Layout{}), overhead: 1}
	lim.cost = func(l layout.Layout) int { return c.count(l) - lim.fixed }
	if n := len(c.items); n > 0 {
		lim.least = lim.cost(layout.Layout{Entries: []*layout.Entry{layout.Fold(c.items[0].Place, c.items[n-1].Place)}})
	}
	return lim
}

// foldOversizeSteps folds the steps whose tool calls and media, which are never
// cut, would fill the room. Left in, they would push out every other step first.
func (c *call) foldOversizeSteps(chat *chat, l layout.Layout, lim limits) layout.Layout {
	room := int(c.strategy.GetTokenBudget()) - int(c.req.GetReservedTokens()) - lim.fixed
	oversize := func(e *layout.Entry) bool { return !e.IsFold() && e.Item.FixedTokens+2*lim.least > room }
	if !c.remembers() || !slices.ContainsFunc(l.Entries, oversize) || lim.cost(l) <= room {
		return l
	}
	entries := slices.Clone(l.Entries)
	for i, e := range entries {
		if oversize(e) {
			entries[i] = nil
		}
	}
	c.res.Compacted = true
	return layout.Layout{Entries: layout.MergeFolds(entries, l.Entries)}
}

// keepHidden describes the texts that aren't shown whole, and keeps them for Peek.
func (c *call) keepHidden(ctx context.Context, compactor *compact.Compactor, chat *chat, l layout.Layout) error {
	var texts []store.Text
	for _, item := range chat.items {
		if e := l.Covering(item.Key); item.Raw == "" || item == chat.earlier || e != nil && !e.IsFold() && e.Text == item.Raw {
			continue
		}
		text, described := store.NewText(item.Raw), compactor.Describe(l, item)
		described.RawData, described.Handle = "", text.Handle
		texts, c.res.Items = append(texts, text), append(c.res.Items, described)
	}
	if len(texts) == 0 {
		return nil
	}
	return c.texts.PutTexts(ctx, texts...)
}
