package suites_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// spelledOut answers an input such as "ynF" with y, then n, and then fails.
func spelledOut() func(modeltest.Request) modeltest.Response {
	var mu sync.Mutex
	asked := map[string]int{}
	return func(r modeltest.Request) modeltest.Response {
		mu.Lock()
		defer mu.Unlock()
		letter := lastMessage(r)[asked[lastMessage(r)]]
		if asked[lastMessage(r)]++; letter == 'F' {
			return modeltest.Response{Status: http.StatusBadRequest}
		}
		return modeltest.Response{Text: string(letter)}
	}
}

func figures(score *pb.Score) map[string]*pb.Estimate {
	byName := map[string]*pb.Estimate{"mean": score.GetValue()}
	for _, figure := range score.GetFigures() {
		byName[strings.TrimSpace(figure.GetReduce()+" "+figure.GetGroup())] = figure.GetValue()
	}
	return byName
}

func TestEpochsAreReducedByGroupAndFailedRunsCountAsTold(t *testing.T) {
	f := newFixture(t, spelledOut())
	const suite = `
run: {eval: {model: {name: m}}, limits: {max_steps: 1}}
scorers: [expression: answer == "y"]
epochs: 3
reduce: [mean, pass@2, pass^3]
group_by: [meta.kind]
dataset:
  samples:
    - {input: yyy, vars: {meta: '{"kind": "a"}'}}
    - {input: ynn, vars: {meta: '{"kind": "a"}'}}
    - {input: yyF, vars: {meta: '{"kind": "b"}'}}
`
	got := figures(f.run(suite)[0].GetScores()[0])
	requireMean(t, got["mean"], (1+1.0/3+1)/3, 3)
	requireMean(t, got["pass@2"], (1+2.0/3+1)/3, 3)
	requireMean(t, got["pass^3"], 0.5, 2)
	requireMean(t, got["mean a"], 2.0/3, 2)
	requireMean(t, got["pass@2 b"], 1, 1)
	require.Contains(t, got, "pass^3 b")
	require.Nil(t, got["pass^3 b"], "two runs say nothing of three")

	got = figures(f.finish(&pb.StartSuiteRequest{Scoring: parse(t, suite+"failed_runs: wrong")})[0].GetScores()[0])
	requireMean(t, got["mean"], 2.0/3, 3)
	requireMean(t, got["pass^3"], 1.0/3, 3)
	require.Len(t, f.fake.Requests(), 9)
}

func TestAMatrixSetsSingleFields(t *testing.T) {
	f := newFixture(t, echo)
	var names []string
	for _, v := range f.run(`
run: {eval: {model: {name: m, system: Be brief., temperature: 0}}, limits: {max_steps: 1}, context: {mask: , token_budget: 99}}
matrix: {eval.model.name: [a, b], context: [{window: , token_budget: 8000}, {distance: , token_budget: 8000}, simple: ]}
`, numbered(1)...) {
		names = append(names, v.GetName())
	}
	require.Equal(t, []string{
		"window,token_budget=8000,name=a", "window,token_budget=8000,name=b", "distance,token_budget=8000,name=a", "distance,token_budget=8000,name=b",
		"simple,name=a", "simple,name=b",
	}, names)
	require.Equal(t, []int{3, 3}, []int{f.asked("a")["1"], f.asked("b")["1"]})
	for _, r := range f.fake.Requests() {
		require.Equal(t, "Be brief.", r.Messages[0].GetContent())
		require.Contains(t, r.Body, "temperature")
	}
	last, err := f.GetRun(t.Context(), &pb.GetRunRequest{RunId: "s.s1.v6.e1"})
	require.NoError(t, err)
	require.Zero(t, last.GetSpec().GetContext().GetTokenBudget(), "a value replaces its whole field")
}

func TestComparingPairsSamplesByIDAndLeavesOutThoseThatChanged(t *testing.T) {
	f := newFixture(t, echo)
	run := func(id, answer string, samples []*pb.Sample) {
		spec := parse(t, "run: {limits: {max_steps: 1}, eval: {expression: '"+answer+"'}}\nscorers: [exact: , {name: aside, gate: false, exact: }]", samples...)
		_, err := f.UploadSuite(t.Context(), &pb.CreateSuiteRequest{SuiteId: id, Spec: spec})
		require.NoError(t, err)
		_, err = f.RunSuite(t.Context(), &pb.StartSuiteRequest{SuiteId: id})
		require.NoError(t, err)
	}
	run("old", `input == "1" ? "?" : input`, numbered(12))
	samples := numbered(13)
	samples[1].Input = "20"
	run("new", `int(input) > 4 ? "?" : input`, samples)

	reply, err := f.CompareSuites(t.Context(), &pb.CompareSuitesRequest{BaselineSuiteId: "old", SuiteId: "new"})
	require.NoError(t, err)
	gated, aside := reply.GetComparisons()[0], reply.GetComparisons()[1]
	requireMean(t, gated.GetDifference(), -7.0/11, 11)
	require.Equal(t, []int32{1, 8}, []int32{gated.GetFixed(), gated.GetBroken()})
	require.InDelta(t, 10.0/512, gated.GetPValue(), 1e-12)
	require.Equal(t, []bool{true, false}, []bool{gated.GetRegressed(), aside.GetRegressed()})
	require.Equal(t, []string{"5", "old.s5.v1.e1", "new.s5.v1.e1"},
		[]string{reply.GetFlips()[1].GetSampleId(), reply.GetFlips()[1].GetBaselineRunId(), reply.GetFlips()[1].GetRunId()})
	require.Regexp(t, `changed are left out: 1, the first of them "2".*only one suite has are left out: 1`, strings.Join(reply.GetWarnings(), " "))
}
