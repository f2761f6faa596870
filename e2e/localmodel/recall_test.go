package localmodel

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/eval/stats"
	"github.com/lineval/lineval/internal/eval/tasks"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var (
	samples  = flag.Int("samples", 20, "how many key-recall samples to run")
	asChat   = flag.Bool("conversation", false, "give the reports as the turns of a conversation, with recall on")
	compared = flag.String("strategies", "window,simple,mask,distance", "which to run; each is compared with the first")
)

const (
	recallReports = 8
	recallBudget  = 250
)

// TestKeyRecall compares strategies by whether the model can give a code that it
// was told several steps earlier. Each report is answered "Noted.", and a fork
// puts only the final question to the model, which takes a fifth of the time.
func TestKeyRecall(t *testing.T) {
	engine := newEngine(t)
	problems, err := tasks.Generate("key-recall", tasks.Options{Seed: 1, Samples: *samples, Reports: recallReports, Filler: 3})
	require.NoError(t, err)
	strategies := strings.Split(*compared, ",")
	type results struct{ shown, right, gain, tokens []float64 }
	table := make([]results, len(strategies))
	for sample := range problems {
		for i, strategy := range strategies {
			prompt, answer := askForCode(t, engine, sample, strategy)
			t.Logf("sample %s, %s: want %s, got %q for %v", sample.GetId(), strategy, sample.GetTarget(), answer, prompt.GetMessages())
			row := &table[i]
			row.shown = append(row.shown, score(fmt.Sprint(prompt.GetMessages()), sample))
			row.right = append(row.right, score(answer, sample))
			row.tokens = append(row.tokens, float64(prompt.GetTokenCount()))
		}
	}

	report := "| Strategy | Prompt tokens | Code in the prompt | Right answer | Gain over " + strategies[0] + " |\n|---|---|---|---|---|\n"
	for i, row := range table {
		for n, right := range row.right {
			row.gain = append(row.gain, right-table[0].right[n])
		}
		report += fmt.Sprintf("| %s | %.0f | %s | %s | %s |\n", strategies[i], stats.Mean(row.tokens),
			interval(stats.Bounded(row.shown, 0, 1)), interval(stats.Bounded(row.right, 0, 1)), interval(stats.Bounded(row.gain, -1, 1)))
	}
	fmt.Print(report)
}

func askForCode(t *testing.T, engine *enginetest.Engine, sample *pb.Sample, strategy string) (*pb.Prompt, string) {
	budget := recallBudget
	if strategy == "simple" {
		budget = 0 // The whole history shows the best that the model can do.
	}
	// Feedback follows an output, so the reports and the question take a step each.
	const told = recallReports + 1
	spec := enginetest.Spec(t, fmt.Sprintf(`
eval: {expression: '"Noted."'}
feedback: {script: {outputs_var: messages}}
context: {token_budget: %d, %s: {}}
limits: {max_steps: %d}`, budget, strategy, told))
	spec.Input, spec.Vars = new(sample.GetInput()), sample.GetVars()
	if *asChat {
		require.NoError(t, json.Unmarshal([]byte(sample.GetVars()["messages"]), &spec.Turns))
		if spec.Feedback = nil; strategy == "distance" {
			spec.GetContext().GetDistance().Recall = true
		}
	}
	parent, err := engine.Run(t.Context(), spec, nil)
	require.NoError(t, err)

	fork, err := engine.ForkRun(t.Context(), &pb.ForkRunRequest{
		RunId: parent.GetId(), AfterStep: told,
		Overrides: enginetest.Spec(t, fmt.Sprintf("eval: {model: {name: local, temperature: 0, max_output_tokens: 20}}\nlimits: {max_steps: %d}", told+1)),
	})
	require.NoError(t, err)
	require.EqualValues(t, told+1, fork.GetRun().GetStepCount(), fork.GetRun())
	shown, err := engine.Prompt(t.Context(), &pb.GetPromptRequest{RunId: fork.GetRun().GetId(), Step: told + 1})
	require.NoError(t, err)
	messages := shown.GetPrompt().GetMessages()
	assert.Contains(t, messages[len(messages)-1].GetContent(), "What is the code")
	assert.True(t, budget == 0 || int(shown.GetPrompt().GetTokenCount()) <= budget)
	return shown.GetPrompt(), fork.GetRun().GetOutput()
}

func score(text string, sample *pb.Sample) float64 {
	if strings.Contains(text, sample.GetTarget()) {
		return 1
	}
	return 0
}

func interval(e *pb.Estimate) string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", e.GetMean(), e.GetLow(), e.GetHigh())
}
