//go:build !cluster

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/frontend/inprocess"
	"github.com/lineval/lineval/internal/store/sqlite"
	"github.com/lineval/lineval/internal/store/sqlstore"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var addFixtures = flag.Bool("add-fixtures", false, "write the fixture of each stored format that has none")

// Each fixture is a database as its release wrote it, beside all that it read as then.
func TestEveryStoredFormatOpensWholeAndGoesOn(t *testing.T) {
	for format := 1; format <= sqlstore.LatestFormat(); format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			fixture := fmt.Sprintf("testdata/format-%d", format)
			if _, err := os.Stat(fixture + ".sqlite"); *addFixtures && errors.Is(err, fs.ErrNotExist) {
				writeFixture(t, fixture, format)
			}
			path := filepath.Join(t.TempDir(), "lineval.db")
			copyFile(t, fixture+".sqlite", path)
			want, err := os.ReadFile(fixture + ".txt")
			require.NoError(t, err)

			e, fake := openFormat(t, path, sqlstore.LatestFormat())
			require.Equal(t, string(want), e.everything(format))
			assert.Empty(t, fake.Requests())

			for _, id := range []string{"distance", "summarize", "summary", "mask", "fork"} {
				assert.EqualValues(t, 12, e.resume(id, &pb.Limits{MaxSteps: 12}).GetStepCount(), id)
			}
			assert.Equal(t, finished, e.advance(&pb.AdvanceRequest{RunId: "waiting", Step: 2, Text: "last", Stop: true}).GetState())
			again, err := e.try("failed", failingSpec, false)
			require.NoError(t, err, "the request that made a run still joins it")
			assert.EqualValues(t, 1, again.GetStepCount())
		})
	}
}

func copyFile(t *testing.T, from, to string) {
	data, err := os.ReadFile(from)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(to, data, 0o600))
}

func fixtureModel(req modeltest.Request) modeltest.Response {
	switch req.Model {
	case "small":
		return modeltest.Response{Text: "1"}
	case "narrow":
		return tooLongAbove(500)(req)
	}
	return ramble(req)
}

func openFormat(t *testing.T, path string, format int) (engine, *modeltest.Server) {
	fake := modeltest.New(t, fixtureModel)
	db, err := sqlite.OpenFormat(context.Background(), path, format)
	require.NoError(t, err)
	parts := &setup.Server{Store: db, Presence: db, NewDriver: runs.NewLocal(db, 0)}
	parts.OnClose(db.Close)
	enginetest.WithModel(fake)(parts)
	c, err := inprocess.Open(parts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return engine{&enginetest.Engine{Client: c}, t}, fake
}

const failingSpec = `eval: {expression: "1 / (2 - step)"}`

func writeFixture(t *testing.T, fixture string, format int) {
	path := filepath.Join(t.TempDir(), "lineval.db")
	e, _ := openFormat(t, path, format)
	e.addRuns()
	if format >= 2 {
		e.addSuite()
	}
	require.NoError(t, os.WriteFile(fixture+".txt", []byte(e.everything(format)), 0o600))
	require.NoError(t, e.Close())
	copyFile(t, path, fixture+".sqlite")
}

// addRuns makes a run of each kind.
func (e engine) addRuns() {
	t := e.t
	const chatty = `input: "Fix the 日本語 loader.", limits: {max_steps: 8}, eval: {model: {name: m, system: Be brief.}}, feedback: {model: {name: critic}}`
	for _, run := range [][2]string{
		{"linear", chatty + `, context: {token_budget: 90}`},
		{"distance", chatty + `, context: {distance: {pinned_steps: [2], keep: file_3}, token_budget: 400}`},
		{"distill", chatty + `, context: {distance: {compressor: {distill: {name: small}}}, token_budget: 300}`},
		{"summarize", chatty + `, context: {distance: {compressor: {summarize: {name: small}}}, token_budget: 300}`},
		{"window", chatty + `, context: {window: , token_budget: 500, tokenizer: chars}`},
		{"mask", chatty + `, context: {mask: , token_budget: 250, tokenizer: cl100k_base}`},
		{"summary", chatty + `, context: {summary: {model: {name: small}}, token_budget: 250}`},
		{"simple", `input: a, eval: {script: {outputs: [b, "", c]}}, context: {simple: }, stop: {judge: {model: {name: small}, question: q}}`},
		{"refused", `input: a, limits: {max_steps: 7}, context: {distance: , token_budget: 900},
			eval: {model: {name: narrow, prompt: "{{step}} {{transcript}}\nLast: {{previous}}"}}`},
		{"peek", `input: a, eval: {script: {outputs: [` + strings.Repeat("long ", 300) + `, b, PEEK step 1 output, c]}},
			context: {distance: {allow_peek: true}, token_budget: 250}`},
		{"waiting", `input: a, eval: {client: }, labels: {k: v}`},
		{"failed", failingSpec},
	} {
		_, err := e.try(run[0], "{"+run[1]+"}", false)
		require.NoError(t, err)
	}
	e.advance(&pb.AdvanceRequest{RunId: "waiting", Step: 1, Text: "b", Reasoning: "hm"})
	_, err := e.ForkRun(t.Context(), &pb.ForkRunRequest{RunId: "window", AfterStep: 5, NewRunId: "fork", Overrides: enginetest.Spec(t, `context: {distance: }`)})
	require.NoError(t, err)
}

// everything writes down each run, step and prompt.
func (e engine) everything(format int) string {
	var out strings.Builder
	for run, err := range e.Runs(e.t.Context(), nil) {
		require.NoError(e.t, err)
		fmt.Fprintf(&out, "run %s %s %s %s %v, %d calls\n", run.GetId(), run.GetState(), run.GetStopReason(), run.GetErrorReason(),
			run.GetLabels(), run.GetUsage().GetModelCalls())
		for _, step := range e.steps(run.GetId()) {
			fmt.Fprintf(&out, "step %d %q %q %q %v %q\n", step.GetNumber(), step.GetOutput(), step.GetFeedback(), step.GetReasoning(),
				step.GetCompacted(), step.GetWarnings())
			writePrompt(&out, e.prompt(run.GetId(), int(step.GetNumber())))
			if step.GetFeedbackHandle() != "" && run.GetId() != "peek" {
				writePrompt(&out, e.prompt(run.GetId(), int(step.GetNumber()), feedback))
			}
		}
	}
	if format >= 2 {
		e.writeSuites(&out)
	}
	return out.String()
}

func writePrompt(out *strings.Builder, shown *pb.GetPromptResponse) {
	prompt := shown.GetPrompt()
	fmt.Fprintf(out, "  %s, %d tokens, tiers ", prompt.GetRole(), prompt.GetTokenCount())
	for _, item := range shown.GetItems() {
		fmt.Fprint(out, int(item.GetTier()))
	}
	fmt.Fprintf(out, ", context of %d bytes\n", len(prompt.GetContext()))
	for _, line := range chat(prompt.GetMessages()) {
		fmt.Fprintf(out, "    %q\n", line)
	}
}

func (e engine) addSuite() {
	suite := &pb.SuiteSpec{}
	_, err := specfile.Decode([]byte(`{run: {eval: {expression: input}, limits: {max_steps: 1}}, scorers: [{exact: }],
		dataset: {samples: [{id: a, input: x, target: x}, {id: b, input: x, target: y}]}}`), "suite", suite)
	require.NoError(e.t, err)
	made, err := e.UploadSuite(e.t.Context(), &pb.CreateSuiteRequest{SuiteId: "suite", Spec: suite})
	require.NoError(e.t, err)
	_, err = e.RunSuite(e.t.Context(), &pb.StartSuiteRequest{SuiteId: made.GetId()})
	require.NoError(e.t, err)
}

func (e engine) writeSuites(out *strings.Builder) {
	for suite, err := range e.Suites(e.t.Context(), nil) {
		require.NoError(e.t, err)
		fmt.Fprintf(out, "suite %s %s\n", suite.GetId(), suite.GetState())
		for result, err := range e.SampleResults(e.t.Context(), suite.GetId()) {
			require.NoError(e.t, err)
			fmt.Fprintf(out, "  %s %s %v\n", result.GetSampleId(), result.GetRunId(), result.GetScores()[0].GetValue())
		}
	}
}
