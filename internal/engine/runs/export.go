package runs

import (
	"cmp"
	"context"
	"slices"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// ExportRun sends a run's whole history, as the body of a request to a provider.
func (e *Engine) ExportRun(ctx context.Context, req *pb.ExportRunRequest, send func(*pb.ExportRunResponse) error) error {
	run, err := e.getRun(ctx, req.GetRunId())
	if err != nil {
		return err
	}
	full, err := e.fullSpec(ctx, run.Head)
	if err != nil {
		return err
	}
	start, err := e.preambleOf(ctx, run, full)
	if err != nil {
		return err
	}
	format, err := chat.ParseFormat(cmp.Or(req.GetFormat(), string(start.Format), string(chat.OpenAI)))
	if err != nil {
		return err
	}
	// A plain run's system prompt is a template, which its first prompt has filled in.
	if !isConversation(run) && cmp.Or(full.GetEval().GetModel().GetSystem(), full.GetEval().GetClient().GetSystem()) != "" {
		err := e.eachPrompt(ctx, run, 1, 1, func(first rebuiltPrompt) error {
			if messages := first.Prompt.GetMessages(); len(messages) > 0 && messages[0].GetRole() == string(chat.System) {
				start.Messages[0] = chat.NewText(chat.System, messages[0].GetContent())
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	var later []chat.Message
	err = e.eachStep(ctx, run, 1, run.Head.GetRun().GetStepCount(), true, func(step store.Step) error {
		messages, err := step.AllMessages()
		later = append(later, messages...)
		return err
	})
	if err != nil {
		return err
	}
	const pieceBytes = 1 << 20
	for piece := range slices.Chunk(start.Body(format, full.GetEval().GetModel().GetName(), later), pieceBytes) {
		if err := send(&pb.ExportRunResponse{Piece: piece}); err != nil {
			return err
		}
	}
	return nil
}

// preambleOf returns what comes before a run's first step. For a plain run that is its system template and its input.
func (e *Engine) preambleOf(ctx context.Context, run store.Run, full *pb.RunSpec) (start transcript.Preamble, err error) {
	if handle := run.Head.GetPreambleHandle(); handle != "" {
		return e.readPreamble(ctx, handle)
	}
	if system := cmp.Or(full.GetEval().GetModel().GetSystem(), full.GetEval().GetClient().GetSystem()); system != "" {
		start.Messages = append(start.Messages, chat.NewText(chat.System, system))
	}
	start.Messages = append(start.Messages, transcript.Say(chat.User, full.GetInput()))
	return start, nil
}
