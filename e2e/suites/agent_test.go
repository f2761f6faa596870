package suites

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// agentSuite writes a suite of the agent in TestMain. Each sample says what that does.
func (f *fixture) agentSuite(run, rest string, samples ...string) {
	self, err := os.Executable()
	require.NoError(f.t, err)
	f.write("data.csv", "input,does\nRead on.,"+strings.Join(samples, "\nRead on.,")+"\n")
	f.write("suite.yaml", fmt.Sprintf(`run:
  eval: {agent: {argv: [%q], env: {AGENT_DOES: "{{vars.does}}"}}}
  %s
dataset: {path: data.csv}
%s`, self, run, rest))
}

const scoreDone = "scorers: [expression: output == 'ALL DONE']"

func (f *fixture) rows(code int, flags ...string) (rows []*pb.SampleResult) {
	f.t.Helper()
	for line := range strings.Lines(f.exits(code, append([]string{"suite", "suite.yaml", "--jsonl", "-"}, flags...)...).Stdout) {
		rows = append(rows, &pb.SampleResult{})
		require.NoError(f.t, protojson.Unmarshal([]byte(line), rows[len(rows)-1]))
	}
	return rows
}

func (f *fixture) runCount() int {
	list := &pb.ListRunsResponse{}
	require.NoError(f.t, protojson.Unmarshal([]byte(f.exits(0, "runs", "--json").Stdout), list))
	return len(list.GetRuns())
}

func TestAnAgentIsHeldToEachStrategyAndScoredOnItsWholeHistory(t *testing.T) {
	const calls, budget = 8, 2000
	f := newFixture(t, echo)
	f.fake = modeltest.NewStrict(t, modeltest.Rules{Window: budget + 100}, agenttest.Task{Calls: calls}.Reply)
	f.Env = append(f.Env, "OPENAI_BASE_URL="+f.fake.URL)
	f.agentSuite("workspace: {}", fmt.Sprintf(`matrix:
  context: [window: , mask: , distance: ]
  context.token_budget: [%d]
  eval.agent.env.AGENT_API: [chat, responses, anthropic]
scorers:
  - expression: output == 'ALL DONE' && transcript.contains(%q)
  - trajectory: {calls: [{name: read, at_least: %d, at_most: %[3]d}]}
  - file: {path: result.txt, equals: "{{input}}"}
`, budget, agenttest.Secret(2), calls), "work write")

	rows := f.rows(0, "--model", "chosen")
	require.Len(t, rows, 9)
	var recorded, billed int64
	for _, row := range rows {
		require.Empty(t, row.GetError(), row.GetVariant())
		require.EqualValues(t, calls+1, row.GetSteps(), row.GetVariant())
		for _, score := range row.GetScores() {
			require.True(t, score.GetPassed(), "%s: %v", row.GetVariant(), score)
		}
		recorded += row.GetUsage().GetInputTokens()
	}
	require.Empty(t, f.fake.Refusals())
	for i, r := range f.fake.Requests() {
		require.Equal(t, []string{"chosen", "Bearer " + modeltest.Key}, []string{r.Model, r.Header.Get("Authorization")})
		billed += int64(f.fake.Billed()[i].Input)
	}
	require.Equal(t, billed, recorded)
	require.Equal(t, len(rows), f.runCount(), "a conversation is stored once")
	require.Contains(t, f.exits(0, "show", rows[8].GetRunId(), "--step", strconv.Itoa(calls+1)).Stdout, agenttest.Secret(calls))
}

func TestAnAgentGetsAKeyOfItsOwnThatOnlyCallsModels(t *testing.T) {
	f := newFixture(t, agenttest.Task{}.Reply)
	f.agentSuite("", scoreDone, "print-keys", "print-keys", "use-wrong-key", "upload")
	rows := f.rows(0)
	require.Regexp(t, `^lineval-\w+ lineval-\w+$`, rows[0].GetOutput())
	require.NotEqual(t, rows[0].GetOutput(), rows[1].GetOutput())
	require.Contains(t, rows[0].GetWarnings()[0], "made no model call")
	require.Contains(t, rows[2].GetOutput(), "401")
	require.Contains(t, rows[3].GetOutput(), "403")
	require.Empty(t, f.fake.Requests())
}

func TestALimitEndsAnAgentWhichIsStillScored(t *testing.T) {
	f := newFixture(t, agenttest.Task{Calls: 50}.Reply)
	f.agentSuite("limits: {max_steps: 3}", scoreDone, "work")
	row := f.rows(0)[0]
	require.Equal(t, pb.StopReason_STOP_REASON_MAX_STEPS, row.GetStopReason())
	require.Equal(t, "Now number 3.", row.GetOutput())
	require.Equal(t, new(0.0), row.GetScores()[0].Value)
	require.Len(t, f.fake.Requests(), 3)
}

func TestAnAgentsCallsArePricedAndHeldToACost(t *testing.T) {
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		reply := agenttest.Task{Calls: 50}.Reply(r)
		reply.InputTokens, reply.OutputTokens = 1000, 100
		return reply
	})
	f.write("prices.yaml", "providers: {default: {models: {m: {input_price: 100, output_price: 1000}}}}")
	f.agentSuite("limits: {max_cost_usd: 0.5}", scoreDone, "work")
	row := f.rows(0, "--config", "prices.yaml")[0]
	require.Equal(t, pb.StopReason_STOP_REASON_MAX_COST, row.GetStopReason())
	require.InDelta(t, 3*0.2, row.GetUsage().GetCostUsd(), 1e-9)
	require.Contains(t, f.rows(1, "--config", "prices.yaml", "--model", "unpriced")[0].GetError(), "has no price")
}

func TestAnAgentThatCouldNotWorkIsFailedAndNotWrong(t *testing.T) {
	f := newFixture(t, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Status: http.StatusTooManyRequests, Text: "No quota for " + modeltest.Key}
	})
	f.agentSuite("context: {window: , token_budget: 1000}", scoreDone+"\nmatrix: {eval.agent.env.AGENT_API: [responses]}", "crash", "work-quietly", "refer-back", "work")
	rows := f.rows(1)
	for i, want := range []string{"exited with code 1: out of ideas", "429", "previous_response_id", "429"} {
		require.Contains(t, rows[i].GetError(), want)
		require.NotContains(t, rows[i].GetError(), modeltest.Key)
		require.Empty(t, rows[i].GetScores())
	}
}

func TestAnAgentsOtherConversationsCountAndGoWithIt(t *testing.T) {
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		task := agenttest.Task{Calls: 3}
		if strings.Contains(string(r.Raw), "Do a part.") {
			task.Call = func(n int) (string, string) { return "read", fmt.Sprintf(`{"n":%d}`, 100+n) }
		}
		return task.Reply(r)
	})
	f.agentSuite("", "scorers: [trajectory: {calls: [{name: read, arguments: {n: 101}}, {name: read, arguments: {n: 3}}]}]", "delegate work")
	row := f.rows(0, "--id", "s")[0]
	require.True(t, row.GetScores()[0].GetPassed(), row.GetScores()[0].GetDetail())
	require.Equal(t, agenttest.Done, row.GetOutput())
	require.Equal(t, []int32{4, 6}, []int32{row.GetSteps(), row.GetUsage().GetModelCalls()})
	require.Equal(t, 2, f.runCount())
	f.exits(0, "suites", "delete", "s")
	require.Zero(t, f.runCount())
}

func TestAKilledSuiteStartsItsAgentAfresh(t *testing.T) {
	reply, held, _ := modeltest.HoldAt(2, agenttest.Task{Calls: 3}.Reply)
	f := newFixture(t, reply)
	f.agentSuite("", scoreDone, "work")
	first := f.Command("suite", "suite.yaml")
	require.NoError(t, first.Start())
	<-held
	require.NoError(t, first.Process.Kill())
	require.Error(t, first.Wait())

	row := f.rows(0)[0]
	require.True(t, row.GetScores()[0].GetPassed())
	require.Equal(t, []int32{4, 4}, []int32{row.GetSteps(), row.GetUsage().GetModelCalls()})
	require.Equal(t, 1, f.runCount())
}

func TestWhatAnAgentCannotDoIsRefusedBeforeItStarts(t *testing.T) {
	f := newFixture(t, agenttest.Task{}.Reply)
	f.agentSuite("stop: {equals: x}", scoreDone, "work")
	require.Contains(t, f.exits(2, "suite", "suite.yaml").Stderr, "run.stop: can't be set beside eval.agent")
	f.agentSuite("", scoreDone, "work")
	require.Contains(t, f.exits(2, "suite", "suite.yaml", "--record", "calls.jsonl").Stderr, "can't be recorded")
	require.Contains(t, f.Run("suite", "suite.yaml", "--server", f.Serve().Address).Stderr, "--allow-command")
	require.Empty(t, f.fake.Requests())
}
