//go:build browser

package viewer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/eval/tasks"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestAWrongMarkLeadsToTheStepThatLostTheKey(t *testing.T) {
	engine := enginetest.New(t)
	yaml, err := os.ReadFile(filepath.Join(enginetest.Root(t), "examples", "suites", "key-recall-offline.yaml"))
	require.NoError(t, err)
	samples, err := tasks.Generate("key-recall", tasks.Options{Seed: 1, Samples: 12, Reports: 20, Filler: 3})
	require.NoError(t, err)
	runSuite(t, engine, "key-recall", string(yaml), slices.Collect(samples))

	inBoth(t, engine, "key-recall", func(t *testing.T, b *browser, site string) {
		b.open(site+"#suite=key-recall", "#samples")
		b.until(`$$(".chart .line").length === 4`)
		require.Equal(t, []string{"simple", "window", "mask", "distance"}, b.texts("#scores tbody th"))
		require.Equal(t, "1.0000.735 to 1.000, n = 12", b.texts("#scores tbody td")[0])
		require.Equal(t, []string{"budget 600"}, b.texts(".budget-label"))
		require.NotContains(t, b.texts(`#scores [data-label$="tokens/run"]`), "0")
		b.look("suite")

		b.onAPhoneAtNight()
		b.requireOnScreen("#verdict")
		b.requireOnScreen("#scores td")
		b.look("suite-phone")
		b.press("#show-1")
		b.look("samples-phone")
		b.press("#samples a:has(.wrong)")
		run := eval[string](b, `$("h1").firstChild.data`)
		requireExactPrompt(b, engine, "#prompt", run, 22)
		b.requireOnScreen("#prompt")

		b.press("#find-target")
		b.await("#left-0")
		b.requireOnScreen("#found")
		b.look("find-phone")
		target := b.texts("#found h2 mark")[0]
		found, err := engine.FindText(t.Context(), &pb.FindTextRequest{RunId: run, Text: target})
		require.NoError(t, err)
		entered, left := found.GetMatches()[0].GetStep(), found.GetShown()[0].GetLast()+1
		require.Equal(t, fmt.Sprintf("It entered at step %d, in the feedback. It was in the prompt at steps %d–%d, and left the prompt at step %d.",
			entered, entered+1, left-1, left), b.texts("#found .story")[0])
		b.press("#left-0")
		requireExactPrompt(b, engine, "#prompt", run, left)
		require.Empty(t, b.texts("#prompt mark"))
		b.press("#previous")
		require.Equal(t, []string{target}, b.texts("#prompt mark"))
		b.press("#next")

		// Another variant, a reload and Back all keep the step, the search and the focus.
		b.press("#variant-3")
		distance := "key-recall.s1.v4.e1"
		requireExactPrompt(b, engine, "#prompt", distance, left)
		require.Equal(t, "variant-3", b.focused())
		do(b, chromedp.Reload())
		b.await("#entered")
		requireExactPrompt(b, engine, "#prompt", distance, left)
		require.Equal(t, "variant-3", b.focused())
		b.press("#prompt .marker")
		b.await("#prompt .opened pre")
		b.look("marker-phone")
		eval[any](b, "history.go(-5)")
		b.until(`!$("#found")`)
		require.Equal(t, "find-target", b.focused())
		eval[any](b, "history.back()")
		b.await("#show-1[aria-current]")
		require.Equal(t, "open-"+run, b.focused())
		b.requireOnScreen("a:focus .mark")
	})
}

func TestTheResultsSayWhatHappened(t *testing.T) {
	const prefix = "a-variant-with-a-long-name,which-only-differs-at-its-very-end,context="
	engine := enginetest.New(t)
	var samples []*pb.Sample
	for i := range 30 {
		samples = append(samples, &pb.Sample{Input: "Go.", Vars: map[string]string{"kind": fmt.Sprint("kind-", i%2), "n": fmt.Sprint(i)}})
	}
	runSuite(t, engine, "s", fmt.Sprintf(`
run: {eval: {expression: 'lists.range(40).map(i, "word").join(" ")'}, limits: {max_steps: 9}, context: {token_budget: 200}}
variants: [{name: "%[1]ssimple", overrides: {context: {simple: }}}, {name: "%[1]swindow", overrides: {context: {window: }}}]
scorers: [{name: far, expression: 'step == 9 ? 1.0 : 0.996'}, {name: near, expression: 'step == 9 || vars.n != "3"'}, {name: all, expression: step == 9}]
group_by: [kind]`, prefix), samples)

	inBoth(t, engine, "s", func(t *testing.T, b *browser, site string) {
		b.open(site+"#suite=s", "#samples")
		require.Equal(t, []string{"✗ 0.996 context full wrong", "✓ passed"}, b.texts("#samples tr:first-child .mark"))
		require.Contains(t, b.texts("#verdict")[0], prefix+"simple stopped on a full context in 30 of 30 runs.")
		require.Equal(t, []string{"kind: kind-0", "kind: kind-1"}, b.texts("#groups tbody th"))
		require.Empty(t, eval[[]string](b, `$$("th").filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.textContent)`), "no name is cut")
		b.look("long-names")
		b.press("#scorer-1")
		b.awaitText("#verdict", "window scored highest on near, with 1.000 against 0.967 for "+prefix+"simple. That could be chance")
		b.press("#show-2")
		require.Equal(t, []string{"4"}, b.texts("#samples tbody th"))
		b.onAPhoneAtNight()
		b.press("#scorer-2")
		b.awaitText("#verdict", "window won on all, with 1.000 against 0.000 for "+prefix+"simple. That is more than chance")
		b.look("long-names-phone")

		b.open(site+"#suite=s&run=s.s1.v2.e1&step=9&tab=prompt", "#prompt")
		b.press("#variant-0")
		b.awaitText("#missing", "There is no step 9")
		b.press("#beside-1")
		b.awaitText("#parting", "first differ")
	})
}

func TestALargeSuiteIsPaged(t *testing.T) {
	engine := enginetest.New(t)
	runSuite(t, engine, "large", largeSuite, problems(100))
	inBoth(t, engine, "large", func(t *testing.T, b *browser, site string) {
		b.open(site+"#suite=large", "#samples")
		require.Less(t, len(b.texts("main *")), 1000)
		require.Equal(t, []string{"1–25 of 100"}, b.texts("#place"))
		b.press("#later")
		require.Equal(t, []string{"26–50 of 100"}, b.texts("#place"))
		b.press("#show-2")
		require.Equal(t, []string{"1–10 of 10"}, b.texts("#place"))
		b.press("#q", "case 97")
		require.Equal(t, []string{"98"}, b.texts("#samples tbody th"))
	})

	b := newBrowser(t)
	b.open(writeReport(t, engine, "large", 10)+"#q=case+97", "#samples")
	b.press("#samples a:has(.wrong)")
	require.Equal(t, []string{"none"}, b.texts("#result pre"), "runs that didn't pass are kept first")
	b.press("#variant-0")
	require.Equal(t, []string{"lineval show large.s98.v1.e1 --step 1 --db /data/evals.db"}, b.texts("#left-out pre"))
}

const largeSuite = `
run: {eval: {expression: input}, limits: {max_steps: 1}}
variants: [name: plain, {name: spoilt, overrides: {eval: {expression: 'input.endsWith("7") ? "none" : input'}}}]
scorers: [numeric: ]`

func problems(n int) (samples []*pb.Sample) {
	for i := range n {
		samples = append(samples, &pb.Sample{Input: fmt.Sprint(strings.Repeat("Some words of a problem. ", 10), "Case ", i), Target: fmt.Sprint(i)})
	}
	return samples
}

func TestASuiteFillsIn(t *testing.T) {
	engine, b := enginetest.New(t), newBrowser(t)
	createSuite(t, engine, "slow", `{run: {eval: {client: }, limits: {max_steps: 1}}, scorers: [numeric: ]}`, problems(2))
	_, err := engine.StartSuite(t.Context(), &pb.StartSuiteRequest{SuiteId: "slow", Background: true})
	require.NoError(t, err)
	b.open(serve(t, engine)+"#list=suites&q=SLO", "#open-slow")
	b.press("#open-slow")
	b.awaitText("#verdict", "No run has a score yet.")
	for i, says := range []string{"So far, default scored 1.000", "default scored 0.500"} {
		_, err := engine.Advance(t.Context(), &pb.AdvanceRequest{RunId: fmt.Sprintf("slow.s%d.v1.e1", i+1), Step: 1, Text: "0"})
		require.NoError(t, err)
		b.awaitText("#verdict", says)
		b.until(fmt.Sprintf(`$$("#samples .mark").length === %d`, i+1))
	}
}
