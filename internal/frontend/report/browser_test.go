//go:build browser

package report_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/performance"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/eval/tasks"
	"github.com/lineval/lineval/internal/frontend/report"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func suitePage(t *testing.T, engine *enginetest.Engine, id, yaml string, samples []*pb.Sample, maxSteps int) (*report.Suite, []byte) {
	s := &pb.SuiteSpec{}
	_, err := specfile.Decode([]byte(yaml), "suite.yaml", s)
	require.NoError(t, err)
	s.Dataset = &pb.Dataset{Samples: samples}
	_, err = engine.UploadSuite(t.Context(), &pb.CreateSuiteRequest{SuiteId: id, Spec: s})
	require.NoError(t, err)
	_, err = engine.RunSuite(t.Context(), &pb.StartSuiteRequest{SuiteId: id})
	require.NoError(t, err)
	results, err := report.Load(t.Context(), engine.Client, id)
	require.NoError(t, err)
	var page bytes.Buffer
	require.NoError(t, results.WriteHTML(t.Context(), &page, engine.Client, maxSteps))
	return results, page.Bytes()
}

func requireExactPrompt(b *browser, engine *enginetest.Engine, run string, step int32) {
	b.t.Helper()
	shown, err := engine.Prompt(b.t.Context(), &pb.GetPromptRequest{RunId: run, Step: step})
	require.NoError(b.t, err)
	var want []string
	for _, message := range shown.GetPrompt().GetMessages() {
		want = append(want, message.GetContent())
	}
	require.Equal(b.t, want, b.texts("#prompt pre"))
}

func TestAWrongMarkLeadsToTheStepThatLostTheKey(t *testing.T) {
	engine, b := enginetest.New(t), newBrowser(t)
	yaml, err := os.ReadFile(filepath.Join(enginetest.Root(t), "examples", "suites", "key-recall-offline.yaml"))
	require.NoError(t, err)
	samples, err := tasks.Generate("key-recall", tasks.Options{Seed: 1, Samples: 12, Reports: 20, Filler: 3})
	require.NoError(t, err)
	results, page := suitePage(t, engine, "key-recall", string(yaml), slices.Collect(samples), report.DefaultMaxSteps)
	b.open(page, "#samples")
	require.Equal(t, []string{"simple", "window", "mask", "distance"}, b.texts("#scores tbody th"))
	require.Equal(t, "1.0000.735 to 1.000, n = 12", b.texts("#scores tbody td")[0])
	require.Len(t, b.texts(".chart .whisker"), 4)
	require.Len(t, b.texts(".chart .line"), 4)
	require.Equal(t, []string{"budget 600"}, b.texts(".budget-label"))
	require.True(t, eval[bool](b, `$$(".scroll").every((e) => e.scrollWidth <= e.clientWidth)`), "the tables fit")
	b.screenshot("suite")
	b.resize(420, 800)
	b.screenshot("suite-narrow")
	b.resize(1280, 900)

	lost := slices.IndexFunc(results.Runs, func(r *pb.SampleResult) bool { return r.GetScores()[0].GetValue() == 0 })
	b.click("#samples a.wrong", 0.5)
	b.await("#prompt")
	requireExactPrompt(b, engine, results.Runs[lost].GetRunId(), 22)
	require.Contains(t, b.texts("#prompt h3")[0], "does not hold the target")
	b.click("#run .tools button:last-child", 0.5)
	require.Empty(t, b.texts("#prompt mark"), "the step at which the target left")
	b.click("#run .tools button", 0.5)
	require.Equal(t, []string{results.Runs[lost].GetTarget()}, b.texts("#prompt mark"))

	b.click("nav a:last-child", 0.5)
	b.await("nav a:last-child[aria-current]")
	distance := results.Runs[lost/4*4+3].GetRunId()
	b.screenshot("run")
	for step := int32(1); step <= 22; step++ {
		b.set("input[type=number]", fmt.Sprint(step))
		requireExactPrompt(b, engine, distance, step)
	}
	b.click("canvas", 0.5/21)
	requireExactPrompt(b, engine, distance, 2)
	colours := eval[[]string](b, `const c = $("canvas"), pixels = c.getContext("2d").getImageData(0, 0, c.width, c.height).data;
		const at = (x, y) => pixels.slice(4 * (y * c.width + x)).slice(0, 4).join();
		[at(0, 0), at(c.width - 1, c.height - 1), at(c.width - 1, 1), at(0, c.height - 1)]`)
	require.Equal(t, colours[0], colours[1], "the newest item is raw")
	require.NotEqual(t, colours[0], colours[2], "an old one isn't")
	require.Equal(t, "0,0,0,0", colours[3], "an item yet to come has no colour")

	b.click("nav a", 0.5)
	b.await("#samples")
}

func TestTextStaysText(t *testing.T) {
	const hostile = "</script><!--<script>document.title='x'</script></title></noscript><img src=x onerror=alert(1)>&amp;\u2028\"'"
	fake := modeltest.New(t, func(r modeltest.Request) modeltest.Response {
		if strings.HasPrefix(r.Messages[0].GetContent(), "fail") && len(r.Messages) > 1 {
			return modeltest.Response{Status: http.StatusBadRequest, Text: hostile}
		}
		return modeltest.Response{Text: hostile + "\r\n\n" + strings.Repeat("w", 300), Reasoning: hostile, InputTokens: 90, OutputTokens: 9}
	})
	engine, b := enginetest.New(t, enginetest.WithModel(fake)), newBrowser(t)
	yaml := fmt.Sprintf(`
run: {eval: {model: {name: m}}, feedback: {model: {name: m}}, context: {simple: }, limits: {max_steps: 2}}
variants: [name: %[1]q]
scorers: [{name: %[1]q, includes: }, {judge: {model: {name: m}, question: Right}}, {expression: step * 10}]`, hostile)
	results, page := suitePage(t, engine, "</title><img src=x>", yaml,
		[]*pb.Sample{{Id: hostile, Input: hostile, Target: hostile}, {Input: "fail", Target: "x"}}, report.DefaultMaxSteps)
	requireInert := func() {
		require.Empty(t, b.texts("main img, main script"))
		require.Equal(t, "</title><img src=x> · lineval", eval[string](b, "document.title"))
	}
	b.open(page, "#samples")
	require.Equal(t, []string{hostile, hostile, hostile, "✓"}, b.texts("#samples tr:first-child td"))
	b.set("[aria-label=Scorer]", "judge")
	require.Equal(t, []string{"?", "!"}, b.texts("#samples a"))
	require.Equal(t, "no samples", b.texts("#scores td")[0])
	b.set("[aria-label=Scorer]", "expression")
	require.Equal(t, "20.000−∞ to ∞, n = 1", b.texts("#scores td")[0])
	b.screenshot("hostile")
	requireInert()

	b.click("#samples a.passed", 0.5)
	b.await("#prompt")
	requireExactPrompt(b, engine, results.Runs[0].GetRunId(), 2)
	require.Equal(t, []string{hostile}, b.texts(".reasoning pre"))
	require.Len(t, b.texts("details pre"), 1)
	b.screenshot("hostile-run")
	requireInert()

	eval[any](b, `location.hash = "run=1"`)
	b.await("#result .trouble")
	requireExactPrompt(b, engine, results.Runs[1].GetRunId(), 2)
	requireInert()
}

func TestAThousandSamplesKeepTheDocumentSmall(t *testing.T) {
	engine, b := enginetest.New(t), newBrowser(t)
	var samples []*pb.Sample
	for i := range 1000 {
		samples = append(samples, &pb.Sample{Input: fmt.Sprint(strings.Repeat("Some words of a problem. ", 10), "Case ", i), Target: fmt.Sprint(i)})
	}
	_, page := suitePage(t, engine, "large", `
run: {eval: {expression: input}, limits: {max_steps: 1}}
variants: [name: plain, {name: spoilt, overrides: {eval: {expression: 'input.endsWith("7") ? "none" : input'}}}]
scorers: [numeric: ]`, samples, 1000)
	call(b, performance.Enable, performance.EnableParams{TimeDomain: performance.EnableTimeDomainThreadTicks})
	b.open(page, "#samples")
	t.Logf("%d bytes, drawn in %.0f ms of the page's CPU time", len(page), 1000*b.metric("TaskDuration"))
	require.Less(t, len(b.texts("main *")), 1000)
	require.Equal(t, []string{"1–25 of 1000"}, b.texts("#place"))
	b.set("[aria-label=Show]", "runs disagree")
	b.click(".tools button:last-child", 0.5)
	require.Equal(t, []string{"26–50 of 100"}, b.texts("#place"))
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
	b.screenshot("large-dark")

	b.set("[aria-label=Search]", "case 997")
	b.click("#samples a.wrong", 0.5)
	b.await("#prompt")
	require.Equal(t, []string{"none"}, b.texts(".output pre"), "runs that didn't pass are kept first")
	b.click("nav a:nth-child(2)", 0.5)
	b.await("nav a:nth-child(2)[aria-current]")
	require.Contains(t, b.texts("#run > section:last-child .note")[0], "lineval show large.s998.v1.e1 --step N")
}

func TestOneLongRun(t *testing.T) {
	engine, b := enginetest.New(t), newBrowser(t)
	_, err := engine.Evaluate(t.Context(), &pb.EvaluateRequest{RunId: "long", Spec: enginetest.Spec(t, `
input: Count.
eval: {expression: 'lists.range(step % 7 + 3).map(i, "item " + string(step * 31 + i) + " was checked").join("\n")'}
context: {distance: , token_budget: 1500}
limits: {max_steps: 230}`)})
	require.NoError(t, err)
	var page bytes.Buffer
	require.NoError(t, report.WriteRunHTML(t.Context(), &page, engine.Client, "long", report.DefaultMaxSteps))
	b.open(page.Bytes(), "#prompt")
	requireExactPrompt(b, engine, "long", 230)
	b.screenshot("long-run")
	b.click(".tools button", 0.5)
	requireExactPrompt(b, engine, "long", 229)
	b.resize(420, 800)
	b.screenshot("long-run-narrow")
}
