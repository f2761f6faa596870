package predicate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func toolCallTest(match *pb.ToolCallMatch) (test, error) {
	arguments, err := regexp.Compile(match.GetArguments())
	if err != nil {
		return nil, fault.Under("arguments", err)
	}
	result, err := regexp.Compile(match.GetResult())
	if err != nil {
		return nil, fault.Under("result", err)
	}
	detail := "the step called " + cmp.Or(match.GetName(), "a tool")
	if match.GetArguments() != "" {
		detail += fmt.Sprintf(" with /%.200s/", match.GetArguments())
	}
	if match.GetResult() != "" {
		detail += fmt.Sprintf(", which gave /%.200s/", match.GetResult())
	}
	if match.IsError != nil {
		detail += map[bool]string{true: ", and it failed", false: ", and it succeeded"}[match.GetIsError()]
	}
	matches := func(call *pb.ToolCall) bool {
		return (match.GetName() == "" || match.GetName() == call.GetName()) &&
			(match.IsError == nil || match.GetIsError() == call.GetResult().GetIsError()) &&
			arguments.MatchString(call.GetArguments()) && result.MatchString(call.GetResult().GetText())
	}
	return func(t *evaluation) testResult {
		return resultOf(slices.ContainsFunc(t.Values.ToolCalls, matches), detail)
	}, nil
}
