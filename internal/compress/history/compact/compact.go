// Package compact chooses how to show a history that has outgrown its room. It
// does no I/O: what only a model or Distill can give, it asks its caller for.
//
// Only its results are stored, so how it chooses may change in any release.
package compact

import (
	"errors"
	"math"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/distill/view"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// ErrFull means that a simple context has outgrown its budget.
var ErrFull = errors.New("the context has outgrown its token budget")

// Compactor applies one strategy to one history. What it remembers between
// calls only saves time.
type Compactor struct {
	Counter  layout.Counter
	strategy *pb.ContextStrategy
	input    string
	// keeps tests a line against `keep`. It is nil if there is none.
	keeps  func(line string) bool
	writer *writer
	cache  analysisCache
}

// New checks a strategy that has its defaults. Field paths are relative to it.
func New(strategy *pb.ContextStrategy, input string, vars map[string]string) (*Compactor, error) {
	counter, err := tokens.Get(strategy.GetTokenizer())
	if err != nil {
		return nil, fault.Under("tokenizer", err)
	}
	if err := check(strategy); err != nil {
		return nil, err
	}
	c := &Compactor{Counter: layout.NewCounter(counter, int(strategy.GetTokenBudget())), strategy: strategy, input: input}
	if keep := strategy.GetDistance().GetKeep(); keep != "" {
		c.keeps = view.Matcher(keep)
	}
	if path, model := Model(strategy); model != nil {
		if c.writer, err = newWriter(model, vars); err != nil {
			return nil, fault.Under(path, err)
		}
	}
	return c, nil
}

// SetInput gives the task of a history that didn't have one when it began.
func (c *Compactor) SetInput(input string) {
	if input != c.input {
		c.input, c.cache.input = input, nil
	}
}

// Input is one history to fit.
type Input struct {
	Layout layout.Layout
	// Cost counts exactly the tokens that a layout adds to the prompt.
	Cost func(layout.Layout) int
	// Room is the most that it may cost. It is at least LeastRoom.
	Room int
	// Overhead estimates what an entry costs beside its text.
	Overhead int
	// Items are all those of a message list, folded or not. Plain texts have none.
	Items []*layout.Item
	// Answers are to this step's requests.
	Answers Answers
	// NoModel makes do without the strategy's model.
	NoModel bool
}

// Outcome is a layout that fits, or else a request to answer before trying again.
type Outcome struct {
	Layout   layout.Layout
	Warnings []string
	Request  *Request
}

// compaction is one call of Compact.
type compaction struct {
	*Compactor
	Input
	// near are the items of a message list that it may unfold.
	near []*layout.Item
}

// Compact fits a history to its room, or fails with ErrFull.
func (c *Compactor) Compact(in Input) (Outcome, error) {
	if len(in.Layout.Entries) == 0 {
		return Outcome{Layout: in.Layout}, nil
	}
	run := &compaction{Compactor: c, Input: in}
	out, err := run.byStrategy()
	if out.Request == nil {
		run.forget(out.Layout.Entries)
	}
	return out, err
}

func (c *compaction) byStrategy() (Outcome, error) {
	switch c.strategy.GetKind().(type) {
	case *pb.ContextStrategy_Linear:
		if len(c.Items) > 0 {
			return Outcome{Layout: c.fitStep(c.Room), Warnings: []string{CutWarning("the last step")}}, nil
		}
		return c.linear(), nil
	case *pb.ContextStrategy_Distance:
		return c.distance(c.Layout.Entries), nil
	case *pb.ContextStrategy_Window:
		return Outcome{Layout: c.window(c.Layout.Entries)}, nil
	case *pb.ContextStrategy_Mask:
		return Outcome{Layout: c.mask()}, nil
	case *pb.ContextStrategy_Summary:
		return c.summary(), nil
	}
	return Outcome{}, ErrFull
}

// Stale reports whether a layout must be chosen again even though it fits: a
// mask shows more once a long feedback is old enough to hide.
func (c *Compactor) Stale(l layout.Layout) bool {
	return c.strategy.GetMask() != nil && len(l.Entries) > 0 && (l.Hidden > 0 || l.Entries[0].Tier == pb.Tier_TIER_LOW)
}

// LeastRoom returns what the shortest markers cost in a history that ends at
// last, or at any step before it.
func (c *Compactor) LeastRoom(last layout.Place, cost func(layout.Layout) int) int {
	of := func(entries ...*layout.Entry) int { return cost(layout.Layout{Entries: entries}) }
	newest := markerOnly(&layout.Item{Place: last, Raw: "?"}, pb.Tier_TIER_LOW)
	switch c.strategy.GetKind().(type) {
	case *pb.ContextStrategy_Simple:
		return 0
	case *pb.ContextStrategy_Linear:
		if last.IsFeedback() {
			return of(markerOnly(&layout.Item{Place: layout.PlaceOf(last.Step, pb.Role_ROLE_OUTPUT), Raw: "?"}, pb.Tier_TIER_LOW), newest)
		}
		return of(newest)
	case *pb.ContextStrategy_Window, *pb.ContextStrategy_Mask:
		return of(newest)
	}
	// The newest item may take half of the room, and the fold must fit the other half.
	both := of(layout.Fold(layout.PlaceOf(1, pb.Role_ROLE_OUTPUT), last), newest)
	return max(both, 2*(both-newest.Tokens(c.Counter)+1))
}

// markerOnly shows an item as a marker of its own.
func markerOnly(item *layout.Item, tier pb.Tier) *layout.Entry {
	return item.Show(layout.Form{Tier: tier})
}

func (c *compaction) fits(entries []*layout.Entry) bool {
	return c.Cost(layout.Layout{Entries: entries}) <= c.Room
}

// estimate returns about what an entry adds to the prompt.
func (c *compaction) estimate(e *layout.Entry) int { return e.Tokens(c.Counter) + c.Overhead }

func share(fraction float64, of int) int { return int(math.Floor(fraction * float64(of))) }
