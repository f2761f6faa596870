package client

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Text returns all that is kept under a handle.
func (c *Client) Text(ctx context.Context, handle string) (string, error) {
	const largestPage = 1_000_000
	var text strings.Builder
	req := &pb.PeekRequest{Handle: handle, Raw: true, PageSize: largestPage}
	for {
		page, err := withReconnect(ctx, c, c.Peek, req)
		if err != nil {
			return "", err
		}
		text.Write(page.GetData())
		if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
			return text.String(), nil
		}
	}
}

// Prompt returns what a step was shown, whole, with every item of the request's
// pages. Each item's raw text is whole; its other forms may still be cut.
func (c *Client) Prompt(ctx context.Context, req *pb.GetPromptRequest) (*pb.GetPromptResponse, error) {
	req = proto.CloneOf(req)
	all := &pb.GetPromptResponse{}
	for {
		page, err := withReconnect(ctx, c, c.GetPrompt, req)
		if err != nil {
			return nil, err
		}
		all.Prompt, all.Items = page.GetPrompt(), append(all.Items, page.GetItems()...)
		if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
			break
		}
	}
	for _, item := range all.GetItems() {
		if err := c.fillItem(ctx, item); err != nil {
			return nil, err
		}
	}
	var err error
	all.Prompt, err = c.wholePrompt(ctx, all.GetPrompt())
	return all, err
}

func (c *Client) wholePrompt(ctx context.Context, prompt *pb.Prompt) (*pb.Prompt, error) {
	if !prompt.GetTruncated() {
		return prompt, nil
	}
	text, err := c.Text(ctx, prompt.GetHandle())
	if err != nil {
		return prompt, err
	}
	whole := &pb.Prompt{}
	return whole, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(text), whole)
}

func (c *Client) fillItem(ctx context.Context, item *pb.ContextItem) error {
	if !item.GetTruncated() {
		return nil
	}
	if err := c.fetch(ctx, item.GetHandle(), &item.RawData); err != nil {
		return err
	}
	if item.GetTier() == pb.Tier_TIER_RAW {
		item.Data, item.Truncated = item.GetRawData(), false
	}
	return nil
}

func (c *Client) fillRun(ctx context.Context, run *pb.Run) error {
	if !run.GetTruncated() {
		return nil
	}
	err := c.fetch(ctx, run.GetOutputHandle(), &run.Output)
	run.Truncated = err != nil
	return err
}

func (c *Client) fillStep(ctx context.Context, step *pb.Step) error {
	if !step.GetTruncated() {
		return nil
	}
	err := errors.Join(
		c.fetch(ctx, step.GetOutputHandle(), &step.Output),
		c.fetch(ctx, step.GetFeedbackHandle(), &step.Feedback),
		c.fetch(ctx, step.GetReasoningHandle(), &step.Reasoning))
	for _, call := range step.GetToolCalls() {
		err = errors.Join(err, c.fetch(ctx, call.GetArgumentsHandle(), &call.Arguments))
		if result := call.GetResult(); result != nil {
			err = errors.Join(err, c.fetch(ctx, result.GetTextHandle(), &result.Text))
		}
	}
	step.Truncated = err != nil
	return err
}

func (c *Client) fetch(ctx context.Context, handle string, into *string) error {
	if handle == "" {
		return nil
	}
	text, err := c.Text(ctx, handle)
	if err == nil {
		*into = text
	}
	return err
}
