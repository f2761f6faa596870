package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const listing = `
input: Check every item.
eval: {expression: '"Batch " + string(step)'}
feedback: {expression: 'lists.range(step % 7 + 1).map(i, "item_" + string(step * 31 + i) + (step % 9 == 0 ? " is LOST" : " is fine")).join("\n")'}
limits: {max_steps: 40}
`

// requireReplayIsGetPrompt compares every prompt from a step on, its tiers, and where FindText finds a text.
func requireReplayIsGetPrompt(t *testing.T, engine *enginetest.Engine, run string, after int32, find string) {
	name := func(item *pb.ContextItem) string { return fmt.Sprint(item.GetStep(), item.GetRole(), item.GetId()) }
	found, err := engine.FindText(t.Context(), &pb.FindTextRequest{RunId: run, Text: strings.ToLower(find)})
	require.NoError(t, err)
	require.NotEmpty(t, found.GetShown())
	var messages []*pb.ChatMessage
	replayed, step := map[string]pb.Tier{}, after
	for reply, err := range engine.Prompts(t.Context(), &pb.ReplayPromptsRequest{RunId: run, AfterStep: after, SkipRepeats: true}) {
		require.NoError(t, err)
		messages = append(messages[:reply.GetRepeatedMessages()], reply.GetPrompt().GetMessages()...)
		reply.Prompt.Messages = messages
		step++
		for _, item := range reply.GetChanges() {
			if replayed[name(item)] = item.GetTier(); item.GetTier() == pb.Tier_TIER_FOLDED {
				delete(replayed, name(item))
			}
		}
		want, err := engine.Prompt(t.Context(), &pb.GetPromptRequest{RunId: run, Step: step})
		require.NoError(t, err)
		require.Empty(t, cmp.Diff(want.GetPrompt(), reply.GetPrompt(), protocmp.Transform(),
			protocmp.IgnoreFields(&pb.Prompt{}, "context", "previous", "messages_json")), "%s, step %d", run, step)
		tiers := map[string]pb.Tier{}
		for _, item := range want.GetItems() {
			if item.GetTier() != pb.Tier_TIER_FOLDED {
				tiers[name(item)] = item.GetTier()
			}
		}
		require.Equal(t, tiers, replayed, "%s, step %d", run, step)
		require.Equal(t, strings.Contains(fmt.Sprint(want.GetPrompt().GetMessages()), find),
			slices.ContainsFunc(found.GetShown(), func(r *pb.StepRange) bool { return r.GetFirst() <= step && step <= r.GetLast() }), "%s, step %d", run, step)
	}
	require.Equal(t, found.GetLastStep(), step)
}

func TestReplayedPromptsAreTheStoredOnes(t *testing.T) {
	engine := enginetest.New(t)
	for _, kind := range []string{"linear", "simple", "window", "mask", "distance"} {
		_, err := engine.Evaluate(t.Context(), &pb.EvaluateRequest{RunId: kind, Spec: enginetest.Spec(t, listing+"context: {"+kind+": , token_budget: 500}")})
		require.NoError(t, err)
		requireReplayIsGetPrompt(t, engine, kind, 0, "is LOST")
	}
	_, err := engine.ForkRun(t.Context(), &pb.ForkRunRequest{RunId: "distance", NewRunId: "fork", AfterStep: 25,
		Overrides: enginetest.Spec(t, "{input: Another task., context: {simple: , token_budget: 9000}}")})
	require.NoError(t, err)
	requireReplayIsGetPrompt(t, engine, "fork", 17, "Another task")
}

func TestReplayedPromptsOfAConversationAreTheStoredOnes(t *testing.T) {
	engine := enginetest.New(t)
	var replies []string
	for i := range 30 {
		replies = append(replies, fmt.Sprintf(`{tool_calls: [{name: list, arguments: {page: %d, note: "say \"hi\""}}]}`, i))
	}
	for _, kind := range []string{"window: ", "mask: ", "distance: {recall: true}"} {
		_, err := engine.Evaluate(t.Context(), &pb.EvaluateRequest{RunId: kind, Spec: enginetest.Spec(t, fmt.Sprintf(`
turns: [Check every item., Now sum up.]
eval: {script: {replies: [%s, {text: Checked.}, {text: All is well.}]}}
tools: [{name: list, expression: 'lists.range(12).map(i, "item_" + string(step * 31 + i) + (step %% 19 == 2 ? " is LOST" : " is fine")).join("\n")'}]
context: {%s, token_budget: 900}`, strings.Join(replies, ", "), kind))})
		require.NoError(t, err)
		requireReplayIsGetPrompt(t, engine, kind, 0, "is LOST")
	}
	found, err := engine.FindText(t.Context(), &pb.FindTextRequest{RunId: "mask: ", Text: `say "hi"`})
	require.NoError(t, err)
	assert.Equal(t, "30 1 arguments list", fmt.Sprint(found.GetMatchCount(), found.GetMatches()[0].GetStep(), " ", found.GetMatches()[0].GetPart(), " ", found.GetMatches()[0].GetTool()))
}

func TestSearchingRunsPagesThroughEveryMatch(t *testing.T) {
	engine := enginetest.New(t)
	for i := range 9 {
		_, err := engine.Evaluate(t.Context(), &pb.EvaluateRequest{RunId: fmt.Sprint("r", i), Spec: enginetest.Spec(t, fmt.Sprintf(
			`{input: Task %d, eval: {expression: 'step == 1 ? "Straße %d" : "done"'}, limits: {max_steps: 2}, labels: {team: t%d}}`, i, i%2, i%3))})
		require.NoError(t, err)
	}
	for query, want := range map[string]string{"straße 1": "r7 r5 r3 r1", "TEAM=t0": "r6 r3 r0", "task 4": "r4", "R8": "r8", "%": ""} {
		var ids []string
		for req, more := (&pb.SearchRunsRequest{Query: query, PageSize: 2}), true; more; more = req.GetPageToken() != "" {
			page, err := engine.SearchRuns(t.Context(), req)
			require.NoError(t, err)
			for _, summary := range page.GetRuns() {
				ids = append(ids, summary.GetRun().GetId())
			}
			req.PageToken = page.GetNextPageToken()
		}
		assert.Equal(t, want, strings.Join(ids, " "), query)
	}
}
