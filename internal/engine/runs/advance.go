package runs

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/handle"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Advance answers a waiting run. The same answer again only joins the run.
func (e *Engine) Advance(ctx context.Context, req *pb.AdvanceRequest) (*pb.AdvanceResponse, error) {
	role, err := checkAdvance(req)
	if err != nil {
		return nil, err
	}
	run, err := retryIfStale(func() (store.Run, error) {
		run, err := e.getRun(ctx, req.GetRunId())
		if err != nil {
			return run, err
		}
		if run.Head.GetRun().GetRecorded() {
			return run, errRecorded()
		}
		head, news := run.Head, req
		awaited := head.GetRun().GetState() == pb.RunState_RUN_STATE_WAITING &&
			req.GetStep() == head.GetRun().GetStepCount()+1 && role == head.GetWaitingFor()
		switch {
		case role == pb.Role_ROLE_TOOL:
			news, err = e.newResults(ctx, run, req, awaited)
		case !awaited:
			news, err = nil, e.checkRepeat(ctx, run, req, role)
		}
		switch {
		case err == nil && news != nil:
			return e.answer(ctx, run, news)
		case err != nil || !head.GetAbandoned():
			return run, err
		}
		return e.reopen(ctx, run, nil, false)
	})
	if err != nil {
		return nil, err
	}
	shown, err := e.driveAndWait(ctx, run, false)
	return &pb.AdvanceResponse{Run: shown}, err
}

func checkAdvance(req *pb.AdvanceRequest) (pb.Role, error) {
	const maxTokens = 1 << 40 // Keeps a million steps' sum from overflowing. The sum of calls saturates.
	used := req.GetUsage()
	if req.GetStep() < 1 {
		return 0, fault.Field("step", "is required: give the step of the run's pending prompt")
	}
	counts := []int64{used.GetInputTokens(), used.GetOutputTokens(), used.GetCachedInputTokens(), used.GetCacheWriteTokens(), int64(used.GetModelCalls())}
	for _, count := range counts {
		if count < 0 || count > maxTokens {
			return 0, fault.Field("usage", "the count %d is out of range", count)
		}
	}
	if cost := used.GetCostUsd(); !(cost >= 0) || math.IsInf(cost, 0) {
		return 0, fault.Field("usage.cost_usd", "must be a number, and not negative")
	}
	role, err := pb.Role_ROLE_TOOL, error(nil)
	if req.GetRole() != role && (req.GetRole() != pb.Role_ROLE_UNSPECIFIED || len(req.GetToolResults()) == 0) {
		role, err = checkRole(req.GetRole())
	}
	return role, cmp.Or(err, checkToolFields(req, role))
}

func checkRole(role pb.Role) (pb.Role, error) {
	switch role {
	case pb.Role_ROLE_UNSPECIFIED, pb.Role_ROLE_OUTPUT:
		return pb.Role_ROLE_OUTPUT, nil
	case pb.Role_ROLE_FEEDBACK:
		return role, nil
	}
	return 0, fault.Field("role", "must be ROLE_OUTPUT or ROLE_FEEDBACK")
}

func (e *Engine) answer(ctx context.Context, run store.Run, req *pb.AdvanceRequest) (store.Run, error) {
	if e.isClosing() {
		return run, errShuttingDown()
	}
	program, err := e.program(ctx, run.Head.GetSpecHandle(), run.Head.GetInputHandle())
	if err != nil {
		return run, err
	}
	if err := e.checkModelsAndCommands(program.Spec(), nil); err != nil {
		return run, asPrecondition(err)
	}
	if len(req.GetToolCalls()) > 0 && !program.IsConversation() {
		return run, fault.Field("tool_calls", "the run's spec has no tools to call")
	}
	l, err := e.restore(ctx, run)
	if err != nil {
		return run, err
	}
	e.setRunning(run.Head)
	l.AddElapsed(time.Since(time.Unix(0, run.Head.GetWaitingSince())))
	l.Answer(req)
	l.Next()
	if err = e.commit(ctx, &run, l, nil); err == nil && !ended(run.Head) {
		e.histories.put(historyKeyOf(run.Key, run.Head), l.History())
	}
	return run, err
}

// checkRepeat accepts an answer that isn't awaited only if it is the stored one.
func (e *Engine) checkRepeat(ctx context.Context, run store.Run, req *pb.AdvanceRequest, role pb.Role) error {
	step, err := e.readStep(ctx, run, req.GetStep())
	if err != nil {
		return err
	}
	calls, err := step.Calls()
	sameCall := func(stored transcript.Call, given *pb.ToolCall) bool {
		return stored.Name == given.GetName() && stored.Text == cmp.Or(given.GetArguments(), "{}")
	}
	switch _, stored := step.Text(role); {
	case err != nil:
		return err
	case role == pb.Role_ROLE_FEEDBACK && stored == "" && step.Record.GetStep().GetOpening() == transcript.Say(chat.User, req.GetText()).Text():
		return nil
	case stored == "":
		return errNotAwaited(run, req, role)
	case stored != handle.Of(req.GetText()):
	case role == pb.Role_ROLE_OUTPUT && slices.EqualFunc(calls, req.GetToolCalls(), sameCall):
		return nil
	case role == pb.Role_ROLE_FEEDBACK && (req.ExitCode == nil || req.GetExitCode() == step.Record.GetStep().GetExitCode()):
		return nil
	}
	return fault.New(fault.Aborted, "ALREADY_ANSWERED", "step %d already has another %s", req.GetStep(), enumName(role, "ROLE_"))
}

func errNotAwaited(run store.Run, req *pb.AdvanceRequest, role pb.Role) error {
	head := run.Head
	if head.GetRun().GetState() == pb.RunState_RUN_STATE_WAITING {
		return fault.New(fault.Precondition, "NOT_AWAITED", "the run waits for the %s of step %d, not the %s of step %d",
			enumName(head.GetWaitingFor(), "ROLE_"), head.GetRun().GetStepCount()+1, enumName(role, "ROLE_"), req.GetStep())
	}
	return fault.New(fault.Precondition, "NOT_AWAITED", "the run is %s, not waiting", enumName(head.GetRun().GetState(), "RUN_STATE_"))
}

func enumName(enum interface{ String() string }, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(enum.String(), prefix))
}
