package runs

import (
	"bytes"
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// eachPrompt visits the eval's prompts from first to last, or to the run's end. Each is valid until
// the next, which costs no more for being late in the run: a conversation's history is cached, and
// a plain prompt is usually made from the one before it.
func (e *Engine) eachPrompt(ctx context.Context, run store.Run, first, last int32, visit func(rebuiltPrompt) error) error {
	var shown rebuiltPrompt
	rebuild := func(step int32) (err error) {
		if shown, err = e.rebuildPrompt(ctx, run, step, pb.Role_ROLE_OUTPUT); err != nil {
			return err
		}
		defer e.release(shown)
		return visit(shown)
	}
	count := run.Head.GetRun().GetStepCount()
	var before store.Step
	err := e.eachStep(ctx, run, first, min(last, count), true, func(step store.Step) error {
		defer func() { before = step }()
		number := step.Record.GetStep().GetNumber()
		if err := ctx.Err(); err != nil {
			return err
		}
		if len(run.Lineage(number)) != len(run.Lineage(number-1)) || !shown.advance(before, step) {
			return rebuild(number)
		}
		return visit(shown)
	})
	if err != nil || first > count+1 || last <= count {
		return err
	}
	if err := rebuild(count + 1); !fault.Is(err, "PROMPT_NOT_FOUND") {
		return err
	}
	return nil
}

// advance fits the next plain step's prompt as the run did, which reads nothing from the store. It
// reports whether the result is the one that was stored. If not, the prompt must be rebuilt.
func (p *rebuiltPrompt) advance(taken, next store.Step) bool {
	stored, notes := next.Record.GetStep(), next.Record.GetNotes()
	if p.History == nil || len(notes) == 0 || p.compresses && stored.GetCompacted() {
		return false
	}
	for _, role := range []pb.Role{pb.Role_ROLE_OUTPUT, pb.Role_ROLE_FEEDBACK} {
		if text, handle := taken.Text(role); handle != "" {
			p.History.Append(p.Prompt.GetStep(), role, text)
		}
	}
	fitted, err := p.History.Fit(strategies.Ask{Step: stored.GetNumber(), Role: pb.Role_ROLE_OUTPUT})
	p.Prompt = fitted.Prompt
	return err == nil && bytes.Equal(fitted.Note, notes[0]) && fitted.Prompt.GetTokenCount() == stored.GetPromptTokens()
}

func (p rebuiltPrompt) shownItems() []*pb.ContextItem {
	if p.chat != nil {
		return p.chat.Shown()
	}
	return p.History.Shown()
}

// ReplayPrompts sends prompts in order, each with the items whose tier has changed.
func (e *Engine) ReplayPrompts(ctx context.Context, req *pb.ReplayPromptsRequest, send func(*pb.ReplayPromptsResponse) error) error {
	if req.GetAfterStep() < 0 {
		return fault.Field("after_step", "can't be negative")
	}
	if req.GetLastStep() < 0 {
		return fault.Field("last_step", "can't be negative")
	}
	run, err := e.getRun(ctx, req.GetRunId())
	if err != nil {
		return err
	}
	first, last := min(req.GetAfterStep(), loop.MaxSteps)+1, cmp.Or(req.GetLastStep(), loop.MaxSteps+1)
	var before []*pb.ContextItem
	var sent messageList
	return e.eachPrompt(ctx, run, first, last, func(shown rebuiltPrompt) (err error) {
		const bytesForChanges = 256 << 10
		items, whole := shown.shownItems(), shown.Prompt
		prompt := &pb.Prompt{Step: whole.GetStep(), Role: whole.GetRole(), TokenCount: whole.GetTokenCount(), Format: whole.GetFormat()}
		if !req.GetTiersOnly() {
			prompt.Messages, prompt.Tools = whole.GetMessages(), whole.GetTools()
		}
		repeated := 0
		if req.GetSkipRepeats() {
			repeated = sent.replace(prompt.GetMessages())
			prompt.Messages = prompt.GetMessages()[repeated:]
		}
		if prompt, err = e.truncatePrompt(ctx, prompt, limit.MaxBytes-bytesForChanges); err != nil {
			return err
		}
		changes := changedItems(before, items)
		for before = items; ; {
			reply := &pb.ReplayPromptsResponse{Changes: limit.FirstPage(changes, bytesForChanges)}
			if changes = changes[len(reply.GetChanges()):]; len(changes) == 0 {
				reply.Prompt, reply.RepeatedMessages = prompt, int32(repeated)
				return send(reply)
			}
			if err := send(reply); err != nil {
				return err
			}
		}
	})
}

// messageList has copies of a prompt's messages, since a history may change its own.
type messageList []*pb.ChatMessage

// replace returns how many of the first messages were already there.
func (l *messageList) replace(messages []*pb.ChatMessage) (same int) {
	for same < min(len(*l), len(messages)) && proto.Equal((*l)[same], messages[same]) {
		same++
	}
	*l = (*l)[:same]
	for _, m := range messages[same:] {
		*l = append(*l, proto.CloneOf(m))
	}
	return same
}

// changedItems compares the items that two prompts show, both oldest first.
func changedItems(before, now []*pb.ContextItem) (changes []*pb.ContextItem) {
	order := func(a, b *pb.ContextItem) int {
		return cmp.Or(cmp.Compare(a.GetStep(), b.GetStep()), cmp.Compare(a.GetId(), b.GetId()), cmp.Compare(a.GetRole(), b.GetRole()))
	}
	for len(before) > 0 || len(now) > 0 {
		switch {
		case len(before) == 0 || len(now) > 0 && order(now[0], before[0]) < 0:
			changes, now = append(changes, now[0]), now[1:]
		case len(now) == 0 || order(now[0], before[0]) > 0:
			gone := before[0]
			before, changes = before[1:], append(changes, &pb.ContextItem{
				Step: gone.GetStep(), Role: gone.GetRole(), Id: gone.GetId(), CallId: gone.GetCallId(), Tool: gone.GetTool(), Tier: pb.Tier_TIER_FOLDED,
			})
		default:
			if a, b := before[0], now[0]; a.GetTier() != b.GetTier() || a.GetTokenCount() != b.GetTokenCount() {
				changes = append(changes, b)
			}
			before, now = before[1:], now[1:]
		}
	}
	return changes
}

// GetPromptSizes returns the tokens of each step's prompt.
func (e *Engine) GetPromptSizes(ctx context.Context, req *pb.GetPromptSizesRequest) (*pb.GetPromptSizesResponse, error) {
	if len(req.GetRunIds()) > maxPageSize {
		return nil, fault.Field("run_ids", "give at most %d", maxPageSize)
	}
	resp := &pb.GetPromptSizesResponse{}
	for _, id := range req.GetRunIds() {
		run, err := e.parts.Store.GetRun(ctx, id)
		if err != nil && !fault.Is(err, store.ReasonRunNotFound) {
			return nil, err
		}
		sizes, last := &pb.PromptSizes{}, min(run.Head.GetRun().GetStepCount(), loop.MaxSteps/int32(len(req.GetRunIds())))
		err = e.eachStep(ctx, run, 1, last, false, func(step store.Step) error {
			sizes.Tokens = append(sizes.Tokens, step.Record.GetStep().GetPromptTokens())
			return nil
		})
		if err != nil {
			return nil, err
		}
		resp.Runs = append(resp.Runs, sizes)
	}
	return resp, nil
}
