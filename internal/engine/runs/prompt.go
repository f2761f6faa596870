package runs

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// rebuiltPrompt is a prompt, with the first step whose items stand behind it.
type rebuiltPrompt struct {
	loop.RebuiltPrompt
	firstStep int32
	// compresses says that a compaction costs more to choose again than to read.
	compresses bool
	// A conversation has chat in place of History.
	chat    *transcript.History
	chatKey historyKey
}

// release lets the next request go on from a prompt's conversation.
func (e *Engine) release(p rebuiltPrompt) { e.histories.put(p.chatKey, p.chat) }

// rebuildPrompt rebuilds what a step was shown, under the spec that the step ran with.
// The caller releases it.
func (e *Engine) rebuildPrompt(ctx context.Context, run store.Run, step int32, role pb.Role) (rebuiltPrompt, error) {
	head := run.Head
	missing := func(why string) (rebuiltPrompt, error) {
		return rebuiltPrompt{}, fault.New(fault.NotFound, "PROMPT_NOT_FOUND", "there is no prompt for the %s of step %d: %s",
			enumName(role, "ROLE_"), step, why)
	}
	count := head.GetRun().GetStepCount()
	if step-1 > count {
		return missing(fmt.Sprintf("the run has %d steps", count))
	}
	if head.GetRun().GetRecorded() {
		found, err := e.rebuildRecorded(ctx, run, step, role)
		if err == nil && found.Prompt == nil {
			return missing("its client hasn't asked for it")
		}
		return found, err
	}
	chain := run.Lineage(step)
	stepOwner := chain[len(chain)-1]
	program, err := e.program(ctx, stepOwner.GetSpecHandle(), stepOwner.GetInputHandle())
	if err != nil {
		return rebuiltPrompt{}, err
	}
	taken, err := e.readStep(ctx, run, step)
	if err != nil {
		return rebuiltPrompt{}, err
	}
	neverTaken := step > count && len(taken.Record.GetNotes())+len(taken.Record.GetMessages()) == 0 && head.GetRun().GetState() == pb.RunState_RUN_STATE_FINISHED
	key := historyKey{run.Key, stepOwner.GetSpecHandle(), taken.Record.GetPreambleHandle(), stepOwner.GetForeignSteps()}
	if key.preamble == "" && step > count {
		key.preamble = head.GetPreambleHandle()
	}
	switch {
	case key.preamble == "" && !program.IsConversation():
	case neverTaken:
		return missing(fmt.Sprintf("the run has %d steps", count))
	case key.preamble == "":
		return missing("it hasn't been made")
	default:
		found, err := e.rebuildInConversation(ctx, run, key, program, taken, step, role)
		if err == nil && found.Prompt == nil {
			return missing("it hasn't been asked for")
		}
		return found, err
	}
	ask := strategies.Ask{Step: step, Role: role, Output: taken.Output}
	switch _, output := taken.Text(pb.Role_ROLE_OUTPUT); {
	case role == pb.Role_ROLE_FEEDBACK && (program.Spec().GetFeedback() == nil || output == "" || taken.Record.GetPeek()):
		return missing("no feedback was asked for")
	case neverTaken:
		return missing(fmt.Sprintf("the run has %d steps", count))
	case step > count && role == pb.Role_ROLE_FEEDBACK:
		ask.Budget = int(head.GetFeedbackBudget())
	case step > count:
		ask.Budget = int(head.GetOutputBudget())
	}
	shown, err := program.RebuildPrompt(ask, stepOwner.GetForeignSteps(), e.archive(ctx, run))
	if step > count && (err == nil && shown.Prompt == nil || errors.Is(err, strategies.ErrContextFull)) {
		return missing("it hasn't been made")
	}
	if err == nil && shown.Prompt == nil {
		err = fault.New(fault.DataLoss, "DATABASE_CORRUPT", "the record of step %d's prompt is incomplete", step)
	}
	found := rebuiltPrompt{RebuiltPrompt: shown, firstStep: 1, compresses: program.Spec().GetContext().GetDistance() != nil}
	if program.Spec().GetContext().GetLinear() != nil {
		found.firstStep = max(step-1, 1)
	}
	return found, err
}

func (e *Engine) rebuildInConversation(ctx context.Context, run store.Run, key historyKey, program *loop.Program, taken store.Step, step int32, role pb.Role) (rebuiltPrompt, error) {
	history, err := e.takeHistory(ctx, run, key, program.Spec(), step-1)
	if err != nil {
		return rebuiltPrompt{}, err
	}
	found := rebuiltPrompt{chat: history, chatKey: key}
	found.Prompt, err = program.RebuildInConversation(history, taken, role, run.Head)
	return found, err
}

// rebuildRecorded compiles no spec, since a client may send what no spec could hold.
func (e *Engine) rebuildRecorded(ctx context.Context, run store.Run, step int32, role pb.Role) (found rebuiltPrompt, err error) {
	taken, err := e.readStep(ctx, run, step)
	if err != nil || role == pb.Role_ROLE_FEEDBACK || taken.Record.GetPreambleHandle() == "" {
		return found, err
	}
	spec, err := store.ReadSpec(ctx, e.parts.Store, run.Head.GetSpecHandle(), run.Head.GetInputHandle())
	if err != nil {
		return found, err
	}
	found.chatKey = historyKey{run: run.Key, spec: run.Head.GetSpecHandle(), preamble: taken.Record.GetPreambleHandle()}
	if found.chat, err = e.takeHistory(ctx, run, found.chatKey, spec, step-1); err == nil {
		err = found.chat.Enter(taken)
	}
	if err != nil {
		return rebuiltPrompt{}, err
	}
	found.Prompt = found.chat.ShowPrompt()
	return found, nil
}

// GetPrompt returns what a step was shown, and a page of the items behind it.
func (e *Engine) GetPrompt(ctx context.Context, req *pb.GetPromptRequest) (*pb.GetPromptResponse, error) {
	role, err := checkRole(req.GetRole())
	if err != nil {
		return nil, err
	}
	if req.GetStep() < 1 {
		return nil, fault.Field("step", "is counted from 1")
	}
	run, err := e.getRun(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	list := limit.ListOf("items", run.Key, req.GetStep(), role)
	position, err := list.Position(req.GetPageToken())
	if err != nil {
		return nil, err
	}
	shown, err := e.rebuildPrompt(ctx, run, req.GetStep(), role)
	if err != nil {
		return nil, err
	}
	defer e.release(shown)
	resp := &pb.GetPromptResponse{}
	const leftForItems = 256 << 10
	if resp.Prompt, err = e.truncatePrompt(ctx, shown.Prompt, limit.MaxBytes-leftForItems); err != nil {
		return nil, err
	}
	var next int64
	if after, room := min(req.GetItemsAfterStep(), req.GetStep()), limit.MaxBytes-proto.Size(resp); shown.chat != nil {
		resp.Items, next, err = e.conversationItems(ctx, shown.chat, position, after, room)
	} else {
		resp.Items, next, err = e.itemPage(ctx, run, shown, max(position, itemPosition(after+1, pb.Role_ROLE_OUTPUT)), room)
	}
	if next > 0 {
		resp.NextPageToken = list.Token(next)
	}
	return resp, err
}
