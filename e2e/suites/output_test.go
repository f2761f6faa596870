package suites

import (
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/modeltest"
)

// mixed gets sample 1 wrong, with hostile text, and fails on sample 2.
func mixed(r modeltest.Request) modeltest.Response {
	switch lastMessage(r) {
	case "1":
		return modeltest.Response{Text: "=cmd|'<b>]]>\x1b[2J\x00 9"}
	case "2":
		return modeltest.Response{Status: http.StatusBadRequest, Text: "no such luck"}
	}
	return echo(r)
}

func TestEveryOutputTellsWrongFromFailed(t *testing.T) {
	f := newFixture(t, mixed)
	out := f.exits(0, "suite", "suite.yaml", "--csv", "out/r.csv", "--junit", "out/r.xml", "--html", "out/r.html")
	require.Regexp(t, `default +0\.667 +0\.094 to 0\.992 +3 `, out.Stdout)
	require.Contains(t, out.Stderr, "4/4 done, 1 failed")
	require.Contains(t, out.Stderr, "no such luck")
	require.NotContains(t, out.Stdout+out.Stderr, "\x1b")
	require.NotContains(t, f.read("out/r.html"), "<b>")

	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(f.read("out/r.csv"), "\uFEFF"))).ReadAll()
	require.NoError(t, err)
	require.Equal(t, []string{"sample", "variant", "epoch", "result", "score:numeric", "answer"}, rows[0][:6])
	require.Equal(t, []string{"1", "default", "1", "wrong", "0", "'=cmd|'<b>]]>\x1b[2J\x00 9"}, rows[1][:6])
	require.Equal(t, []string{"2", "default", "1", "failed", "", ""}, rows[2][:6])

	var junit struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Cases    []struct {
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	require.NoError(t, xml.Unmarshal([]byte(f.read("out/r.xml")), &junit))
	require.Equal(t, []int{4, 1, 1, 4}, []int{junit.Tests, junit.Failures, junit.Errors, len(junit.Cases)})
	require.Contains(t, junit.Cases[0].Failure, "<b>]]>")

	id := rows[1][len(rows[1])-1]
	f.exits(0, "report", id)
	require.Contains(t, f.read(id+".html"), "<title>"+id)
	suiteID, _, _ := strings.Cut(id, ".")
	require.Equal(t, f.read("out/r.csv"), f.exits(0, "report", suiteID, "--csv", "-").Stdout)
	require.Contains(t, f.exits(1, "report", "nothing").Stderr, "no suite or run")
}

func TestGatesSetTheExitCode(t *testing.T) {
	f := newFixture(t, mixed)
	f.write("suite.yaml", askModel+"variants: [name: v1.5, {name: fixed, overrides: {eval: {expression: input}}}]")
	for flags, code := range map[string]int{
		"--fail-under 0.6":             0,
		"--fail-under 0.7":             1,
		"--fail-under fixed.numeric=1": 0,
		"--fail-under fixed.numeric=1 --fail-under v1.5.numeric=1": 1,
		"--max-failed 1": 0,
		"--max-failed 0": 1,
	} {
		require.Contains(t, f.exits(code, strings.Fields("suite suite.yaml --id s "+flags)...).Stdout, "fixed", flags)
	}
	f.write("data.csv", "input,target\n2,2\n")
	require.Contains(t, f.exits(1, "suite", "suite.yaml", "--fail-under", "0").Stderr, "v1.5.numeric has no scored sample")
	f.write("suite.yaml", askModel)
	require.Contains(t, f.exits(1, "suite", "suite.yaml").Stderr, "every run failed")
}

func TestMistakesAreNamedBeforeAnyCall(t *testing.T) {
	f := newFixture(t, echo)
	f.write("answers.csv", "input,answer\n1,1\n")
	f.write("words.csv", "input,target\n1,1\n2,two\n")
	f.write("variant.yaml", askModel+"variants:\n  - name: a\n    overrides:\n      limits: {max_steps: -1}\n")
	f.write("tabs.yaml", strings.ReplaceAll(askModel, "  ", "\t"))
	f.write("fence.yaml", "```yaml\n"+askModel+"```\n")
	f.write("web.yaml", strings.Replace(askModel, "dataset: ", "dataset:\u00a0", 1))
	f.write("lost.yaml", strings.Replace(askModel, "data.csv", "lost.csv", 1))
	for args, want := range map[string]string{
		"suite.yaml --dataset answers.csv": `answers.csv: line 2: no value for the field "target", only for "input", "answer"`,
		"suite.yaml --dataset words.csv":   `words.csv: line 3: the target "two" is not a number`,
		"variant.yaml":                     "variant.yaml:9: variants[0].overrides.limits.max_steps",
		"tabs.yaml":                        "line 2 is indented with a tab",
		"fence.yaml":                       "line 1 is a Markdown code fence",
		"web.yaml":                         "web.yaml:4: a no-break space",
		"lost.yaml":                        "lost.yaml:4: dataset.path",
		"suite.yaml --fail-under default.exact=1": "only default.numeric",
		"suite.yaml --fail-under 80%":             "a number such as 0.8",
		"suite.yaml --csv ./data.csv":             "would be overwritten",
		"suite.yaml --replay none.jsonl":          "none.jsonl",
	} {
		require.Contains(t, f.exits(2, strings.Fields("suite "+args)...).Stderr, want)
	}
	require.Empty(t, f.fake.Requests())
}

func TestAVarIsFoundWhateverTheCaseOfItsColumn(t *testing.T) {
	f := newFixture(t, echo)
	f.write("suite.yaml", strings.Replace(askModel, "name: m", `name: m, prompt: "{{vars.unit price}}"`, 1))
	f.write("data.csv", "Prices\r\n\r\nInput;Unit Price;Target\r\nx;7;7\r\n")
	require.InDelta(t, 1, mean(f.suite(), 0), 0)
}

func TestADataSetLargerThanOneRequestGoesToAServer(t *testing.T) {
	f := newFixture(t, echo)
	var data strings.Builder
	for i := range 33 {
		fmt.Fprintf(&data, "%d,%d,%s\n", i, i, strings.Repeat("x", 2<<20))
	}
	f.write("data.csv", "input,target,notes\n"+data.String())
	result := f.suite("--server", f.Serve().Address)
	require.EqualValues(t, 33, result.GetVariants()[0].GetScores()[0].GetValue().GetCount())
	require.InDelta(t, 1, mean(result, 0), 0)
}

func TestKeyRecallComparesFourStrategiesAndOpensAFailingStep(t *testing.T) {
	question := regexp.MustCompile(`What is the code of (locker \w+)`)
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		if asked := question.FindStringSubmatch(lastMessage(r)); asked != nil {
			for _, message := range r.Messages {
				if _, rest, found := strings.Cut(message.GetContent(), asked[1]+" is "); found {
					return modeltest.Response{Text: "The code is " + rest[:7] + "."}
				}
			}
		}
		return modeltest.Response{Text: "Noted."}
	})
	out := f.exits(0, "suite", example(t, "key-recall.yaml"), "--model", "mine", "--limit", "3", "--json")
	result := f.result(out)
	var names []string
	for _, variant := range result.GetVariants() {
		names = append(names, variant.GetName())
	}
	require.Equal(t, []string{"simple", "window", "mask", "distance"}, names)
	require.InDelta(t, 1, mean(result, 0), 0)
	require.Less(t, mean(result, 1), 1.0)
	require.Equal(t, "mine", f.fake.Requests()[0].Model)

	hint := regexp.MustCompile(`show \S+ --step \d+`).FindString(out.Stderr)
	require.Contains(t, f.exits(0, strings.Fields(hint)...).Stdout, "What is the code of locker")

	offline := f.result(f.offline().exits(0, "suite", example(t, "key-recall-offline.yaml"), "--limit", "3", "--json"))
	require.Equal(t, []float64{1, mean(result, 1)}, []float64{mean(offline, 0), mean(offline, 1)})
}

func TestTheExamplesDataIsWhatGenerateGives(t *testing.T) {
	f := newFixture(t, echo)
	for _, task := range []string{"key-recall", "running-sum"} {
		stored, err := os.ReadFile(example(t, task+".jsonl"))
		require.NoError(t, err)
		require.Equal(t, strings.ReplaceAll(string(stored), "\r\n", "\n"), f.exits(0, "generate", task).Stdout)
	}
	result := f.result(f.exits(0, "suite", example(t, "running-sum.yaml"), "--limit", "1", "--json"))
	require.EqualValues(t, 22, result.GetVariants()[3].GetSteps())
	f.exits(2, "generate", "key-recall", "--reports", "0")
}
