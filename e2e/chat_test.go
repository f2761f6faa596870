//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func numbered(req modeltest.Request) modeltest.Response {
	return modeltest.Response{Text: fmt.Sprint(req.Model, req.Index)}
}

func TestARunStartsFromAChatAndTakesGivenTurns(t *testing.T) {
	for _, api := range apis {
		e, fake := startStrict(t, modeltest.Rules{}, numbered)
		run := e.run(`{eval: {model: {name: m, provider: ` + api + `, system: "Be {{vars.how}}."}}, vars: {how: brief}, input: "And?", turns: ["", "{{input}}"],
			messages: [{role: user, content: Hi}, {role: assistant, content: [{type: tool_use, id: a, name: f, input: {}}]},
				{role: user, content: [{type: tool_result, tool_use_id: a, content: "7"}]}, {role: assistant, content: Seven.}]}`)
		assert.Equal(t, answered, run.GetStopReason(), run.GetError())
		assert.Equal(t, []string{
			"system: Be brief.", "user: Hi", "tool: 7", "assistant: Seven.", "user: And?", "assistant: m0", "user: [… empty]", "assistant: m1", "user: {{input}}",
		}, spoken(fake.Requests()[2].Messages), api)
	}
}

func TestAForkOfAnAnsweredRunTakesNewTurns(t *testing.T) {
	e, fake := startStrict(t, modeltest.Rules{}, numbered)
	run := e.run(`{eval: {model: {name: m}}, turns: [a, b]}`)
	assert.Equal(t, "a", e.steps(run.GetId())[0].GetOpening())
	for overrides, want := range map[string]string{
		`turns: [c]`: "user: c", `turns: [a, b, d]`: "user: d", `{feedback: {expression: "'not ' + output"}, limits: {max_steps: 3}}`: "user: not m1",
	} {
		fork, err := e.ForkRun(t.Context(), &pb.ForkRunRequest{RunId: run.GetId(), AfterStep: 2, Overrides: enginetest.Spec(t, overrides)})
		require.NoError(t, err)
		require.EqualValues(t, 3, fork.GetRun().GetStepCount())
		sent := chat(fake.Requests()[len(fake.Requests())-1].Messages)
		assert.Equal(t, []string{"user: a", "assistant: m0", "user: b", "assistant: m1", want}, sent)
		assert.Equal(t, sent, chat(e.prompt(fork.GetRun().GetId(), 3).GetPrompt().GetMessages()))
	}
}

func TestTheSimulatedUserSeesTheWholeChatFlippedAndNoTools(t *testing.T) {
	script := []modeltest.Response{
		{Text: "Where is my order?"}, {Text: "Let me look.", Calls: []modeltest.ToolCall{{Name: "look"}}}, {Text: "Which one?"},
		{Text: "Number 7."}, {Text: "It comes today."}, {Text: "Thanks. [END]"},
	}
	for _, api := range apis {
		e, fake := startStrict(t, modeltest.Rules{Mistral: true}, func(req modeltest.Request) modeltest.Response { return script[req.Index] })
		run := e.run(`{input: a late order, eval: {model: {name: agent, provider: ` + api + `, system: SECRET}}, tools: [{name: look, expression: "'SECRET'"}],
			context: {linear: {}}, feedback: {user: {model: {name: user, provider: ` + api + `}, persona: "You have {{input}}.", opens: true}}}`)
		require.Equal(t, pb.StopReason_STOP_REASON_USER_ENDED, run.GetStopReason(), run.GetError())
		assert.Equal(t, "It comes today.", run.GetOutput())
		assert.EqualValues(t, 6, run.GetUsage().GetModelCalls())
		assert.Equal(t, []string{"system: SECRET", "user: Where is my order?"}, chat(fake.Requests()[1].Messages))

		last := fake.Requests()[5]
		assert.Regexp(t, `(?s)^system: .*\[END\].*You have a late order\.$`, chat(last.Messages)[0])
		assert.Equal(t, []string{
			"user: (It is your turn to write.)", "assistant: Where is my order?", "user: Let me look.\n\nWhich one?", "assistant: Number 7.", "user: It comes today.",
		}, chat(last.Messages)[1:])
		assert.NotContains(t, string(last.Raw), "SECRET")
		assert.Empty(t, last.Tools)
		assert.Equal(t, chat(last.Messages), chat(e.prompt(run.GetId(), 3, feedback).GetPrompt().GetMessages()))
	}
}

func TestASimulatedUserWithASmallWindowGetsAFittedChat(t *testing.T) {
	e, fake := startStrict(t, modeltest.Rules{Window: 600}, numbered)
	run := e.run(`{input: Hello., eval: {expression: "lists.range(30).map(i, 'fact %d'.format([i * step])).join('\\n')"},
		feedback: {user: {model: {name: u}}}, limits: {max_steps: 12}}`)
	require.EqualValues(t, 12, run.GetStepCount(), run.GetError())
	for i, sent := range fake.Requests() {
		assert.Equal(t, chat(sent.Messages), chat(e.prompt(run.GetId(), i+1, feedback).GetPrompt().GetMessages()))
	}
}

func TestFeedbackAnswersOnlyRepliesWithNoCalls(t *testing.T) {
	e, _ := startStrict(t, modeltest.Rules{}, func(req modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: strings.Join(chat(req.Messages), "")}
	})
	const spec = `{input: Go., turns: [More.], tools: [{name: t, expression: "1"}], feedback: %s,
		eval: {script: {replies: [{text: a}, {tool_calls: [{name: t}]}, {text: b}]}}}`
	for given, want := range map[string]string{
		`{script: {outputs: [first]}}`:         "first",
		`{user: {script: [first]}}`:            "first",
		`{expression: "previous + output"}`:    "1b",
		`{command: {argv: [tr, b, c]}}`:        "c",
		`{model: {name: m}}`:                   "user: Input:\nGo.\n\nOutput:\nb",
		`{client: {prompt: "{{transcript}}"}}`: "[user]\nGo.\n[assistant]\na\n[user]\nMore.\n[assistant]\nt({})\n[tool]\n1",
	} {
		run := e.run(fmt.Sprintf(spec, given))
		if pending := run.GetPending(); pending != nil {
			run = e.advance(&pb.AdvanceRequest{RunId: run.GetId(), Step: 3, Role: feedback, Text: pending.GetMessages()[0].GetContent()})
		}
		steps := e.steps(run.GetId())
		require.Len(t, steps, 3, run.GetError())
		assert.Equal(t, []string{"More.", "", want}, []string{steps[0].GetFeedback(), steps[1].GetFeedback(), steps[2].GetFeedback()})
	}
}

func TestAWatcherGetsTheTextAsItComes(t *testing.T) {
	const text = "A reply that comes in several pieces, one after another."
	seen := []chan struct{}{make(chan struct{}), make(chan struct{})}
	e, _ := startStrict(t, modeltest.Rules{}, func(req modeltest.Request) modeltest.Response {
		// Each attempt stalls until the watcher has its start, and the first then breaks off.
		return modeltest.Response{Text: text, BeforeEvent: func(event int) bool {
			if event == 2 {
				<-seen[req.Index]
			}
			return event < 2 || req.Index > 0
		}}
	})
	stream, err := e.WatchRun(t.Context(), &pb.WatchRunRequest{RunId: e.background(`{turns: [Hi], eval: {model: {name: m}}}`), Deltas: true})
	require.NoError(t, err)
	var written string
	for attempt := 0; ; {
		event, err := stream.Recv()
		require.NoError(t, err)
		if event.GetStep() != nil {
			assert.Equal(t, 2, attempt)
			break
		}
		if delta := event.GetDelta(); delta != nil && (written == "" || delta.GetRestart()) {
			close(seen[attempt])
			written, attempt = "", attempt+1
		}
		written += event.GetDelta().GetText()
	}
	assert.Equal(t, text, written)
}
