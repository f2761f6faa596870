package suites

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
)

func TestAKilledSuiteResumesAndReplays(t *testing.T) {
	result := killResumeAndReplay(t, 60, echo, func(f *fixture) []string {
		f.write("data.csv", numbered(60))
		return []string{"suite", "suite.yaml"}
	})
	require.InDelta(t, 1, mean(result, 0), 0)
	require.EqualValues(t, 60, result.GetVariants()[0].GetUsage().GetModelCalls())
}

func TestAKilledServerResumesItsSuite(t *testing.T) {
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		reply := echo(r)
		reply.Hang = r.Index == 2
		return reply
	})
	server := f.Serve()
	id := strings.TrimSpace(f.exits(0, "suite", "suite.yaml", "--server", server.Address, "--background", "--concurrency", "1").Stdout)
	enginetest.Eventually(t, func() bool { return len(f.fake.Requests()) == 3 })
	server.Kill()
	server = f.Serve()
	enginetest.Eventually(t, func() bool { return len(f.fake.Requests()) == 5 })
	require.InDelta(t, 1, mean(f.suite("--server", server.Address, "--id", id), 0), 0)
	require.Len(t, f.fake.Requests(), 5)
}

func TestAFinishedSuiteRunsAnewUnlessItIsAskedFor(t *testing.T) {
	var broken atomic.Bool
	broken.Store(true)
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		if lastMessage(r) == "2" && broken.Load() {
			return modeltest.Response{Status: http.StatusBadRequest}
		}
		return echo(r)
	})
	require.Contains(t, f.exits(2, "suite", "suite.yaml", "--rescore").Stderr, "no stored results")
	first, second := f.suite(), f.suite()
	require.Equal(t, first.GetId()+"-2", second.GetId())
	require.Len(t, f.fake.Requests(), 8)
	require.Contains(t, f.exits(0, "suite", "suite.yaml", "--id", first.GetId()).Stderr, "has already finished")
	require.Contains(t, f.exits(2, "suite", "suite.yaml", "--id", first.GetId(), "--epochs", "2").Stderr, "choose another --id")

	broken.Store(false)
	retried := f.suite("--retry-failed")
	require.Equal(t, second.GetId(), retried.GetId())
	require.Zero(t, retried.GetVariants()[0].GetFailed())
	require.Len(t, f.fake.Requests(), 9)

	f.write("suite.yaml", strings.Replace(askModel, "numeric", "exact", 1))
	noProvider := f.offline()
	noProvider.DB = f.DB
	rescored := noProvider.suite("--rescore")
	require.Equal(t, "exact", rescored.GetVariants()[0].GetScores()[0].GetScorer())
	require.Zero(t, mean(rescored, 0))

	f.exits(0, "suites", "delete", second.GetId())
	listed := f.exits(0, "suites").Stdout
	require.Contains(t, listed, first.GetId())
	require.NotContains(t, listed, second.GetId())
}

func TestReplayRepeatsEachEpochAndNamesAMiss(t *testing.T) {
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		if r.Model == "judge" {
			return modeltest.Response{Text: []string{"yes", "no", "hm"}[r.Index%3]}
		}
		return modeltest.Response{Text: fmt.Sprint(r.Index % 5), InputTokens: r.Index + 1}
	})
	suite := strings.Replace(askModel, "numeric: ", "numeric: , judge: {model: {name: judge}, question: Right}", 1) + "epochs: 3\n"
	f.write("suite.yaml", suite)
	recorded := f.exits(0, "suite", "suite.yaml", "--record", "calls.jsonl", "--csv", "-")
	calls := len(f.fake.Requests())
	require.Equal(t, recorded.Stdout, f.offline().exits(0, "suite", "suite.yaml", "--replay", "calls.jsonl", "--csv", "-").Stdout)

	f.write("data.csv", strings.Replace(numbered(4), "3,3", "3 apples,3", 1))
	missed := f.exits(1, "suite", "suite.yaml", "--replay", "calls.jsonl", "-q").Stderr
	require.Regexp(t, `step 1.*sample "?3|sample "?3.*step 1`, missed)
	require.Contains(t, missed, "apples")
	require.Len(t, f.fake.Requests(), calls)
	f.exits(2, "suite", "suite.yaml", "--replay", "calls.jsonl", "--server", "127.0.0.1:1")
}

func TestRunRecordsAndReplaysPastTheDistillCache(t *testing.T) {
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		if r.Model == "chooser" {
			return modeltest.Response{Text: "1"}
		}
		return modeltest.Response{Text: strings.Repeat("a line of the output\n", 12) + fmt.Sprint(len(lastMessage(r)))}
	})
	f.write("run.yaml", `
eval: {model: {name: m}}
context: {distance: {compressor: {distill: {name: chooser}}}, token_budget: 200}
limits: {max_steps: 5}`)
	f.exits(0, "run", "run.yaml", "--input", "go")
	uncached := len(f.fake.Requests())
	require.Greater(t, uncached, 5, "the chooser was asked")
	recorded := f.exits(0, "run", "run.yaml", "--input", "go", "--record", "calls.jsonl")
	require.GreaterOrEqual(t, len(f.fake.Requests()), 2*uncached)
	require.Equal(t, recorded.Stdout, f.offline().exits(0, "run", "run.yaml", "--input", "go", "--replay", "calls.jsonl").Stdout)
	require.Contains(t, f.offline().exits(1, "run", "run.yaml", "--input", "stop", "--replay", "calls.jsonl").Stderr, "step 1")
}
