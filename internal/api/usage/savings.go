package usage

import pb "github.com/lineval/lineval/proto/lineval/v1"

// What providers usually charge for a token that is read from their cache, and for one
// that is written to it, in plain input tokens.
const (
	CacheReadPrice  = 0.1
	CacheWritePrice = 1.25
)

// Bills returns what a conversation cost within its budget, and whole. They are in US
// dollars if priced is set, and else for the input alone, in plain input tokens.
func Bills(s *pb.Savings) (fitted, whole float64, priced bool) {
	if s.GetFitted() != nil && s.GetWhole() != nil && s.Fitted.CostUsd != nil && s.Whole.CostUsd != nil {
		return s.GetFitted().GetCostUsd(), s.GetWhole().GetCostUsd(), true
	}
	return inputBill(s.GetFitted()), inputBill(s.GetWhole()), false
}

func inputBill(used *pb.Usage) float64 {
	read, written := float64(used.GetCachedInputTokens()), float64(used.GetCacheWriteTokens())
	return float64(used.GetInputTokens()) - read - written + CacheReadPrice*read + CacheWritePrice*written
}
