package client

import (
	"context"
	"errors"
	"io"
	"iter"

	"google.golang.org/protobuf/proto"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Runs yields every run that a filter chooses, newest first, with its output
// whole. A nil filter chooses all. An error is the last thing yielded.
func (c *Client) Runs(ctx context.Context, filter *pb.ListRunsRequest) iter.Seq2[*pb.Run, error] {
	return pages(ctx, c.fillRun, func(token string) ([]*pb.Run, string, error) {
		req := &pb.ListRunsRequest{}
		proto.Merge(req, filter)
		req.PageToken = token
		page, err := withReconnect(ctx, c, c.ListRuns, req)
		return page.GetRuns(), page.GetNextPageToken(), err
	})
}

// Steps yields a run's finished steps after a given one, with their texts whole.
func (c *Client) Steps(ctx context.Context, runID string, afterStep int32) iter.Seq2[*pb.Step, error] {
	return pages(ctx, c.fillStep, func(token string) ([]*pb.Step, string, error) {
		page, err := withReconnect(ctx, c, c.ListSteps, &pb.ListStepsRequest{RunId: runID, AfterStep: afterStep, PageToken: token})
		return page.GetSteps(), page.GetNextPageToken(), err
	})
}

func pages[T any](ctx context.Context, fill func(context.Context, *T) error,
	read func(token string) (items []*T, next string, err error),
) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for token := ""; ; {
			items, next, err := read(token)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range items {
				if err := fill(ctx, item); !yield(item, err) || err != nil {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}

// Watch yields each step after a given one, once and in order, and each change
// of the run's state, until the run ends. It reconnects by itself, leaves out
// heartbeats, and gives texts whole. An error is the last thing yielded.
func (c *Client) Watch(ctx context.Context, runID string, afterStep int32) iter.Seq2[*pb.WatchRunResponse, error] {
	return func(yield func(*pb.WatchRunResponse, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		w := watch{client: c, req: &pb.WatchRunRequest{RunId: runID, AfterStep: afterStep}, yield: yield}
		for {
			err := w.follow(ctx)
			if err == nil {
				return
			}
			if !w.away.shouldRetry(ctx, c, err) {
				yield(nil, err)
				return
			}
		}
	}
}

type watch struct {
	client *Client
	req    *pb.WatchRunRequest
	yield  func(*pb.WatchRunResponse, error) bool
	away   outage
	// lastStatus is the last state yielded, which a new stream would repeat.
	lastStatus runStatus
}

type runStatus struct {
	state pb.RunState
	step  int32
	role  pb.Role
	// calls tells apart the waits of one step for results.
	calls string
}

// follow reads one stream. It returns nil when there is nothing more to yield.
func (w *watch) follow(ctx context.Context) error {
	stream, err := w.client.WatchRun(ctx, proto.CloneOf(w.req))
	if err != nil {
		return err
	}
	for {
		event, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		w.away = outage{}
		news, err := w.take(ctx, event)
		if err != nil || news && !w.yield(event, nil) {
			return err
		}
	}
}

// take fetches an event's truncated texts, and reports whether the event is new.
func (w *watch) take(ctx context.Context, event *pb.WatchRunResponse) (bool, error) {
	if step := event.GetStep(); step != nil {
		if err := w.client.fillStep(ctx, step); err != nil {
			return false, err
		}
		w.req.AfterStep = step.GetNumber()
		return true, nil
	}
	run := event.GetRun()
	now := runStatus{run.GetState(), run.GetPending().GetStep(), run.GetPending().GetRole(), ""}
	for _, call := range run.GetPending().GetToolCalls() {
		now.calls += call.GetId() + " "
	}
	if run == nil || now == w.lastStatus {
		return false, nil
	}
	var err error
	if run.Pending, err = w.client.wholePrompt(ctx, run.GetPending()); err != nil {
		return false, err
	}
	if err := w.client.fillRun(ctx, run); err != nil {
		return false, err
	}
	w.lastStatus = now
	return true, nil
}
