package runs

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// rebuiltPrompt is a prompt, with the first step whose items stand behind it.
type rebuiltPrompt struct {
	loop.RebuiltPrompt
	firstStep int32
}

// rebuildPrompt rebuilds what a step was shown, under the spec that the step ran with.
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
	chain := run.Lineage(step)
	stepOwner := chain[len(chain)-1]
	program, err := e.program(ctx, stepOwner.GetSpecHandle(), stepOwner.GetInputHandle())
	if err != nil {
		return rebuiltPrompt{}, err
	}
	archive := e.archive(ctx, run)
	stored, err := archive(step, step, role == pb.Role_ROLE_FEEDBACK)
	if err != nil {
		return rebuiltPrompt{}, err
	}
	var taken loop.Step
	if len(stored) > 0 {
		taken = stored[0]
	}
	ask := strategies.Ask{Step: step, Role: role, Output: taken.Output}
	switch _, output := taken.Text(pb.Role_ROLE_OUTPUT); {
	case role == pb.Role_ROLE_FEEDBACK && (program.Spec().GetFeedback() == nil || output == "" || taken.Record.GetPeek()):
		return missing("no feedback was asked for")
	case step > count && len(taken.Record.GetNotes()) == 0 && head.GetRun().GetState() == pb.RunState_RUN_STATE_FINISHED:
		return missing(fmt.Sprintf("the run has %d steps", count))
	case step > count && role == pb.Role_ROLE_FEEDBACK:
		ask.Budget = int(head.GetFeedbackBudget())
	case step > count:
		ask.Budget = int(head.GetOutputBudget())
	}
	shown, err := program.RebuildPrompt(ask, stepOwner.GetForeignSteps(), archive)
	if step > count && (err == nil && shown.Prompt == nil || errors.Is(err, strategies.ErrContextFull)) {
		return missing("it hasn't been made")
	}
	if err == nil && shown.Prompt == nil {
		err = fault.New(fault.DataLoss, "DATABASE_CORRUPT", "the record of step %d's prompt is incomplete", step)
	}
	found := rebuiltPrompt{RebuiltPrompt: shown, firstStep: 1}
	if program.Spec().GetContext().GetLinear() != nil {
		found.firstStep = max(step-1, 1)
	}
	return found, err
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
	position = max(position, itemPosition(min(req.GetItemsAfterStep(), req.GetStep())+1, pb.Role_ROLE_OUTPUT))
	resp := &pb.GetPromptResponse{}
	const leftForItems = 256 << 10
	if resp.Prompt, err = e.truncatePrompt(ctx, shown.Prompt, limit.MaxBytes-leftForItems); err != nil {
		return nil, err
	}
	items, next, err := e.itemPage(ctx, run, shown, position, limit.MaxBytes-proto.Size(resp))
	if resp.Items = items; next > 0 {
		resp.NextPageToken = list.Token(next)
	}
	return resp, err
}

// itemPosition orders a run's items, with an output before its feedback.
func itemPosition(step int32, role pb.Role) int64 {
	return 2*int64(step) + int64(role-pb.Role_ROLE_OUTPUT)
}

// itemPage returns the items from a position on that fit in maxBytes bytes, and
// the position after them, which is zero at the end.
func (e *Engine) itemPage(ctx context.Context, run store.Run, shown rebuiltPrompt, from int64, maxBytes int) ([]*pb.ContextItem, int64, error) {
	const stepsPerPage = 500
	end := shown.Prompt.GetStep() - 1
	first := int32(min(max(from/2, int64(shown.firstStep)), int64(end)+1))
	if first > end {
		return nil, 0, nil
	}
	steps, err := e.parts.Store.Steps(ctx, run, store.StepSpan{First: first, Last: min(end, first+stepsPerPage-1), MaxBytes: maxBytes})
	if err != nil {
		return nil, 0, err
	}
	if len(steps) == 0 {
		return nil, 0, errDeleted(run)
	}
	var items []*pb.ContextItem
	for _, step := range steps {
		number := step.Record.GetStep().GetNumber()
		for _, role := range []pb.Role{pb.Role_ROLE_OUTPUT, pb.Role_ROLE_FEEDBACK} {
			if raw, name := step.Text(role); name != "" && itemPosition(number, role) >= from {
				item := shown.History.Describe(number, role, raw)
				item.Handle = name
				items = append(items, truncateItem(item, maxBytes))
			}
		}
	}
	page := limit.FirstPage(items, maxBytes)
	if len(page) < len(items) {
		return page, itemPosition(items[len(page)].GetStep(), items[len(page)].GetRole()), nil
	}
	if next := first + int32(len(steps)); next <= end {
		return page, itemPosition(next, pb.Role_ROLE_OUTPUT), nil
	}
	return page, 0, nil
}

func truncateItem(item *pb.ContextItem, maxBytes int) *pb.ContextItem {
	texts := []*string{&item.RawData, &item.Data}
	if forms := item.GetCompressed(); forms != nil {
		texts = append(texts, &forms.High)
		for _, form := range []**string{&forms.Low, &forms.Medium} {
			if *form != nil {
				// The string may be the history's own.
				*form = new(**form)
				texts = append(texts, *form)
			}
		}
	}
	item.Truncated = limit.Cut(item, maxBytes, texts...)
	return item
}
