package runs

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// checkToolFields refuses the calls and results of an Advance that are wrong whatever the run.
func checkToolFields(req *pb.AdvanceRequest, role pb.Role) error {
	calls, results := req.GetToolCalls(), req.GetToolResults()
	switch {
	case role == pb.Role_ROLE_TOOL && len(results) == 0:
		return fault.Field("tool_results", "is required with ROLE_TOOL: give a result for a call of the run's pending prompt")
	case role == pb.Role_ROLE_TOOL && req.GetText() != "":
		return fault.Field("text", "can't go with ROLE_TOOL: a result's text is in tool_results")
	case role != pb.Role_ROLE_TOOL && len(results) > 0:
		return fault.Field("tool_results", "needs ROLE_TOOL")
	case role != pb.Role_ROLE_OUTPUT && len(calls) > 0:
		return fault.Field("tool_calls", "only an output can call tools")
	case max(len(calls), len(results)) > limit.MaxCalls:
		return fault.Field("tool_calls", "a step may have %d calls", limit.MaxCalls)
	}
	for i, call := range calls {
		switch path := fmt.Sprintf("tool_calls[%d]", i); {
		case call.GetName() == "":
			return fault.Field(path+".name", "is required")
		case call.GetId() != "" && slices.ContainsFunc(calls[:i], func(other *pb.ToolCall) bool { return other.GetId() == call.GetId() }):
			return fault.Field(path+".id", "another call has the id %.100q too", call.GetId())
		}
	}
	for i, result := range results {
		if slices.ContainsFunc(results[:i], func(other *pb.ToolResult) bool { return other.GetCallId() == result.GetCallId() }) {
			return fault.Field(fmt.Sprintf("tool_results[%d].call_id", i), "another result is for %.100q too", result.GetCallId())
		}
	}
	return nil
}

func (e *Engine) readCalls(ctx context.Context, run store.Run, number int32) ([]transcript.Call, error) {
	step, err := e.readStep(ctx, run, number)
	if err != nil {
		return nil, err
	}
	return step.Calls()
}

// newResults returns a request without the results that are already stored, or nil if all are.
func (e *Engine) newResults(ctx context.Context, run store.Run, req *pb.AdvanceRequest, awaited bool) (*pb.AdvanceRequest, error) {
	calls, err := e.readCalls(ctx, run, req.GetStep())
	if err != nil {
		return nil, err
	}
	program, err := e.program(ctx, run.Head.GetSpecHandle(), run.Head.GetInputHandle())
	if err != nil {
		return nil, err
	}
	news, pending := proto.CloneOf(req), program.AwaitedCalls(calls)
	news.ToolResults = nil
	for i, result := range req.GetToolResults() {
		id := result.GetCallId()
		switch at := slices.IndexFunc(calls, func(call transcript.Call) bool { return call.ID == id }); {
		case at >= 0 && loop.IsResultOf(calls, at, result):
		case at >= 0 && calls[at].Result != nil:
			return nil, fault.New(fault.Aborted, "ALREADY_ANSWERED", "the call %.100q of step %d already has another result", id, req.GetStep())
		case !awaited:
			return nil, errNotAwaited(run, req, pb.Role_ROLE_TOOL)
		case !slices.ContainsFunc(pending, func(call *pb.ToolCall) bool { return call.GetId() == id }):
			return nil, fault.Field(fmt.Sprintf("tool_results[%d].call_id", i), "%.100q is no call of the run's pending prompt", id)
		default:
			news.ToolResults = append(news.ToolResults, result)
		}
	}
	if len(news.GetToolResults()) == 0 {
		return nil, nil
	}
	return news, nil
}
