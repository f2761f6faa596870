package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sashabaranov/go-openai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestFitKeepsAnSDKsChatWithinItsBudget(t *testing.T) {
	c := enginetest.New(t).Client
	chat := []openai.ChatCompletionMessage{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "Find the key."}}
	var before []openai.ChatCompletionMessage
	options, compactions := &pb.CompressRequest{}, 0
	for step := range 20 {
		id := fmt.Sprint("call", step)
		chat = append(chat,
			openai.ChatCompletionMessage{Role: "assistant", ToolCalls: []openai.ToolCall{{ID: id, Type: "function", Function: openai.FunctionCall{Name: "look", Arguments: "{}"}}}},
			openai.ChatCompletionMessage{Role: "tool", ToolCallID: id, Content: strings.Repeat(fmt.Sprintf("room %d is empty\n", step), 10)})
		fitted, reply, err := client.Fit(t.Context(), c, chat, 700, options)
		require.NoError(t, err)
		assert.LessOrEqual(t, reply.GetPrompt().GetTokenCount(), int32(700))
		assert.Equal(t, chat[0], fitted[0])
		assert.Equal(t, "Be brief.", reply.GetMessages()[0].AsMap()["content"])
		assert.Equal(t, chat[len(chat)-2:], fitted[len(fitted)-2:])
		if reply.GetCompacted() {
			compactions++
		} else {
			assert.Equal(t, append(before, chat[len(chat)-len(fitted)+len(before):]...), fitted)
		}
		before, options.State = fitted, reply.GetState()
	}
	assert.True(t, compactions > 0 && compactions < 10, "%d compactions", compactions)

	_, _, err := client.Fit(t.Context(), c, []string{"hello"}, 700, nil)
	requireOneLine(t, err, "INVALID_FIELD", "messages[0]")
	_, _, err = client.Fit(t.Context(), c, chat, 0, nil)
	requireOneLine(t, err, "INVALID_FIELD", "token_budget")
}

func TestFitKeepsImagesAndAnswersPeeks(t *testing.T) {
	c := enginetest.New(t).Client
	type object = map[string]any
	image := object{"type": "image", "source": object{"type": "base64", "media_type": "image/png", "data": strings.Repeat("AAAA", 1000)}}
	chat := []object{{"role": "user", "content": []any{image}}}
	for room := range 12 {
		id, result := fmt.Sprint("c", room), ""
		for shelf := range 30 {
			result += fmt.Sprintf("<shelf %d> holds item_%d_%d\n", shelf, room, shelf)
		}
		chat = append(chat,
			object{"role": "assistant", "content": []any{object{"type": "tool_use", "id": id, "name": "look", "input": object{"room": room}}}},
			object{"role": "user", "content": []any{object{"type": "tool_result", "tool_use_id": id, "content": result}}})
	}
	options := &pb.CompressRequest{Context: &pb.ContextStrategy{Kind: &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{AllowPeek: true}}}}
	fitted, reply, err := client.Fit(t.Context(), c, chat, 4000, options)
	require.NoError(t, err)
	assert.Contains(t, fitted[0]["content"], image)
	assert.Contains(t, reply.GetMessages()[0].AsMap()["content"], image)
	assert.Contains(t, string(reply.GetPeekToolJson()), "input_schema")
	const hidden = "<shelf 17> holds item_0_17"
	require.NotContains(t, fmt.Sprint(fitted), hidden)

	options.State = reply.GetState()
	page, err := client.AnswerPeek(t.Context(), c, chat, 4000, options, `{"query": "item_0_17"}`)
	require.NoError(t, err)
	assert.Contains(t, page, hidden)
}
