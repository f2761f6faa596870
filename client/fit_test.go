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
