package runs

import (
	"context"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// runReply returns a run as a reply gives it: with its output and what it waits for.
func (e *Engine) runReply(ctx context.Context, run store.Run) (*pb.Run, error) {
	shown, err := e.briefRunReply(ctx, run, limit.MaxBytes)
	if err != nil {
		return nil, err
	}
	if pending := shown.GetPending(); pending != nil {
		whole, err := e.pendingPrompt(ctx, run, pending.GetStep(), pending.GetRole())
		if err != nil {
			return nil, err
		}
		// The prompt is what the caller needs now, so the output is truncated first.
		const leftForRun = 64 << 10
		if shown.Pending, err = e.truncatePrompt(ctx, whole, limit.MaxBytes-leftForRun); err != nil {
			return nil, err
		}
	}
	shown.Truncated = limit.Cut(shown, limit.MaxBytes, &shown.Output) || shown.GetTruncated()
	return shown, nil
}

// pendingPrompt gives a run that waits for results only the calls: a tool needs no history.
func (e *Engine) pendingPrompt(ctx context.Context, run store.Run, step int32, role pb.Role) (*pb.Prompt, error) {
	if role != pb.Role_ROLE_TOOL {
		rebuilt, err := e.rebuildPrompt(ctx, run, step, role)
		e.release(rebuilt)
		return rebuilt.Prompt, err
	}
	program, err := e.program(ctx, run.Head.GetSpecHandle(), run.Head.GetInputHandle())
	if err != nil {
		return nil, err
	}
	calls, err := e.readCalls(ctx, run, step)
	return &pb.Prompt{Step: step, Role: role, ToolCalls: program.AwaitedCalls(calls)}, err
}

// briefRunReply is runReply with at most maxBytes of the output, and no text of the prompt.
func (e *Engine) briefRunReply(ctx context.Context, run store.Run, maxBytes int) (*pb.Run, error) {
	shown := proto.CloneOf(run.Head.GetRun())
	output, size, err := e.parts.Store.ReadText(ctx, shown.GetOutputHandle(), 0, int64(maxBytes)+1)
	if err != nil {
		return nil, err
	}
	shown.Output, shown.Truncated = limit.Prefix(output, maxBytes), size > int64(maxBytes)
	if shown.GetState() == pb.RunState_RUN_STATE_WAITING && !shown.GetRecorded() {
		shown.Pending = &pb.Prompt{Step: shown.GetStepCount() + 1, Role: run.Head.GetWaitingFor()}
	}
	return shown, nil
}

// truncatePrompt returns the prompt, or a cut copy with a handle for the whole of it.
func (e *Engine) truncatePrompt(ctx context.Context, whole *pb.Prompt, maxBytes int) (*pb.Prompt, error) {
	if proto.Size(whole) <= maxBytes {
		return whole, nil
	}
	cut := proto.CloneOf(whole)
	var err error
	if cut.Handle, err = e.storeAsJSON(ctx, whole); err != nil {
		return nil, err
	}
	cut.Truncated = true
	// Even empty messages take room, so of very many only the newest are shown.
	const maxMessages = 10_000
	cut.Messages = cut.GetMessages()[max(len(cut.GetMessages())-maxMessages, 0):]
	cut.MessagesJson = ""
	texts := []*string{&cut.Context, &cut.Previous, &cut.Output}
	for _, message := range cut.GetMessages() {
		texts = append(texts, &message.Content)
		leaveOutData(message.GetMedia())
		for _, call := range message.GetToolCalls() {
			texts = append(texts, &call.Arguments)
		}
	}
	for _, call := range cut.GetToolCalls() {
		texts = append(texts, &call.Arguments)
	}
	for _, tool := range cut.GetTools() {
		texts = append(texts, &tool.Description, &tool.Parameters)
	}
	limit.Cut(cut, maxBytes, texts...)
	return cut, nil
}

func (e *Engine) storeAsJSON(ctx context.Context, message proto.Message) (handle string, err error) {
	data, err := protojson.Marshal(message)
	if err != nil {
		return "", err
	}
	return e.storeText(ctx, string(data))
}

func (e *Engine) storeText(ctx context.Context, data string) (handle string, err error) {
	text := store.NewText(data)
	return text.Handle, e.parts.Store.PutTexts(ctx, text)
}

func errDeleted(run store.Run) error {
	return fault.New(fault.NotFound, store.ReasonRunNotFound, "the run %q has been deleted", run.Head.GetRun().GetId())
}
