package recorded

import (
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Call is what a model call gave.
type Call struct {
	Model string
	Reply []chat.Message
	// Reasoning defaults to that of the reply's parts.
	Reasoning string
	// Usage is as the provider reported it. If it has no input tokens, it is estimated.
	Usage *pb.Usage
}

// Answer records the call that was made with the last prompt. Its reply is provisional:
// it is stored as the next step, but joins the history only when it is appended.
func (r *Run) Answer(call Call) {
	s := r.next()
	s.messages, s.record.Provisional, r.finished = slices.Clone(call.Reply), len(call.Reply) > 0, false
	s.record.Step.Reasoning = call.Reasoning
	if r.prompt.at.IsZero() {
		r.spend(s, r.priced(call.Model, r.unfitted(s, call)))
		return
	}
	s.record.Step.Duration = durationpb.New(time.Since(r.prompt.at))
	r.spend(s, r.compare(call))
	s.record.Account, r.prompt = proto.CloneOf(r.account), prompt{}
}

// unfitted returns the usage of a call whose prompt we didn't make. Only in a run
// with no budget, such as an imported log, is that prompt known: it was the whole history.
func (r *Run) unfitted(s *step, call Call) *pb.Usage {
	if r.context.GetTokenBudget() > 0 {
		return call.Usage
	}
	whole, used := r.History().HeadTokens()+r.historyTokens(), call.Usage
	if used.GetInputTokens() == 0 {
		used = r.estimateSent(call, side{tokens: whole, last: &r.account.LastWhole})
	}
	r.account.LastWhole = leftInCache(used)
	s.record.Step.PromptTokens, s.record.Account = int32(whole), proto.CloneOf(r.account)
	return used
}

func (r *Run) spend(s *step, used *pb.Usage) {
	s.record.Step.Usage = usage.Add(s.record.GetStep().GetUsage(), used)
	r.stored.Head.Run.Usage = usage.Add(r.stored.Head.GetRun().GetUsage(), used)
	if used != nil && r.recorder.OnSpend != nil {
		r.recorder.OnSpend(used)
	}
}

func (r *Run) priced(model string, used *pb.Usage) *pb.Usage {
	if used != nil && used.CostUsd == nil && r.recorder.Cost != nil {
		used.CostUsd = r.recorder.Cost(model, used)
	}
	return used
}

// side is one way of sending a history: within the budget, or whole.
type side struct {
	tokens int
	// last is the input that its last call left in the provider's cache.
	last *int64
	sum  **pb.Usage
	// edited says that its prompt isn't the last one with more added.
	edited bool
}

// compare adds a call to the savings, beside an estimate of the call that wasn't
// made. It returns the call's own usage.
func (r *Run) compare(call Call) *pb.Usage {
	a, p := r.account, r.prompt
	sent := side{p.fitted, &a.LastFitted, &a.Savings.Fitted, p.compacted}
	other := side{p.whole, &a.LastWhole, &a.Savings.Whole, false}
	if a.GetSavings().GetObserved() {
		sent, other = other, sent
	}
	actual := proto.CloneOf(call.Usage)
	if actual.GetInputTokens() > 0 {
		a.Ratio = float64(actual.GetInputTokens()) / float64(max(sent.tokens, 1))
	} else {
		actual = r.estimateSent(call, sent)
		a.Savings.UnreportedCalls++
	}
	actual.CachedInputTokens = min(actual.GetCachedInputTokens(), actual.GetInputTokens())
	actual.CacheWriteTokens = min(actual.GetCacheWriteTokens(), actual.GetInputTokens()-actual.GetCachedInputTokens())
	estimate := estimateOther(actual, sent, other, p.kept)
	*sent.sum = usage.Add(*sent.sum, r.priced(call.Model, actual))
	if onlyPeeks(call.Reply) {
		// With the history whole there would have been no such call.
		*sent.last = 0
		return actual
	}
	*other.sum = usage.Add(*other.sum, r.priced(call.Model, estimate))
	*sent.last, *other.last = leftInCache(actual), leftInCache(estimate)
	return actual
}

// estimateSent supposes that the provider counts as we do, and caches.
func (r *Run) estimateSent(call Call, sent side) *pb.Usage {
	counter, _ := tokens.Get(r.context.GetTokenizer())
	used := &pb.Usage{InputTokens: int64(sent.tokens), CachedInputTokens: *sent.last, ModelCalls: 1}
	if sent.edited {
		used.CachedInputTokens = min(*sent.last, int64(r.prompt.kept))
	}
	for _, m := range call.Reply {
		used.OutputTokens += int64(m.Tokens(counter))
	}
	return used
}

// estimateOther gives the other side the same luck with the cache that the call had.
// Where a compaction hides what that luck was, the whole history is taken to hit the cache.
func estimateOther(actual *pb.Usage, sent, other side, kept int) *pb.Usage {
	input, cached := actual.GetInputTokens(), actual.GetCachedInputTokens()
	ratio := min(float64(input)/float64(max(sent.tokens, 1)), mostRatio)
	scale := func(count int) int64 { return int64(math.Round(ratio * float64(count))) }
	estimate := &pb.Usage{InputTokens: max(input+scale(other.tokens-sent.tokens), 0), OutputTokens: actual.GetOutputTokens(), ModelCalls: 1}
	hasCache := (*sent.sum).GetCachedInputTokens()+cached > 0
	switch {
	case other.edited:
		estimate.CachedInputTokens = min(cached, scale(kept))
	case sent.edited && hasCache:
		estimate.CachedInputTokens = max(*other.last, cached)
	case cached > 0:
		estimate.CachedInputTokens = min(max(cached+*other.last-*sent.last, 0), max(*other.last, cached))
	}
	estimate.CachedInputTokens = min(estimate.GetCachedInputTokens(), estimate.GetInputTokens())
	if written := actual.GetCacheWriteTokens(); written > 0 {
		plain := input - cached - written
		estimate.CacheWriteTokens = max(estimate.GetInputTokens()-estimate.GetCachedInputTokens()-plain, 0)
	}
	return estimate
}

func leftInCache(used *pb.Usage) int64 {
	if used.GetCacheWriteTokens() > 0 {
		return used.GetCachedInputTokens() + used.GetCacheWriteTokens()
	}
	return used.GetInputTokens()
}

func onlyPeeks(reply []chat.Message) bool {
	calls := chat.PartsOf(chat.ToolCall, reply...)
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(call chat.Part) bool { return call.Name != conversation.PeekTool.Name })
}
