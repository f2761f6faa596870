package suites

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/modeltest"
)

func TestLikelyMistakesAreWarnedOfBeforeTheSuiteRuns(t *testing.T) {
	f := newFixture(t, func(modeltest.Request) modeltest.Response { return modeltest.Response{Status: http.StatusBadRequest} })
	f.write("data.jsonl", `{"input": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]}
		{"input": ""} {"input": "3", "level": 1} {"input": "4"} {"input": "5"}`)
	f.write("suite.yaml", `run:
  eval: {model: {name: m, system: '{{vars["a"]}}', temperature: 0, prompt: "{{input | upper}}"}}
dataset: {path: data.jsonl}
variants: [{name: other, overrides: {eval: {model: {name: n}}}}]
scorers:
  - command: {argv: [go, "{{vars.n}}"]}
  - expression: vars.level == "1"
`)
	warnings, _, _ := strings.Cut(f.exits(1, "suite", "suite.yaml").Stderr, "done")
	for _, want := range []string{
		`suite.yaml:2: run.eval.model.system: {{vars["a"]}} is sent as it is`,
		`{{input | upper}} is sent as it is`,
		`suite.yaml:6: scorers[0].command.argv[1]: {{vars.n}} is passed as it is`,
		`the variant "other" drops eval.model.prompt, eval.model.system, eval.model.temperature`,
		`1 of 5 samples (the first is "2") have no input`,
		"dataset.messages_field",
		`4 of 5 samples (the first is "1") lack the var "level"`,
		"500 model calls",
	} {
		require.Contains(t, warnings, want)
	}
	f.write("suite.yaml", askModel)
	require.NotContains(t, f.exits(1, "suite", "suite.yaml").Stderr, "warning: suite.yaml")
}

func TestAVarThatSomeSamplesLackIsRefusedUnlessItHasADefault(t *testing.T) {
	f := newFixture(t, func(modeltest.Request) modeltest.Response { return modeltest.Response{Text: "Yes."} })
	f.write("data.jsonl", `{"input": "1", "reference": "a"} {"input": "2"} {"input": "3"}`)
	const suite = `dataset: {path: data.jsonl}
scorers: [judge: {model: {name: j}, question: "Like {{vars.reference}}?"}]
run: {eval: {model: {name: m}}, limits: {max_steps: 1}`
	f.write("suite.yaml", suite+"}")
	require.Contains(t, f.exits(2, "suite", "suite.yaml").Stderr, `2 of 3 samples (the first is "2") lack the var "reference"; give it a default in run.vars`)
	require.Empty(t, f.fake.Requests())
	f.write("suite.yaml", suite+", vars: {reference: none}}")
	require.EqualValues(t, 3, f.suite().GetVariants()[0].GetScores()[0].GetValue().GetCount())
}

func TestAWithdrawnAnswerIsWarnedOfAndScoredAgainWithNoCall(t *testing.T) {
	f := newFixture(t, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: "ANSWER: B\nNo, wait.\nANSWER: D, not C"}
	})
	f.write("data.csv", "input,target\nq,D\n")
	run := func(extraction string, flags ...string) (float64, string) {
		f.write("suite.yaml", "run: {eval: {model: {name: m}}, limits: {max_steps: 1}, "+extraction+"}\ndataset: {path: data.csv}\nscorers: [exact: ]")
		out := f.exits(0, append([]string{"suite", "suite.yaml", "--json"}, flags...)...)
		return mean(f.result(out), 0), out.Stderr
	}
	score, stderr := run(`answer_pattern: 'ANSWER: (\w)'`)
	require.Zero(t, score)
	require.Contains(t, stderr, `answer_pattern matches "B" and later "D"`)
	for _, extraction := range []string{`answer_pattern: 'ANSWER: (\w)', answer_match: last`, `answer_pattern: '(\w), not'`} {
		score, stderr = run(extraction, "--rescore")
		require.InDelta(t, 1, score, 0, extraction)
		require.NotContains(t, stderr, "warning")
	}
	require.Len(t, f.fake.Requests(), 1)
}

func TestAFullDiskEndsASuiteWithItsCause(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a limit on the size of files stands in for the disk")
	}
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: strings.Repeat(lastMessage(r)+" filler ", 10_000)}
	})
	f.write("data.csv", numbered(200))
	suite := f.Command("suite", "suite.yaml", "--concurrency", "2")
	limited := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `ulimit -f 2048; exec "$@"`, "sh"}, suite.Args...)...)
	limited.Dir, limited.Env = suite.Dir, suite.Env
	printed, err := limited.CombinedOutput()
	require.ErrorContains(t, err, "exit status 1")
	require.Regexp(t, "disk|space", string(printed))
	require.Less(t, len(f.fake.Requests()), 30, "nothing more is paid for")
	require.EqualValues(t, 3, f.suite("--limit", "3").GetVariants()[0].GetRuns(), "the database is whole")
}

func TestJSONLCutsNothing(t *testing.T) {
	long := strings.Repeat("é\n", 3000)
	f := newFixture(t, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: long + "[[3]]", InputTokens: 5, OutputTokens: 2}
	})
	f.write("data.csv", "input,topic\n\""+long+"\",tax\n")
	f.write("suite.yaml", strings.Replace(askModel, "numeric: ", "judge: {model: {name: j}, question: Good, range: [1, 5]}", 1))
	var row struct {
		Input, Answer string
		Vars          map[string]string
		Seconds       float64
		Usage         struct {
			InputTokens string `json:"input_tokens"`
		}
		Messages []struct{ Role, Content string }
		Scores   []struct{ Detail string }
	}
	require.NoError(t, json.Unmarshal([]byte(f.exits(0, "suite", "suite.yaml", "--jsonl", "-").Stdout), &row))
	require.Equal(t, []string{long, long + "[[3]]", long + "[[3]]", long + "[[3]]"}, []string{row.Input, row.Answer, row.Scores[0].Detail, row.Messages[1].Content})
	require.Equal(t, []string{"tax", "5"}, []string{row.Vars["topic"], row.Usage.InputTokens})
	require.Positive(t, row.Seconds)
}

func TestTheRegressionGateFailsOnlyOnADropThatIsMoreThanChance(t *testing.T) {
	f := newFixture(t, echo)
	f.write("data.csv", numbered(20))
	wrongOn := func(first string) {
		f.write("suite.yaml", strings.Replace(askModel, "model: {name: m}", `expression: 'int(input) <= `+first+` ? "0" : input'`, 1))
	}
	wrongOn("0")
	f.suite("--id", "good", "--label", "branch=main")
	gated := strings.Fields("suite suite.yaml --baseline branch=main --fail-on-regression")
	wrongOn("3")
	require.Contains(t, f.exits(0, gated...).Stdout, "may be chance (p = 0.12)")
	wrongOn("6")
	require.Contains(t, f.exits(1, append(gated, "--id", "bad")...).Stderr, "default.numeric has dropped from 1.000 to 0.700")
	require.Regexp(t, `broken +6 +default +numeric +1 +0 +good.s6.v1.e1 +bad.s6.v1.e1`, f.exits(0, "compare", "good", "bad:default").Stdout)
	f.exits(0, "compare", "bad", "good", "--fail-on-regression")
	require.NotContains(t, f.exits(0, "suites", "--label", "branch=main").Stdout, "bad")

	f.write("data.csv", "input,target\n77,77\n")
	require.Contains(t, f.exits(1, gated...).Stderr, "can't be tested for a regression")
	require.Contains(t, f.exits(2, "suite", "suite.yaml", "--baseline", "lost").Stderr, `no suite has the id "lost"`)
}
