package fit_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/wirecheck"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

func TestAListThatFitsComesBackByteForByte(t *testing.T) {
	list := ` [ {"content": "Hi é <b>", "role": "user", "n": 9007199254740993} ]`
	res, err := enginetest.New(t).Compress(t.Context(), &pb.CompressRequest{MessagesJson: []byte(list), Context: &pb.ContextStrategy{TokenBudget: 100}})
	require.NoError(t, err)
	assert.Equal(t, list, string(res.GetMessagesJson()))
}

// The server remembers lists between requests and package strategies doesn't, so this also tests that cache.
func TestEachFormatIsFittedAlikeWithAndWithoutAServer(t *testing.T) {
	c := enginetest.New(t).Client
	for _, format := range chat.Formats {
		distance := &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{AllowPeek: true, Recall: true}}
		req := &pb.CompressRequest{Context: &pb.ContextStrategy{TokenBudget: 1500, Kind: distance}, Format: string(format)}
		messages := []chat.Message{chat.NewText(chat.User, "Find the key.")}
		for step := range 15 {
			id, result := fmt.Sprint("c", step), ""
			for shelf := range 30 {
				result += fmt.Sprintf("shelf %d holds item_%d_%d\n", shelf, step, shelf)
			}
			call := chat.Part{Kind: chat.ToolCall, ID: id, Name: "look", Text: fmt.Sprintf(`{"room":%d}`, step)}
			messages = append(messages, chat.Message{Role: chat.Assistant, Parts: []chat.Part{call}}, chat.NewResult(id, result, false))
			req.MessagesJson = format.Write(messages)
			res, err := c.Compress(t.Context(), req)
			require.NoError(t, err)
			require.NoError(t, wirecheck.Check(string(format), res.GetMessagesJson()))
			alone, err := strategies.Compress(req, nil)
			require.NoError(t, err)
			require.True(t, proto.Equal(alone, res), "%s, step %d:\n%v\n%v", format, step, alone, res)
			assert.Equal(t, "lineval_peek", chat.ToolName(string(res.GetPeekToolJson())))
			req.State = res.GetState()
		}
		peek := &pb.AnswerPeekRequest{History: req, Arguments: `{"id": "#2", "lines": "3"}`}
		page, err := c.AnswerPeek(t.Context(), peek)
		require.NoError(t, err)
		assert.Equal(t, "[#2 result of look room: 0, lines 3-3 of 30]\nshelf 2 holds item_0_2", page.GetText())
		alone, err := strategies.AnswerPeek(peek)
		require.NoError(t, err)
		assert.Equal(t, page.GetText(), alone.GetText())
	}
}

func TestMediaRefsKeepImagesOutOfTheReply(t *testing.T) {
	var list []object
	for range 14 {
		image := object{"type": "image_url", "image_url": object{"url": "data:image/png;base64," + strings.Repeat("AAAA", 100_000)}}
		list = append(list, say("user", []any{image}), say("assistant", "Seen."))
	}
	data, err := json.Marshal(list)
	require.NoError(t, err)
	res, err := enginetest.New(t).Compress(t.Context(), &pb.CompressRequest{MessagesJson: data, MediaRefs: true, Context: &pb.ContextStrategy{TokenBudget: 32000}})
	require.NoError(t, err)
	assert.Less(t, len(res.GetMessagesJson()), 5000)
	require.Len(t, res.GetMediaRefs(), 14)
	for _, ref := range res.GetMediaRefs() {
		assert.Equal(t, `""`, gjson.GetBytes(res.GetMessagesJson(), fmt.Sprint(ref.GetMessage(), ".", strings.Join(ref.GetPath(), "."))).Raw)
	}
}

func TestAnInvalidListIsRefusedByItsMessage(t *testing.T) {
	c := enginetest.New(t).Client
	const first = `[{"role": "user", "content": "Go."}, `
	for rest, says := range map[string]string{
		`{"role": "robot"}]`:              "messages[1].role",
		`{"role": "user", "content": 7}]`: "messages[1].content",
		`{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "x"}]}]`:               "messages[1].content[0]",
		`{"type": "function_call_output", "call_id": "x", "output": ""}]`:                           "messages[1]",
		`{"role": "assistant", "tool_calls": [{"id": "x"}]}, {"role": "user", "content": "Well?"}]`: "messages[1].tool_calls",
		`{"role": `: "isn't JSON",
	} {
		_, err := c.Compress(t.Context(), &pb.CompressRequest{MessagesJson: []byte(first + rest), Context: &pb.ContextStrategy{TokenBudget: 100}})
		assert.ErrorContains(t, err, says, rest)
	}
}

func TestAMessageThatChangesIsNeverTakenForTheLast(t *testing.T) {
	c := enginetest.New(t).Client
	req := &pb.CompressRequest{Context: &pb.ContextStrategy{TokenBudget: 400}}
	for _, extra := range []any{nil, false, 0.0, 1.0, "", "1", []any{}, []any{"a", "b"}, []any{"b", "a"}, object{}, object{"a": "b"}, object{"b": "a"}} {
		req.Messages = nil
		add(t, req, object{"role": "user", "content": "Go.", "extra": extra}, say("assistant", strings.Repeat("Hm. ", 300)), say("user", "Well?"))
		res, err := c.Compress(t.Context(), req)
		require.NoError(t, err)
		first := res.GetMessages()[0].AsMap()
		require.NotEqual(t, "Go.", first["content"], "it holds the digest, so it is made from the JSON")
		assert.Equal(t, extra, first["extra"])
		req.State = res.GetState()
	}
}
