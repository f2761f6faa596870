package client

import (
	"context"
	"encoding/json"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Fit fits a chat to a budget. M is any type whose JSON is an OpenAI-style
// message, such as an SDK's own or map[string]any. A message that is shown whole
// comes back as it was given.
//
// Options may be nil, or set any other field of Compress. Give the whole original
// chat each time, with the last reply's State, so that the prefix stays stable.
func Fit[M any](ctx context.Context, c *Client, messages []M, budget int32, options *pb.CompressRequest) ([]M, *pb.CompressResponse, error) {
	if budget < 1 {
		return nil, nil, invalidField("context.token_budget", "must be at least 1")
	}
	req := &pb.CompressRequest{Context: &pb.ContextStrategy{}}
	proto.Merge(req, options)
	req.Context.TokenBudget, req.Messages = budget, make([]*structpb.Struct, len(messages))
	for i, message := range messages {
		var err error
		if req.Messages[i], err = asStruct(message); err != nil {
			return nil, nil, invalidField(fmt.Sprintf("messages[%d]", i), "its JSON must be an object: "+err.Error())
		}
	}
	resp, err := withReconnect(ctx, c, c.Compress, req)
	if err != nil {
		return nil, nil, err
	}
	fitted := make([]M, len(resp.GetMessages()))
	for i, shown := range resp.GetMessages() {
		if source := resp.GetSourceIndexes()[i]; source >= 0 && proto.Equal(shown, req.GetMessages()[source]) {
			fitted[i] = messages[source]
		} else if err := convert(shown.AsMap(), &fitted[i]); err != nil {
			return nil, nil, fmt.Errorf("reading fitted message %d: %w", i, err)
		}
	}
	return fitted, resp, nil
}

func invalidField(field, problem string) error {
	return &Error{Code: codes.InvalidArgument, Reason: "INVALID_FIELD", Field: field, Message: field + ": " + problem}
}

func asStruct(message any) (*structpb.Struct, error) {
	var fields map[string]any
	if err := convert(message, &fields); err != nil {
		return nil, err
	}
	return structpb.NewStruct(fields)
}

func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
