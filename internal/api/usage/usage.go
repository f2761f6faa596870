// Package usage adds up what model calls used.
package usage

import pb "github.com/lineval/lineval/proto/lineval/v1"

// Add adds more to total, which it makes if that is nil, and returns total.
// The cost stays unset until some call has one.
func Add(total, more *pb.Usage) *pb.Usage {
	if more == nil {
		return total
	}
	if total == nil {
		total = &pb.Usage{}
	}
	total.InputTokens += more.GetInputTokens()
	total.OutputTokens += more.GetOutputTokens()
	total.CachedInputTokens += more.GetCachedInputTokens()
	total.ModelCalls += more.GetModelCalls()
	if more.CostUsd != nil {
		total.CostUsd = new(total.GetCostUsd() + more.GetCostUsd())
	}
	return total
}
