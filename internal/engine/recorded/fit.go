package recorded

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/strategies"
)

const (
	// mostRatio bounds how far a provider's count tightens the budget. Its own tools can add any amount.
	mostRatio = 2
	// overflowShare is how much is left of a prompt that the provider found too long.
	overflowShare = 0.7
)

// Fit returns the next step's prompt. dropReasoning takes effect at the next compaction,
// and stays. After an error the run is accounted as if its history were sent whole.
func (r *Run) Fit(ctx context.Context, dropReasoning bool) (conversation.Fitted, error) {
	budget := cmp.Or(r.account.GetBudget(), r.context.GetTokenBudget())
	if budget == 0 || r.History().Tokens() <= int(budget) {
		return r.fit(ctx, conversation.Limits{Budget: int(budget)})
	}
	r.stored.Head.DropReasoning = r.stored.Head.GetDropReasoning() || dropReasoning
	most := cmp.Or(r.account.GetMostBudget(), r.context.GetTokenBudget())
	tightened := min(int32(float64(r.context.GetTokenBudget())/min(max(r.account.GetRatio(), 1), mostRatio)), most)
	if tightened > 0 && tightened < most {
		if fitted, err := r.fit(ctx, conversation.Limits{Budget: int(tightened)}); err == nil || ctx.Err() != nil {
			return fitted, err
		}
	}
	return r.fit(ctx, conversation.Limits{Budget: int(most)})
}

// FitSmaller is for a prompt that the provider refused as too long. Later prompts stay as small.
func (r *Run) FitSmaller(ctx context.Context) (conversation.Fitted, error) {
	budget := max(int(overflowShare*float64(r.History().Tokens())), 1)
	fitted, err := r.fit(ctx, conversation.Limits{Budget: budget})
	if err == nil {
		r.account.MostBudget = int32(budget)
		r.next().record.Account = proto.CloneOf(r.account)
	}
	return fitted, err
}

// FitWithoutReasoning is for a prompt whose signed reasoning the provider refused.
func (r *Run) FitWithoutReasoning(ctx context.Context) (conversation.Fitted, error) {
	r.stored.Head.DropReasoning = true
	return r.fit(ctx, conversation.Limits{Budget: int(r.account.GetBudget()), StripReasoning: true})
}

func (r *Run) fit(ctx context.Context, limits conversation.Limits) (conversation.Fitted, error) {
	limits.DropReasoning = r.stored.Head.GetDropReasoning()
	s := r.next()
	s.preamble = r.currentPreamble()
	fitted, err := r.History().FitWith(limits, func(request *compact.Request) (compact.Result, error) {
		result, used := r.recorder.Supplier.Get(ctx, &strategies.Need{Distill: request.Distill, Model: request.Model, Messages: request.Messages})
		r.spend(s, used)
		r.account.Savings.Fitted = usage.Add(r.account.GetSavings().GetFitted(), used)
		return compact.Result(result), ctx.Err()
	})
	compacted := s.record.GetStep().GetCompacted() || fitted.Compacted
	if r.notePrompt(fitted.Prompt, compacted); err != nil {
		s.record.Step.PromptTokens = int32(r.prompt.whole)
		return fitted, err
	}
	if len(fitted.Note) > 0 {
		s.record.Notes = append(s.record.Notes, fitted.Note)
	}
	s.record.Step.PromptTokens, s.record.Step.Compacted = int32(fitted.Tokens), compacted
	r.Warn(fitted.Warnings...)
	r.account.Budget = int32(limits.Budget)
	s.record.Account = proto.CloneOf(r.account)
	return fitted, nil
}

// recallPrompt readies Answer for a prompt that was fitted before the run was loaded.
func (r *Run) recallPrompt() {
	if n := int(r.stepCount()); r.prompt.at.IsZero() && n < len(r.steps) && r.steps[n].record.GetStep().GetPromptTokens() > 0 {
		r.notePrompt(r.History().Prompt(), r.steps[n].record.GetStep().GetCompacted())
	}
}

// notePrompt takes the zero Prompt for a history that is sent whole.
func (r *Run) notePrompt(p conversation.Prompt, compacted bool) {
	peekTool, unsent := r.History().PeekToolTokens()
	whole := r.History().HeadTokens() - peekTool + r.historyTokens()
	if r.prompt = (prompt{fitted: whole, whole: whole, at: time.Now()}); p.Tokens > 0 {
		r.prompt.fitted, r.prompt.kept, r.prompt.compacted = p.Tokens-unsent, keptTokens(p), compacted
	}
}

// historyTokens counts each message once, when it is new.
func (r *Run) historyTokens() int {
	r.account.HistoryTokens += int64(r.History().StepTokens(int(r.account.GetCountedMessages())))
	r.account.CountedMessages = int32(r.History().Len())
	return int(r.account.GetHistoryTokens())
}

// keptTokens counts the tools and the system prompt, which no compaction changes.
func keptTokens(p conversation.Prompt) int {
	kept := p.Tokens
	if first := slices.IndexFunc(p.Messages, func(m chat.Message) bool { return m.Role != chat.System }); first >= 0 {
		for _, count := range p.Counts[first:] {
			kept -= count
		}
	}
	return kept
}
