// Package fit serves the Compress RPC: the context strategies, for callers
// who keep their own history.
package fit

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// Service is safe for concurrent use.
type Service struct {
	texts    store.Texts
	supplier Supplier
}

// New returns a service that keeps items' texts in texts, for Peek.
func New(texts store.Texts, supplier Supplier) *Service {
	return &Service{texts: texts, supplier: supplier}
}

// call is one request under way.
type call struct {
	*Service
	req      *pb.CompressRequest
	res      *pb.CompressResponse
	strategy *pb.ContextStrategy
}

// Compress does what the RPC of that name says.
func (s *Service) Compress(ctx context.Context, req *pb.CompressRequest) (*pb.CompressResponse, error) {
	c := &call{Service: s, req: req, res: &pb.CompressResponse{}, strategy: strategyOf(req.GetContext())}
	var err error
	switch {
	case req.GetReservedTokens() < 0:
		err = fault.Field("reserved_tokens", "must not be negative, and is %d", req.GetReservedTokens())
	case len(req.GetMessages()) == 0 && len(req.GetState()) > 0:
		err = fault.Field("state", "goes with messages; for items, send back those of the last reply")
	case len(req.GetMessages()) == 0:
		err = c.compressItems(ctx)
	case req.GetInput() != "" || req.GetSystem() != "" || len(req.GetItems()) > 0:
		err = fault.Field("messages", "give messages, or else system, input and items, but not both")
	default:
		err = c.compressMessages(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c.res, nil
}

// strategyOf differs from a run's defaults, since the last step alone is no
// compression of a history.
func strategyOf(given *pb.ContextStrategy) *pb.ContextStrategy {
	if given.GetKind() != nil {
		return compact.WithDefaults(given)
	}
	chosen := &pb.ContextStrategy{Kind: &pb.ContextStrategy_Simple{Simple: &pb.SimpleContext{}}}
	if given.GetTokenBudget() != 0 {
		chosen.Kind = &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{}}
	}
	proto.Merge(chosen, given)
	return compact.WithDefaults(chosen)
}

func (c *call) newCompactor(input string) (*compact.Compactor, error) {
	compactor, err := compact.New(c.strategy, input, nil)
	if path, model := compact.Model(c.strategy); err == nil && model != nil {
		err = fault.Under(path, c.supplier.Models.Check(model))
	}
	return compactor, fault.Under("context", err)
}

// remembers reports whether the strategy goes on from its last layout. The
// others choose from the raw items alone.
func (c *call) remembers() bool {
	return c.strategy.GetDistance() != nil || c.strategy.GetSummary() != nil
}

func (c *call) pinned(step int32) bool {
	return slices.Contains(c.strategy.GetDistance().GetPinnedSteps(), step)
}

// limits describe a prompt to fit: what is fixed, and the least that the history needs.
type limits struct {
	fixed, least, overhead int
	cost                   func(layout.Layout) int
}

// fit returns l if it is within the budget, and else a layout that is.
func (c *call) fit(ctx context.Context, compactor *compact.Compactor, l layout.Layout, lim limits) (layout.Layout, error) {
	budget, taken := int(c.strategy.GetTokenBudget()), int(c.req.GetReservedTokens())+lim.fixed
	if budget == 0 || taken+lim.cost(l) <= budget {
		return l, nil
	}
	if least := taken + max(lim.least, lim.cost(layout.Layout{})); budget < least {
		return l, compact.TooSmall(budget, least)
	}
	task := compact.Input{Layout: l, Cost: lim.cost, Room: budget - taken, Overhead: lim.overhead}
	for {
		out, err := compactor.Compact(task)
		switch {
		case errors.Is(err, compact.ErrFull):
			return l, fault.New(fault.Exhausted, "CONTEXT_FULL",
				"the history needs %d tokens and the budget is %d: a simple context is never cut, so raise the budget or use distance",
				taken+lim.cost(l), budget)
		case err != nil:
			return l, err
		case out.Request == nil && taken+lim.cost(out.Layout) > budget:
			return l, compact.TooSmall(budget, taken+lim.cost(out.Layout))
		case out.Request == nil:
			c.res.Compacted, c.res.Warnings = true, append(c.res.Warnings, out.Warnings...)
			return out.Layout, nil
		}
		result, used := c.supplier.Get(ctx, &strategies.Need{Distill: out.Request.Distill, Model: out.Request.Model, Messages: out.Request.Messages})
		if err := ctx.Err(); err != nil {
			return l, err
		}
		answer := out.Request.Answer(compact.Result(result))
		if answer.Warning != "" {
			c.res.Warnings = append(c.res.Warnings, answer.Warning)
		}
		c.res.Usage, task.Answers.List = usage.Add(c.res.Usage, used), append(task.Answers.List, answer)
	}
}

// wholeLayout shows the items as they are, or for linear those of the last step.
func (c *call) wholeLayout(items []*layout.Item) layout.Layout {
	var l layout.Layout
	for _, item := range items {
		if c.strategy.GetLinear() == nil || item.Step == items[len(items)-1].Step {
			l.Entries = append(l.Entries, item.Whole())
		}
	}
	return l
}
