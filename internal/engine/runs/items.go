package runs

import (
	"context"
	"sort"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// conversationItems is itemPage for a conversation, where an item's position is its id.
// A text that the prompt or the reply doesn't show whole is stored for Peek.
func (e *Engine) conversationItems(ctx context.Context, h *transcript.History, from int64, afterStep int32, maxBytes int) (page []*pb.ContextItem, next int64, err error) {
	all := h.Items()
	all = all[sort.Search(len(all), func(i int) bool { return int64(all[i].Key) >= from && (afterStep <= 0 || h.StepOf(all[i]) > afterStep) }):]
	var unstored []store.Text
	room := maxBytes
	for _, item := range all {
		if item.Raw == "" && item.Call == nil {
			continue
		}
		described := h.Label(item, h.Describe(item))
		const itemsPerPage, roomForHandle = 1000, 100
		truncateItem(described, maxBytes-roomForHandle)
		if room -= proto.Size(described) + roomForHandle; len(page) > 0 && (room < 0 || len(page) == itemsPerPage) {
			next = int64(item.Key)
			break
		}
		if described.GetTruncated() || described.GetTier() != pb.Tier_TIER_RAW {
			text := store.NewText(item.Raw)
			if described.Handle = text.Handle; !e.storedItems.Contains(text.Handle) {
				unstored = append(unstored, text)
			}
		}
		page = append(page, described)
	}
	if len(unstored) == 0 {
		return page, next, nil
	}
	if err := e.parts.Store.PutTexts(ctx, unstored...); err != nil {
		return nil, 0, err
	}
	for _, text := range unstored {
		e.storedItems.Add(text.Handle, struct{}{})
	}
	return page, next, nil
}

// itemPosition orders a run's items, with an output before its feedback.
func itemPosition(step int32, role pb.Role) int64 {
	return 2*int64(step) + int64(role-pb.Role_ROLE_OUTPUT)
}

// itemPage returns the items from a position on that fit in maxBytes bytes, and
// the position after them, which is zero at the end.
func (e *Engine) itemPage(ctx context.Context, run store.Run, shown rebuiltPrompt, from int64, maxBytes int) ([]*pb.ContextItem, int64, error) {
	const stepsPerPage = 500
	end := shown.Prompt.GetStep() - 1
	first := int32(min(max(from/2, int64(shown.firstStep)), int64(end)+1))
	if first > end {
		return nil, 0, nil
	}
	steps, err := e.parts.Store.Steps(ctx, run, store.StepSpan{First: first, Last: min(end, first+stepsPerPage-1), MaxBytes: maxBytes})
	if err != nil {
		return nil, 0, err
	}
	if len(steps) == 0 {
		return nil, 0, errDeleted(run)
	}
	var items []*pb.ContextItem
	for _, step := range steps {
		number := step.Record.GetStep().GetNumber()
		for _, role := range []pb.Role{pb.Role_ROLE_OUTPUT, pb.Role_ROLE_FEEDBACK} {
			if raw, name := step.Text(role); name != "" && itemPosition(number, role) >= from {
				item := shown.History.Describe(number, role, raw)
				item.Handle = name
				items = append(items, truncateItem(item, maxBytes))
			}
		}
	}
	page := limit.FirstPage(items, maxBytes)
	if len(page) < len(items) {
		return page, itemPosition(items[len(page)].GetStep(), items[len(page)].GetRole()), nil
	}
	if next := first + int32(len(steps)); next <= end {
		return page, itemPosition(next, pb.Role_ROLE_OUTPUT), nil
	}
	return page, 0, nil
}

func truncateItem(item *pb.ContextItem, maxBytes int) *pb.ContextItem {
	texts := []*string{&item.RawData, &item.Data}
	if forms := item.GetCompressed(); forms != nil {
		texts = append(texts, &forms.High)
		for _, form := range []**string{&forms.Low, &forms.Medium} {
			if *form != nil {
				// The string may be the history's own.
				*form = new(**form)
				texts = append(texts, *form)
			}
		}
	}
	item.Truncated = limit.Cut(item, maxBytes, texts...)
	return item
}
