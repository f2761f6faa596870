package strategies

import (
	"fmt"
	"iter"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/paging"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// CutPages cuts a list into pages that each fit a budget, keeping its order. A
// page ends before the first item that no longer fits, unless it would be
// empty, so an oversize item gets a page of its own.
func CutPages(req *pb.CutPagesRequest) (*pb.CutPagesResponse, error) {
	if req.GetBudget() < 1 {
		return nil, fault.Field("budget", "must be at least 1, not %d", req.GetBudget())
	}
	lengths, err := lengthsToCut(req)
	if err != nil {
		return nil, err
	}
	reply := &pb.CutPagesResponse{}
	for page := range paging.Cut(lengths, int(req.GetBudget())) {
		reply.Pages = append(reply.Pages, &pb.Page{Start: int32(page.Start), Count: int32(page.Count), Length: page.Length})
	}
	return reply, nil
}

func lengthsToCut(req *pb.CutPagesRequest) (iter.Seq[int], error) {
	measure, err := lengthInUnit(req.GetUnit(), req.GetTokenizer())
	if err != nil {
		return nil, err
	}
	if len(req.GetLengths()) == 0 {
		return paging.Lengths(req.GetItems(), measure), nil
	}
	if len(req.GetItems()) > 0 {
		return nil, fault.Field("items", "give lengths or items, not both")
	}
	for i, length := range req.GetLengths() {
		if length < 0 {
			return nil, fault.Field(fmt.Sprintf("lengths[%d]", i), "can't be negative, and is %d", length)
		}
	}
	return paging.Lengths(req.GetLengths(), func(length int32) int { return int(length) }), nil
}

func lengthInUnit(unit pb.LengthUnit, tokenizer string) (func(string) int, error) {
	counter, err := tokens.Get(tokenizer)
	if err != nil {
		return nil, fault.Under("tokenizer", err)
	}
	switch unit {
	case pb.LengthUnit_LENGTH_UNIT_UNSPECIFIED, pb.LengthUnit_LENGTH_UNIT_CODE_POINTS:
		return utf8.RuneCountInString, nil
	case pb.LengthUnit_LENGTH_UNIT_UTF16:
		return lengthInUTF16, nil
	case pb.LengthUnit_LENGTH_UNIT_BYTES:
		return func(text string) int { return len(text) }, nil
	case pb.LengthUnit_LENGTH_UNIT_TOKENS:
		return counter.Count, nil
	}
	return nil, fault.Field("unit", "%d is not a known unit", unit)
}

func lengthInUTF16(text string) int {
	length := 0
	for _, r := range text {
		length += utf16.RuneLen(r)
	}
	return length
}
