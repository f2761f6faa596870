package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// RecordOptions set up a recorded loop. The zero value is valid.
type RecordOptions struct {
	// RunID defaults to a new one. With the id of an earlier loop, add its messages again to go on with it.
	RunID string
	// Context defaults to distance with recall, and with peek if there are tools.
	Context *pb.ContextStrategy
	// Tools is a list of definitions, of any type whose JSON is the format's.
	Tools any
	// System is Anthropic's `system` or Responses' `instructions`. It is counted and recorded.
	System any
	// Format is "openai", "responses" or "anthropic". Default: the one that the tools or the first messages show, else "openai".
	Format string
	// Model is for the price of each reply, in the server's configuration.
	Model  string
	Labels map[string]string
	// DropReasoning is as in CompressRequest.
	DropReasoning bool
}

// RecordedLoop fits the messages of a loop that its caller drives, answers its model's
// peeks, and records it as a run. It sends each message once. M is any type whose JSON
// is a message. It is not safe for concurrent use.
type RecordedLoop[M any] struct {
	client   *Client
	messages []M
	encoded  []string
	// next holds what the server doesn't have yet, but for the messages.
	next *pb.RecordRequest
	// err is the first value that couldn't be encoded.
	err error
}

// Record starts a loop within a budget. The run is made at the first call that needs the server.
func Record[M any](c *Client, budget int32, options *RecordOptions) *RecordedLoop[M] {
	options = cmp.Or(options, &RecordOptions{})
	strategy := &pb.ContextStrategy{}
	proto.Merge(strategy, options.Context)
	if strategy.TokenBudget = budget; strategy.GetKind() == nil {
		strategy.Kind = &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{Recall: true, AllowPeek: options.Tools != nil}}
	}
	l := &RecordedLoop[M]{client: c, next: &pb.RecordRequest{
		RunId: cmp.Or(options.RunID, NewRunID()), Context: strategy, Labels: options.Labels, Format: options.Format,
		Model: options.Model, DropReasoning: options.DropReasoning,
	}}
	if l.next.ToolsJson, l.next.SystemJson = l.encode("tools", options.Tools), l.encode("system", options.System); budget < 1 {
		l.err = invalidField("context.token_budget", "must be at least 1")
	}
	return l
}

func (l *RecordedLoop[M]) encode(field string, value any) []byte {
	if value == nil {
		return nil
	}
	data, err := json.Marshal(value)
	if err != nil && l.err == nil {
		l.err = invalidField(field, "can't be written as JSON: "+err.Error())
	}
	return data
}

// RunID returns the id of the loop's run.
func (l *RecordedLoop[M]) RunID() string { return l.next.GetRunId() }

// Add appends messages to the history. Whatever is wrong with them is the next call's error.
func (l *RecordedLoop[M]) Add(messages ...M) {
	for _, message := range messages {
		l.encoded = append(l.encoded, string(l.encode(fmt.Sprintf("messages[%d]", len(l.messages)), message)))
		l.messages = append(l.messages, message)
	}
}

// AddReply is Add for the model's reply, with the `usage` object that came with it.
func (l *RecordedLoop[M]) AddReply(usage any, messages ...M) {
	if l.next.GetUsageJson() == nil {
		l.next.UsageJson = l.encode("usage", usage)
	}
	l.Add(messages...)
}

// Fit returns the messages to send. One that is shown whole comes back as it was added.
// Send the reply's PeekToolJson, if it has one, with the other tools.
func (l *RecordedLoop[M]) Fit(ctx context.Context) ([]M, *pb.RecordResponse, error) {
	res, err := l.send(ctx, &pb.RecordRequest{Action: &pb.RecordRequest_Fit{Fit: true}})
	if err != nil {
		return nil, nil, err
	}
	for _, ref := range res.GetMediaRefs() {
		message := res.GetMessages()[ref.GetMessage()]
		if message.Json, err = restoreMedia(message.GetJson(), l.encoded[message.GetSource()], ref); err != nil {
			return nil, nil, err
		}
	}
	fitted := make([]M, len(res.GetMessages()))
	for i, message := range res.GetMessages() {
		if len(message.GetJson()) == 0 {
			fitted[i] = l.messages[message.GetSource()]
		} else if err := json.Unmarshal(message.GetJson(), &fitted[i]); err != nil {
			return nil, nil, fmt.Errorf("reading fitted message %d: %w", i, err)
		}
	}
	return fitted, res, nil
}

// Peek returns the result for a call of [PeekTool], given its arguments' JSON.
func (l *RecordedLoop[M]) Peek(ctx context.Context, arguments string) (string, error) {
	res, err := l.send(ctx, &pb.RecordRequest{Action: &pb.RecordRequest_Peek{Peek: arguments}})
	return res.GetPeek().GetText(), err
}

// Finish stores the last messages, and returns the run without its output.
func (l *RecordedLoop[M]) Finish(ctx context.Context) (*pb.Run, error) {
	res, err := l.send(ctx, &pb.RecordRequest{Action: &pb.RecordRequest_Finish{Finish: true}})
	return res.GetRun(), err
}

func (l *RecordedLoop[M]) send(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	if l.err != nil {
		return nil, l.err
	}
	proto.Merge(req, l.next)
	req.MessagesJson = asList(l.encoded[req.GetAfter():])
	res, err := withReconnect(ctx, l.client, l.client.Record, req)
	if err == nil {
		l.next = &pb.RecordRequest{RunId: req.GetRunId(), After: int32(len(l.encoded)), Model: req.GetModel(), DropReasoning: req.GetDropReasoning()}
	}
	return res, err
}
