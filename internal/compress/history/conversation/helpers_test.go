package conversation_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type object = map[string]any

func start(t testing.TB, format chat.Format, kind string, budget int) *conversation.Conversation {
	strategy := &pb.ContextStrategy{}
	require.NoError(t, protojson.Unmarshal(fmt.Appendf(nil, `{%s, "token_budget": %d}`, kind, budget), strategy))
	c, err := conversation.New(conversation.Options{Strategy: strategy, Format: format})
	require.NoError(t, err)
	return c
}

// fit stands in for a compressor's model, which keeps a text's first line or writes a gist.
func fit(t testing.TB, c *conversation.Conversation) conversation.Fitted {
	fitted, err := c.FitWith(conversation.Limits{}, func(r *compact.Request) (compact.Result, error) {
		if r.Distill == nil {
			return compact.Result{Text: "A gist."}, nil
		}
		return compact.Result{Distilled: &pb.DistillResponse{Kept: []*pb.Span{{First: 1, Last: 1}}}}, nil
	})
	require.NoError(t, err)
	return fitted
}

func exchange(id, tool string, arguments object, result string) (chat.Part, chat.Message) {
	encoded, _ := json.Marshal(arguments)
	return chat.Part{Kind: chat.ToolCall, ID: id, Name: tool, Text: string(encoded)}, chat.NewResult(id, result, false)
}

// call appends a step of one call, and fits it.
func call(t testing.TB, c *conversation.Conversation, tool string, arguments object, result string) conversation.Fitted {
	part, answer := exchange(fmt.Sprint("call_", c.Len()), tool, arguments, result)
	c.Append(chat.Message{Role: chat.Assistant, Parts: []chat.Part{part}}, answer)
	return fit(t, c)
}

// read is a step that reads a file of about 12 tokens a line.
func read(t testing.TB, c *conversation.Conversation, n, lines int) conversation.Fitted {
	return call(t, c, "read_file", object{"path": fmt.Sprintf("src/module_%d.py", n)}, source(n, lines))
}

func source(n, lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "rate_%d_%d = lookup(%d)\n", n, i, n*i)
	}
	return text.String()
}

func say(c *conversation.Conversation, role chat.Role, text string) {
	c.Append(chat.NewText(role, text))
}

func picture(t testing.TB, width, height int) []byte {
	var data bytes.Buffer
	require.NoError(t, (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&data, image.NewGray(image.Rect(0, 0, width, height))))
	return data.Bytes()
}

func textOf(messages []chat.Message) string {
	var text strings.Builder
	for _, m := range messages {
		for p := range m.All() {
			text.WriteString(p.Text + "\n")
		}
	}
	return text.String()
}

func raws(messages []chat.Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Raw)
	}
	return all
}

// recount counts a list from its bytes.
func recount(t testing.TB, format chat.Format, list []byte) (total int) {
	counter, err := tokens.Get("")
	require.NoError(t, err)
	messages, err := format.Read(list)
	require.NoError(t, err)
	for _, m := range messages {
		total += m.Tokens(counter)
	}
	return total
}
