package recording

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The file was recorded by the binary of commit 2723200, and is never rewritten.
func TestAReleasedRecordingReplays(t *testing.T) {
	player := replay(t, "testdata/2723200.jsonl")
	extra, err := structpb.NewStruct(map[string]any{"top_p": 0.5})
	require.NoError(t, err)
	m := &pb.ModelEval{Name: "m", Temperature: new(0.0), Seed: new(int32(0)), MaxOutputTokens: 50, ExtraBody: extra}
	assert.Equal(t, model.Info{Window: 4096, Priced: true, Format: chat.OpenAI}, player.Describe(m))

	text := `Say <one> thing, "é".`
	for step, inputTokens := range []int64{43, 139} {
		ctx := model.WithIdentity(t.Context(), model.Identity{Step: int32(step + 1), Purpose: "eval"})
		reply, err := player.Complete(ctx, model.TextRequest(m, []*pb.ChatMessage{{Role: "system", Content: "Be brief."}, {Role: "user", Content: text}}))
		require.NoError(t, err)
		assert.Equal(t, inputTokens, reply.Usage.GetInputTokens())
		require.Len(t, reply.Messages, 1)
		assert.Equal(t, reply.Text, reply.Messages[0].Text())
		text = reply.Text
	}
}
