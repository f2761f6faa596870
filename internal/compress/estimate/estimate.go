// Package estimate replays a logged conversation under a context strategy. It says
// what the prompts would have cost, and how much they show of what the agent went
// on to use. It calls no model.
package estimate

import (
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/chat/logs"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Strategies are those that need no model, by name, with no budget.
var Strategies = map[string]*pb.ContextStrategy{
	"window":   {Kind: &pb.ContextStrategy_Window{Window: &pb.WindowContext{}}},
	"mask":     {Kind: &pb.ContextStrategy_Mask{Mask: &pb.MaskContext{}}},
	"distance": {Kind: &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{Recall: true}}},
}

// Price is that of one prompt, of which some tokens are in the provider's cache.
type Price func(tokens, cached int) float64

// UsualPrice is in uncached input tokens: a read of the cache costs 0.1, and a write 1.25.
func UsualPrice(tokens, cached int) float64 {
	return usage.CacheReadPrice*float64(cached) + usage.CacheWritePrice*float64(tokens-cached)
}

// Share is how many of how many.
type Share struct{ Shown, Needed int }

// Result sums over steps, and over logs.
type Result struct {
	// Over counts the steps whose whole history is over the budget.
	Over, Compactions int
	// Unfitted steps have a head that leaves no room. They count as sent whole.
	Unfitted int
	Bill     float64
	// Names, Lines and Calls are for the steps that are over.
	Names, Lines, Calls Share
}

// Add adds another result.
func (r *Result) Add(more Result) {
	r.Over, r.Compactions, r.Unfitted = r.Over+more.Over, r.Compactions+more.Compactions, r.Unfitted+more.Unfitted
	r.Bill += more.Bill
	r.Names.add(more.Names)
	r.Lines.add(more.Lines)
	r.Calls.add(more.Calls)
}

func (s *Share) add(more Share) { s.Shown, s.Needed = s.Shown+more.Shown, s.Needed+more.Needed }

// Replay is a log that is ready to be replayed. It is safe for concurrent use.
type Replay struct {
	log   logs.Log
	price Price
	steps []step
	// Head counts the tokens that every prompt holds whole.
	Head  int
	Whole Whole
}

// Whole is for the history sent whole at each step.
type Whole struct {
	// Largest counts the last prompt.
	Steps, Largest int
	Bill           float64
}

// step is a reply, by the index of its first message.
type step struct {
	at     int
	tokens int
	needs  needs
}

// New reads what each of a log's replies needs.
func New(log logs.Log, price Price) (*Replay, error) {
	r := &Replay{log: log, price: price}
	c, err := r.start(nil)
	if err != nil {
		return nil, err
	}
	var last conversation.Prompt
	var seen seenText
	for i, m := range log.Messages {
		before := c.Steps()
		prompt := conversation.Prompt{}
		if m.Role == chat.Assistant && chat.StartsReply(log.Messages, i) && i > 0 {
			prompt = c.Prompt()
		}
		if c.Append(m); c.Steps() > before && len(prompt.Messages) > 0 {
			if len(r.steps) == 0 {
				r.Head, seen.head = prompt.Tokens, textOf(prompt.Messages)+log.System
			}
			r.steps = append(r.steps, step{i, prompt.Tokens, seen.neededBy(replyAt(log.Messages, i))})
			r.Whole = Whole{Steps: len(r.steps), Largest: prompt.Tokens, Bill: r.Whole.Bill + price(prompt.Tokens, prompt.Cached(last))}
			last = prompt
		}
		seen.add(m)
	}
	return r, nil
}

func replyAt(messages []chat.Message, start int) []chat.Message {
	end := start + 1
	for end < len(messages) && messages[end].Role == chat.Assistant && !chat.StartsReply(messages, end) {
		end++
	}
	return messages[start:end]
}

func (r *Replay) start(strategy *pb.ContextStrategy) (*conversation.Conversation, error) {
	c, err := conversation.New(conversation.Options{Strategy: strategy, Format: r.log.Format})
	if err == nil {
		c.SetFixed(r.log.System, r.log.Tools)
	}
	return c, err
}

// Run fits the history before each reply to a budget. The strategy has no model.
// If visit isn't nil, it sees each prompt.
func (r *Replay) Run(strategy *pb.ContextStrategy, budget int, visit func(conversation.Fitted)) (total Result, err error) {
	strategy = proto.CloneOf(strategy)
	strategy.TokenBudget = int32(min(budget, math.MaxInt32))
	c, err := r.start(strategy)
	if err != nil {
		return total, err
	}
	var last conversation.Prompt
	texts := textCache{}
	for _, s := range r.steps {
		c.Append(r.log.Messages[c.Len():s.at]...)
		var result Result
		fitted, err := c.Fit(conversation.Limits{})
		switch {
		case err != nil && fault.Of(err).Kind == fault.Internal:
			return total, err
		case err != nil:
			fitted.Prompt, result.Unfitted = c.Prompt(), 1
		case fitted.Compacted:
			result.Compactions = 1
		}
		if result.Bill = r.price(fitted.Tokens, fitted.Cached(last)); s.tokens > budget {
			result.Over = 1
			s.needs.score(&result, fitted.Messages, texts)
		}
		if total.Add(result); visit != nil {
			visit(fitted)
		}
		last = fitted.Prompt
	}
	return total, nil
}
