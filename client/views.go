package client

import (
	"context"
	"errors"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Prompts yields what ReplayPrompts sends, as one reply for each step, with no
// text cut. An error is the last thing yielded.
func (c *Client) Prompts(ctx context.Context, req *pb.ReplayPromptsRequest) iter.Seq2[*pb.ReplayPromptsResponse, error] {
	return func(yield func(*pb.ReplayPromptsResponse, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.ReplayPrompts(ctx, req)
		for step := (&pb.ReplayPromptsResponse{}); err == nil; {
			var reply *pb.ReplayPromptsResponse
			if reply, err = stream.Recv(); err == nil {
				step.Changes = append(step.Changes, reply.GetChanges()...)
				step.RepeatedMessages = reply.GetRepeatedMessages()
				step.Prompt, err = c.wholePrompt(ctx, reply.GetPrompt())
			}
			if err == nil && step.GetPrompt() != nil {
				if !yield(step, nil) {
					return
				}
				step = &pb.ReplayPromptsResponse{}
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// Spec returns the spec of GetRun's reply, which it fetches if the reply had no room for it.
func (c *Client) Spec(ctx context.Context, reply *pb.GetRunResponse) (*pb.RunSpec, error) {
	if reply.GetSpecHandle() == "" {
		return reply.GetSpec(), nil
	}
	text, err := c.Text(ctx, reply.GetSpecHandle())
	if err != nil {
		return nil, err
	}
	spec := &pb.RunSpec{}
	return spec, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(text), spec)
}
