package compact

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const defaultTargetFraction = 0.73

// WithDefaults returns a copy of a strategy with its defaults filled in.
func WithDefaults(c *pb.ContextStrategy) *pb.ContextStrategy {
	filled := &pb.ContextStrategy{}
	if c != nil {
		proto.Merge(filled, c)
	}
	if filled.Kind == nil {
		filled.Kind = &pb.ContextStrategy_Linear{Linear: &pb.LinearContext{}}
	}
	filled.Tokenizer = cmp.Or(filled.Tokenizer, tokens.Default)
	if d := filled.GetDistance(); d != nil {
		d.TargetFraction = cmp.Or(d.TargetFraction, defaultTargetFraction)
		if d.GetCompressor().GetKind() == nil {
			d.Compressor = &pb.Compressor{Kind: &pb.Compressor_Extract{Extract: &pb.ExtractCompressor{}}}
		}
	}
	return filled
}

// Model returns the model that a strategy calls and its field's path, or nil.
func Model(c *pb.ContextStrategy) (path string, model *pb.ModelEval) {
	switch compressor := c.GetDistance().GetCompressor(); {
	case compressor.GetDistill() != nil:
		return "distance.compressor.distill", compressor.GetDistill()
	case compressor.GetSummarize() != nil:
		return "distance.compressor.summarize", compressor.GetSummarize()
	}
	return "summary.model", c.GetSummary().GetModel()
}

func check(c *pb.ContextStrategy) error {
	switch budget := c.GetTokenBudget(); {
	case budget < 0:
		return fault.Field("token_budget", "must not be negative, and is %d", budget)
	case budget == 0 && c.GetLinear() == nil && c.GetSimple() == nil:
		return fault.Field("token_budget", "is required: only linear and simple work without one")
	case c.GetSummary() != nil && c.GetSummary().GetModel() == nil:
		return fault.Field("summary.model", "is required: it writes the summary")
	}
	d := c.GetDistance()
	if fraction := d.GetTargetFraction(); d != nil && !(fraction > 0 && fraction <= 1) {
		return fault.Field("distance.target_fraction", "must be above 0 and at most 1, and is %v", fraction)
	}
	for i, step := range d.GetPinnedSteps() {
		if step < 1 {
			return fault.Field(fmt.Sprintf("distance.pinned_steps[%d]", i), "steps count from 1, and this is %d", step)
		}
	}
	return nil
}

// TooSmall refuses a budget, stating the least that would do.
func TooSmall(budget, least int) error {
	return fault.Field("context.token_budget",
		"%d leaves too little room after the system message, the template and the input: the minimum is %d", budget, least)
}

// ReasonFull is the reason of the error from [Full].
const ReasonFull = "CONTEXT_FULL"

// Full is the error for a simple context that has outgrown its budget.
func Full(budget, needed int) error {
	return fault.New(fault.Exhausted, ReasonFull,
		"the history needs %d tokens and the budget is %d: a simple context is never cut, so raise the budget or use distance", needed, budget)
}
