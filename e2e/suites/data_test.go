//go:build data

package suites

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/modeltest"
)

var dataDir = flag.String("data", "../../../shared/data", "the folder with gsm8k-test.jsonl and csv-spectrum")

func dataFile(t *testing.T, name string) (path string, content []byte) {
	path, err := filepath.Abs(filepath.Join(*dataDir, name))
	require.NoError(t, err)
	content, err = os.ReadFile(path)
	require.NoError(t, err)
	return path, content
}

// The fake model gives each problem's own worked solution, and spoils every tenth.
func TestGSM8KIsKilledHalfwayResumedAndReplayed(t *testing.T) {
	path, content := dataFile(t, "gsm8k-test.jsonl")
	replies := map[string]string{}
	for line := range strings.Lines(string(content)) {
		var row struct{ Question, Answer string }
		require.NoError(t, json.Unmarshal([]byte(line), &row))
		reply := strings.Replace(row.Answer, "#### ", "So the answer is $", 1)
		if len(replies)%10 == 0 {
			reply += "7"
		}
		replies[row.Question] = fmt.Sprintf("Problem %d. %s.", len(replies), reply)
	}
	result := killResumeAndReplay(t, 1319,
		func(r modeltest.Request) modeltest.Response { return modeltest.Response{Text: replies[lastMessage(r)]} },
		func(*fixture) []string { return []string{"suite", example(t, "gsm8k.yaml"), "--dataset", path} })
	require.InDelta(t, (1319-132)/1319.0, mean(result, 0), 1e-9)
}

func TestCSVSpectrumReadsRight(t *testing.T) {
	f := newFixture(t, echo)
	files, err := filepath.Glob(filepath.Join(*dataDir, "csv-spectrum", "csvs", "*.csv"))
	require.NoError(t, err)
	require.Len(t, files, 12)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".csv")
		path, table := dataFile(t, "csv-spectrum/csvs/"+name+".csv")
		_, expected := dataFile(t, "csv-spectrum/json/"+name+".json")
		if name == "location_coordinates" { // Its JSON is no list, and has another phone number.
			expected = []byte("[" + strings.Replace(string(expected), "1234567890", "2095257564", 1) + "]")
		}
		var want []map[string]string
		require.NoError(t, json.Unmarshal(expected, &want))
		first, _, _ := strings.Cut(string(table), ",")
		f.write("suite.yaml", fmt.Sprintf("run: {eval: {expression: input}, limits: {max_steps: 1}}\ndataset: {input_field: %q}", first))
		require.Len(t, want, int(f.suite("--dataset", path, "--id", name).GetVariants()[0].GetSamples()))
		for i, record := range want {
			var shown struct {
				Spec struct {
					Input string
					Vars  map[string]string
				}
			}
			require.NoError(t, json.Unmarshal([]byte(f.exits(0, "show", fmt.Sprintf("%s.s%d.v1.e1", name, i+1), "--json").Stdout), &shown))
			shown.Spec.Vars[first] = shown.Spec.Input
			require.Equal(t, record, shown.Spec.Vars, name)
		}
	}
}
