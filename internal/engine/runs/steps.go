package runs

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// stepPage returns finished steps from first on: at most count, within one reply.
func (e *Engine) stepPage(ctx context.Context, run store.Run, first int32, count int, withMessages bool) ([]*pb.Step, error) {
	last := min(run.Head.GetRun().GetStepCount(), first+int32(count)-1)
	if first > last {
		return nil, nil
	}
	stored, err := e.parts.Store.Steps(ctx, run, store.StepSpan{First: first, Last: last, MaxBytes: limit.MaxBytes})
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return nil, errDeleted(run)
	}
	steps := make([]*pb.Step, len(stored))
	for i := range stored {
		if steps[i], err = e.stepReply(ctx, stored[i], withMessages); err != nil {
			return nil, err
		}
	}
	return limit.FirstPage(steps, limit.MaxBytes), nil
}

// stepReply returns a step as a reply gives it. It modifies the stored record.
func (e *Engine) stepReply(ctx context.Context, stored store.Step, withMessages bool) (*pb.Step, error) {
	step := stored.Record.GetStep()
	step.Output, step.Feedback = stored.Output, stored.Feedback
	if step.Format = stored.Record.GetFormat(); step.GetFormat() != "" {
		calls, err := stored.Calls()
		if err != nil {
			return nil, err
		}
		if step.ToolCalls = transcript.ShowCalls(calls); withMessages {
			messages, err := stored.AllMessages()
			if err != nil {
				return nil, err
			}
			step.MessagesJson = string(chat.Format(step.GetFormat()).Write(messages))
		}
	}
	if proto.Size(step) <= limit.MaxBytes {
		return step, nil
	}
	return step, e.truncateStep(ctx, step)
}

// truncateStep cuts a step to fit a reply, and stores for Peek each cut text that has no handle yet.
func (e *Engine) truncateStep(ctx context.Context, step *pb.Step) (err error) {
	if step.GetMessagesJson() != "" {
		if step.MessagesHandle, err = e.storeText(ctx, step.GetMessagesJson()); err != nil {
			return err
		}
		if step.MessagesJson = ""; proto.Size(step) <= limit.MaxBytes {
			return nil
		}
	}
	type unstored struct {
		whole  string
		handle *string
	}
	texts := []*string{&step.Output, &step.Feedback, &step.Opening}
	for _, judgement := range step.GetJudgements() {
		texts = append(texts, &judgement.Reply)
	}
	handles := map[*string]unstored{}
	add := func(text, handle *string) { texts, handles[text] = append(texts, text), unstored{*text, handle} }
	add(&step.Reasoning, &step.ReasoningHandle)
	for _, call := range step.GetToolCalls() {
		add(&call.Arguments, &call.ArgumentsHandle)
		if result := call.GetResult(); result != nil {
			add(&result.Text, &result.TextHandle)
			leaveOutData(result.GetMedia())
		}
	}
	const roomForHandles = 80
	step.Truncated = true
	limit.Cut(step, limit.MaxBytes-roomForHandles*len(step.GetToolCalls()), texts...)
	for text, before := range handles {
		if len(*text) < len(before.whole) {
			if *before.handle, err = e.storeText(ctx, before.whole); err != nil {
				return err
			}
		}
	}
	return nil
}

func leaveOutData(media []*pb.Media) {
	for _, file := range media {
		file.Data = nil
	}
}
