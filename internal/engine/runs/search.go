package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// LabelSuite names the suite that a run belongs to.
const LabelSuite = "lineval.suite"

// SearchRuns lists runs in brief. There is no index of texts, so it reads them, for a bounded time.
func (e *Engine) SearchRuns(ctx context.Context, req *pb.SearchRunsRequest) (*pb.SearchRunsResponse, error) {
	size, err := limit.PageSize(req.GetPageSize(), 50, 200)
	if err != nil {
		return nil, err
	}
	filter := store.RunFilter{State: req.GetState(), Labels: req.GetLabels(), Limit: 500}
	list := limit.ListOf("search", req.GetQuery(), filter.State, filter.Labels, req.GetConversations(), req.GetOutsideSuites())
	if filter.BeforeKey, err = list.Position(req.GetPageToken()); err != nil {
		return nil, err
	}
	resp, deadline := &pb.SearchRunsResponse{}, time.Now().Add(time.Second)
	for {
		batch, err := e.parts.Store.ListRuns(ctx, filter)
		if err != nil || len(batch) == 0 {
			return resp, err
		}
		for _, run := range batch {
			summary, err := e.summaryIfWanted(ctx, run, req)
			if err != nil && fault.Of(err).Kind != fault.NotFound { // A run may be deleted meanwhile.
				return nil, err
			}
			if summary != nil && len(resp.GetRuns()) == size {
				resp.NextPageToken = list.Token(filter.BeforeKey)
				return resp, nil
			}
			if summary != nil {
				resp.Runs = append(resp.Runs, summary)
			}
			if filter.BeforeKey = run.Key; time.Now().After(deadline) {
				resp.NextPageToken = list.Token(filter.BeforeKey)
				return resp, nil
			}
		}
	}
}

// errFound ends a search early.
var errFound = errors.New("found")

func (e *Engine) summaryIfWanted(ctx context.Context, run store.Run, req *pb.SearchRunsRequest) (*pb.RunSummary, error) {
	shown := run.Head.GetRun()
	if req.GetOutsideSuites() && shown.GetLabels()[LabelSuite] != "" || req.GetConversations() && !isConversation(run) {
		return nil, nil
	}
	wanted, names := newNeedle(req.GetQuery()), []string{shown.GetId(), shown.GetError()}
	for name, value := range shown.GetLabels() {
		names = append(names, name+"="+value)
	}
	if !slices.ContainsFunc(names, wanted.in) {
		err := e.eachText(ctx, run, func(_ int32, text runText) error {
			if wanted.in(text.text) {
				return errFound
			}
			return nil
		})
		if !errors.Is(err, errFound) {
			return nil, err
		}
	}
	return e.summary(ctx, run)
}

func isConversation(run store.Run) bool {
	return run.Head.GetPreambleHandle() != "" || run.Head.GetRun().GetRecorded()
}

// GetRunSummary returns one run in brief.
func (e *Engine) GetRunSummary(ctx context.Context, req *pb.GetRunSummaryRequest) (*pb.GetRunSummaryResponse, error) {
	run, err := e.getRun(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	summary, err := e.summary(ctx, run)
	return &pb.GetRunSummaryResponse{Summary: summary}, err
}

func (e *Engine) summary(ctx context.Context, run store.Run) (*pb.RunSummary, error) {
	const briefBytes = 300
	shown, err := e.briefRunReply(ctx, run, briefBytes)
	if err != nil {
		return nil, err
	}
	full, err := e.fullSpec(ctx, run.Head)
	if err != nil {
		return nil, err
	}
	start, err := e.preambleOf(ctx, run, full)
	if err != nil {
		return nil, err
	}
	summary := &pb.RunSummary{
		Run: shown, Conversation: isConversation(run), Model: full.GetEval().GetModel().GetName(), Context: full.GetContext(),
		FeedbackPrompts: cmp.Or(full.GetFeedback().GetModel(), full.GetFeedback().GetUser().GetModel()) != nil || full.GetFeedback().GetClient() != nil,
	}
	// Agents put their own notes before the user's words, so the last text is the likeliest title.
	for _, m := range start.Messages {
		if texts := chat.PartsOf(chat.Text, m); m.Role == chat.User && len(texts) > 0 && m.Text() != chat.Empty {
			summary.Title = limit.Clip(limit.Prefix(texts[len(texts)-1].Text, 2*briefBytes), briefBytes)
		}
	}
	if summary.GetTitle() == "" && shown.GetStepCount() > 0 {
		first, err := e.readStep(ctx, run, 1)
		summary.Title = limit.Clip(first.Record.GetStep().GetOpening(), briefBytes)
		return summary, err
	}
	return summary, nil
}
