package client_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestARecordedLoopFinishesATaskInItsBudgetThroughARestart(t *testing.T) {
	for _, format := range chat.Formats {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			const budget = 4000
			task := agenttest.Task{Calls: 20, PeekBefore: []int{15}, PeekBeside: []int{18}, Thinks: true}
			fake, engine := modeltest.NewStrict(t, modeltest.Rules{Window: budget, AnySignature: true}, task.Reply), enginetest.New(t)
			model := agenttest.New(fake.Root, format, "Read every file.")
			model.Tools = append(model.Tools, client.PeekTool)
			raws := func(messages ...chat.Message) (all []json.RawMessage) {
				for _, m := range format.Convert(messages) {
					all = append(all, json.RawMessage(m.Raw))
				}
				return all
			}
			options := &client.RecordOptions{RunID: "r", Tools: []json.RawMessage{json.RawMessage(format.WriteTool(chat.Tool{Name: "read"}))}, Format: string(format)}
			loop, history := client.Record[json.RawMessage](engine.Client, budget, options), raws(chat.NewText(chat.User, "Read every file."))
			loop.Add(history...)

			var compactions []int
			for step, calls := 0, 1; calls > 0; step++ {
				if step == 12 {
					engine.Restart()
					loop = client.Record[json.RawMessage](engine.Client, budget, options)
					loop.Add(history...)
				}
				messages, fitted, err := loop.Fit(t.Context())
				require.NoError(t, err)
				if fitted.GetCompacted() {
					compactions = append(compactions, step)
				}
				model.Messages = nil
				for _, m := range messages {
					model.Messages = append(model.Messages, string(m))
				}
				reply, err := model.Ask(t.Context())
				require.NoError(t, err)
				loop.AddReply(json.RawMessage(gjson.Get(model.Reply, "usage").Raw), raws(reply.Messages...)...)
				var results []chat.Message
				for _, call := range chat.PartsOf(chat.ToolCall, reply.Messages...) {
					text := agenttest.Output(int(gjson.Get(call.Text, "n").Int()))
					if call.Name == client.PeekTool {
						text, err = loop.Peek(t.Context(), call.Text)
						require.NoError(t, err)
						assert.Contains(t, text, agenttest.Secret(2))
					}
					results = append(results, chat.NewResult(call.ID, text, false))
				}
				loop.Add(raws(results...)...)
				history, calls = append(append(history, raws(reply.Messages...)...), raws(results...)...), len(results)
			}

			run, err := loop.Finish(t.Context())
			require.NoError(t, err)
			assert.Empty(t, fake.Refusals())
			assert.Len(t, agenttest.PeekAnswers(fake.Requests()), 2)
			assert.NotEmpty(t, compactions)
			assert.Equal(t, compactions, agenttest.Edits(fake.Requests()))
			assert.EqualValues(t, len(fake.Requests()), run.GetStepCount())
			assert.Equal(t, pb.StopReason_STOP_REASON_ANSWERED, run.GetStopReason())
			assert.Less(t, run.GetSavings().GetFitted().GetInputTokens(), run.GetSavings().GetWhole().GetInputTokens())
		})
	}
}

func TestARecordedLoopSaysWhatIsWrong(t *testing.T) {
	c := enginetest.New(t).Client
	fit := func(id string, budget int32, messages ...any) error {
		loop := client.Record[any](c, budget, &client.RecordOptions{RunID: id})
		loop.Add(messages...)
		_, _, err := loop.Fit(t.Context())
		return err
	}
	user := func(text string) any { return map[string]string{"role": "user", "content": text} }
	assert.ErrorContains(t, fit("a", 0, user("Hi")), "token_budget")
	assert.ErrorContains(t, fit("a", 100), "no message")
	assert.ErrorContains(t, fit("a", 100, user("Hi"), func() {}), "messages[1]")
	assert.ErrorContains(t, fit("a", 100, user("Hi"), map[string]string{"role": "tool", "tool_call_id": "x", "content": "?"}), "messages[1]")
	assert.NoError(t, fit("a", 100, user("Hello")), "what was refused left nothing")
	assert.ErrorContains(t, fit("a", 100, user("Bye")), "already has another message 0")
}
