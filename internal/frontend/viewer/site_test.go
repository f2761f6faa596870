//go:build browser

package viewer_test

import (
	"bytes"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/frontend/httpapi"
	"github.com/lineval/lineval/internal/frontend/report"
	"github.com/lineval/lineval/internal/frontend/viewer"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const showCommand = "lineval show RUN --db /data/evals.db"

// longRun compacts often, and keeps some old feedback.
const longRun = `
input: Check every item.
eval: {expression: '"Checking batch " + string(step) + "."'}
feedback: {expression: 'lists.range(step % 7 + 3).map(i, "item_" + string(step * 31 + i) + (step % 40 == 0 && i == 1 ? " FAILED: checksum mismatch" : " was checked")).join("\n")'}
context: {distance: , token_budget: 8000}
`

func serve(t testing.TB, engine *enginetest.Engine) string {
	site := httptest.NewServer(httpapi.API{Conn: engine.Conn(), ReadOnly: true, Page: viewer.Handler(showCommand)}.Handler())
	t.Cleanup(site.Close)
	return site.URL + "/"
}

// writeReport returns the address of a suite's report, or else of a run's.
func writeReport(t testing.TB, engine *enginetest.Engine, id string, maxSteps int) string {
	var page bytes.Buffer
	options := report.PageOptions{MaxSteps: maxSteps, ShowCommand: showCommand}
	if results, err := report.Load(t.Context(), engine.Client, id); err == nil {
		require.NoError(t, results.WriteHTML(t.Context(), &page, engine.Client, options))
	} else {
		require.NoError(t, report.WriteRunHTML(t.Context(), &page, engine.Client, id, options))
	}
	path := filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, os.WriteFile(path, page.Bytes(), 0o600))
	return "file://" + path
}

// inBoth does a job in the viewer, and again in the report of a suite or run.
func inBoth(t *testing.T, engine *enginetest.Engine, id string, job func(t *testing.T, b *browser, site string)) {
	for name, site := range map[string]string{"viewer": serve(t, engine), "report": writeReport(t, engine, id, report.DefaultMaxSteps)} {
		t.Run(name, func(t *testing.T) {
			b := newBrowser(t)
			job(t, b, site)
			b.requireNoOtherSite(site)
		})
	}
}

func evaluate(t testing.TB, engine *enginetest.Engine, id, yaml string) *pb.Run {
	reply, err := engine.Evaluate(t.Context(), &pb.EvaluateRequest{RunId: id, Spec: enginetest.Spec(t, yaml)})
	require.NoError(t, err)
	return reply.GetRun()
}

func createSuite(t testing.TB, engine *enginetest.Engine, id, yaml string, samples []*pb.Sample) {
	s := &pb.SuiteSpec{}
	_, err := specfile.Decode([]byte(yaml), "suite.yaml", s)
	require.NoError(t, err)
	s.Dataset = &pb.Dataset{Samples: samples}
	_, err = engine.UploadSuite(t.Context(), &pb.CreateSuiteRequest{SuiteId: id, Spec: s})
	require.NoError(t, err)
}

func runSuite(t testing.TB, engine *enginetest.Engine, id, yaml string, samples []*pb.Sample) {
	createSuite(t, engine, id, yaml, samples)
	_, err := engine.RunSuite(t.Context(), &pb.StartSuiteRequest{SuiteId: id, Concurrency: 64})
	require.NoError(t, err)
}

func requireExactPrompt(b *browser, engine *enginetest.Engine, card, run string, step int32) {
	b.t.Helper()
	shown, err := engine.Prompt(b.t.Context(), &pb.GetPromptRequest{RunId: run, Step: step, ItemsAfterStep: step})
	require.NoError(b.t, err)
	var want []string
	for _, message := range shown.GetPrompt().GetMessages() {
		want = append(want, message.GetContent())
	}
	require.Equal(b.t, want, b.texts(card+" pre.exact"))
}
