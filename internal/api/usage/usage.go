// Package usage adds up what model calls used.
package usage

import (
	"math"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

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
	total.CacheWriteTokens += more.GetCacheWriteTokens()
	// The field is an int32, and a caller may report any number of calls.
	total.ModelCalls = int32(min(int64(total.GetModelCalls())+int64(more.GetModelCalls()), math.MaxInt32))
	if more.CostUsd != nil {
		total.CostUsd = new(total.GetCostUsd() + more.GetCostUsd())
	}
	return total
}
