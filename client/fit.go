package client

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// PeekTool is the name of the tool by which a model reads what its prompt hides.
const PeekTool = "lineval_peek"

// Fit fits a chat to a budget. M is any type whose JSON is a message of OpenAI's Chat
// or Responses format or of Anthropic's, such as an SDK's own or map[string]any. A
// message that is shown whole comes back as it was given.
//
// Options may be nil, or set any other field of Compress. Give the whole original
// chat each time, with the last reply's State, so that the prefix stays stable.
// Send the reply's PeekToolJson, if it has one, with the other tools.
func Fit[M any](ctx context.Context, c *Client, messages []M, budget int32, options *pb.CompressRequest) ([]M, *pb.CompressResponse, error) {
	req, encoded, err := compressRequest(messages, budget, options)
	if err != nil {
		return nil, nil, err
	}
	resp, err := withReconnect(ctx, c, c.Compress, req)
	if err != nil {
		return nil, nil, err
	}
	var shown []json.RawMessage
	if err := json.Unmarshal(resp.GetMessagesJson(), &shown); err != nil {
		return nil, nil, fmt.Errorf("reading the fitted messages: %w", err)
	}
	sources := resp.GetSourceIndexes()
	for _, ref := range resp.GetMediaRefs() {
		i := ref.GetMessage()
		if shown[i], err = restoreMedia(shown[i], encoded[sources[i]], ref); err != nil {
			return nil, nil, err
		}
	}
	fitted := make([]M, len(shown))
	// The reply has the messages once, and with their media.
	resp.Messages, resp.MessagesJson, resp.MediaRefs = make([]*structpb.Struct, len(shown)), nil, nil
	for i, message := range shown {
		resp.Messages[i] = &structpb.Struct{}
		if err = json.Unmarshal(message, resp.GetMessages()[i]); sources[i] >= 0 && string(message) == encoded[sources[i]] {
			fitted[i] = messages[sources[i]]
		} else if err == nil {
			err = json.Unmarshal(message, &fitted[i])
		}
		if err != nil {
			return nil, nil, fmt.Errorf("reading fitted message %d: %w", i, err)
		}
	}
	return fitted, resp, nil
}

// AnswerPeek returns the result for a call of [PeekTool], given its arguments' JSON. The
// other parameters are those of the last [Fit], but with its reply's State in options.
func AnswerPeek[M any](ctx context.Context, c *Client, messages []M, budget int32, options *pb.CompressRequest, arguments string) (string, error) {
	history, _, err := compressRequest(messages, budget, options)
	if err != nil {
		return "", err
	}
	resp, err := withReconnect(ctx, c, c.AnswerPeek, &pb.AnswerPeekRequest{History: history, Arguments: arguments})
	return resp.GetText(), err
}

// compressRequest also returns each message's JSON.
func compressRequest[M any](messages []M, budget int32, options *pb.CompressRequest) (*pb.CompressRequest, []string, error) {
	if budget < 1 {
		return nil, nil, invalidField("context.token_budget", "must be at least 1")
	}
	encoded := make([]string, len(messages))
	for i, message := range messages {
		data, err := json.Marshal(message)
		if err != nil {
			return nil, nil, invalidField(fmt.Sprintf("messages[%d]", i), "can't be written as JSON: "+err.Error())
		}
		encoded[i] = string(data)
	}
	req := &pb.CompressRequest{Context: &pb.ContextStrategy{}}
	proto.Merge(req, options)
	req.Context.TokenBudget, req.Messages, req.MessagesJson, req.MediaRefs = budget, nil, asList(encoded), true
	return req, encoded, nil
}

func asList(encoded []string) []byte { return []byte("[" + strings.Join(encoded, ",") + "]") }

// restoreMedia copies back data that the server left out of its reply.
func restoreMedia(message []byte, original string, ref *pb.MediaRef) ([]byte, error) {
	path := strings.Join(ref.GetPath(), ".")
	return sjson.SetRawBytes(message, path, []byte(gjson.Get(original, path).Raw))
}

func invalidField(field, problem string) error {
	return &Error{Code: codes.InvalidArgument, Reason: "INVALID_FIELD", Field: field, Message: field + ": " + problem}
}
