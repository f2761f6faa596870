package recording

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/modeltest"
)

func toolLoop(t *testing.T, client model.Client, tool string, failed bool) (replies []model.Reply, err error) {
	r := model.Request{Model: plain, Tools: []chat.Tool{{Name: tool}}, Messages: []chat.Message{chat.NewText(chat.User, "go")}}
	for step := range int32(3) {
		reply, err := client.Complete(model.WithIdentity(t.Context(), model.Identity{Step: step, Purpose: "eval"}), r)
		if err != nil {
			return nil, err
		}
		replies = append(replies, reply)
		r.Messages = append(append(r.Messages, reply.Messages...), chat.NewResult(reply.Calls()[0].ID, "ok", failed))
	}
	return replies, nil
}

func TestCallsWithToolsReplay(t *testing.T) {
	for _, api := range []string{model.APIChat, model.APIResponses, model.APIAnthropic} {
		config := modeltest.NewStrict(t, modeltest.Rules{MinCachedTokens: 1}, func(modeltest.Request) modeltest.Response {
			return modeltest.Response{Reasoning: "<hm>", Calls: []modeltest.ToolCall{{Name: "f", Arguments: `{"a": 1}`}}}
		}).Config()
		p := config.Providers[model.DefaultProvider]
		p.API = api
		config.Providers[model.DefaultProvider] = p
		providers, path := model.New(config), filepath.Join(t.TempDir(), "calls.jsonl")
		t.Cleanup(providers.Close)
		recorded, err := toolLoop(t, record(t, path, providers), "f", false)
		require.NoError(t, err)

		player := replay(t, path)
		assert.Equal(t, providers.Describe(plain), player.Describe(plain))
		replayed, err := toolLoop(t, player, "f", false)
		require.NoError(t, err)
		for i, want := range recorded {
			assert.Equal(t, want.Messages, replayed[i].Messages)
			assert.Positive(t, want.Usage.GetCacheWriteTokens())
			assert.True(t, proto.Equal(want.Usage, replayed[i].Usage))
		}
		_, err = toolLoop(t, player, "g", false)
		assert.ErrorContains(t, err, `tools was [{"name":"f"}] and is now [{"name":"g"}]`)
		_, err = toolLoop(t, player, "f", true)
		assert.ErrorContains(t, err, "is_error")
	}
}
