package cli

import (
	"fmt"
	"strings"

	"github.com/lineval/lineval/internal/api/usage"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// describeSavings sets what was sent beside the estimate, in lines that are indented and ended.
func describeSavings(s *pb.Savings) string {
	fitted, whole, priced := usage.Bills(s)
	if whole == 0 {
		return ""
	}
	var text strings.Builder
	row := func(name string, used *pb.Usage, estimated bool) {
		source := "reported"
		if estimated || s.GetUnreportedCalls() > 0 {
			source = "estimated"
		}
		fmt.Fprintf(&text, "  %-14s %s tokens in (%s cached), %s out", name, grouped(used.GetInputTokens()), grouped(used.GetCachedInputTokens()), grouped(used.GetOutputTokens()))
		if priced {
			fmt.Fprintf(&text, ", $%.4f", used.GetCostUsd())
		}
		fmt.Fprintf(&text, " (%s)\n", source)
	}
	row("within budget:", s.GetFitted(), s.GetObserved())
	row("sent whole:", s.GetWhole(), !s.GetObserved())
	verb, share := "saved", 1-fitted/whole
	if share < 0 {
		verb, share = "LOST", -share
	}
	if s.GetObserved() {
		verb = "would have " + verb
	}
	bill := "the bill"
	if !priced {
		bill = "the bill for input, at the usual prices of a cache"
	}
	fmt.Fprintf(&text, "  the budget %s %.1f%% of %s\n", verb, 100*share, bill)
	if calls := s.GetUnreportedCalls(); calls > 0 {
		fmt.Fprintf(&text, "  the provider reported no usage for %s\n", counted(calls, "call"))
	}
	return text.String()
}
