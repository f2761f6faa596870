//go:build browser

package viewer_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestALongRunsTiersAreThoseOfShow(t *testing.T) {
	engine, cli := enginetest.New(t), enginetest.NewCLI(t)
	evaluate(t, engine, "long", longRun+"limits: {max_steps: 601}")
	row, kept := regexp.MustCompile(`(?m)^(\d+) +(output|feedback) +(raw|low|medium|high) `), map[int32]map[string]string{}
	for _, step := range []int32{2, 161, 302, 303, 460, 599, 601} {
		kept[step] = map[string]string{}
		for _, m := range row.FindAllStringSubmatch(cli.Run("show", "long", "--server", engine.Address, "--step", fmt.Sprint(step)).Stdout, -1) {
			kept[step][m[1]+" "+m[2]] = m[3]
		}
	}
	require.Contains(t, fmt.Sprint(kept[601]), "feedback:high")

	inBoth(t, engine, "long", func(t *testing.T, b *browser, site string) {
		for step, want := range kept {
			b.open(fmt.Sprintf("%s#run=long&tab=tiers&step=%d", site, step), "#tier-map")
			require.Equal(t, want, eval[map[string]string](b, `Object.fromEntries($$("#tier-map tbody tr").map((row) => row.dataset)
				.filter(({tier}) => tier && tier !== "folded")
				.flatMap(({first, last, item, tier}) => Array.from({length: last - first + 1}, (_, i) => [Number(first) + i + " " + item, tier])))`), "step %d", step)
		}
		b.open(site+"#run=long&tab=tiers&step=460", "#sizes .line")
		b.look("tiers")
		b.open(site+"#run=long&tab=prompt&step=460&at=316", "#history")
		requireExactPrompt(b, engine, "#prompt", "long", 460)
		beside := eval[map[string]string](b, `Object.fromEntries($$("#history .tier").map((e) => [e.closest(".past").dataset.step + " " + e.parentNode.firstChild.textContent, e.dataset.tier]))`)
		require.Len(t, beside, 20)
		for item, tier := range beside {
			require.Equal(t, kept[460][item], strings.TrimPrefix(tier, "folded"), item)
		}
		b.look("prompt")

		hidden := regexp.MustCompile(`step (\d+) lines (\d+)-(\d+)`).FindStringSubmatch(strings.Join(b.texts("#prompt .marker"), ""))
		eval[any](b, fmt.Sprintf(`$$(".marker").find((e) => e.textContent.includes(%q)).click()`, hidden[0]))
		b.await(".opened pre")
		number := func(i int) int { n, _ := strconv.Atoi(hidden[i]); return n }
		steps, err := engine.ListSteps(t.Context(), &pb.ListStepsRequest{RunId: "long", AfterStep: int32(number(1) - 1), PageSize: 1})
		require.NoError(t, err)
		require.Equal(t, strings.Split(steps.GetSteps()[0].GetFeedback(), "\n")[number(2)-1:number(3)], strings.Split(b.texts(".opened pre")[0], "\n"))

		b.open(site+"#run=long&step=315", "#step-315")
		b.requireOnScreen("#step-315")
		require.Len(t, b.texts(".step"), 20)
		b.look("chat")
		b.press("#next")
		b.requireOnScreen("#step-316")
		for _, missing := range []string{"602", "0", "x"} {
			b.open(site+"#run=long&step="+missing, "#missing")
			require.Equal(t, []string{"There is no step " + missing}, b.texts("#missing h2"))
			require.Empty(t, b.texts(".step"))
		}

		b.onAPhoneAtNight()
		b.open(site+"#run=long&tab=tiers&step=460", "#tier-map")
		b.look("tiers-phone")
		b.press("#column-459")
		b.press("#tier-map tbody a")
		requireExactPrompt(b, engine, "#prompt", "long", 459)
		b.requireOnScreen("#history")
	})

	b := newBrowser(t)
	b.open(writeReport(t, engine, "long", 30), "#step-601")
	eval[any](b, `location.hash = "step=571"`)
	b.await("#left-out")
	require.Equal(t, []string{"lineval show long --step 571 --db /data/evals.db"}, b.texts("#left-out pre"))
	eval[any](b, `location.hash = "step=572&tab=prompt"`)
	b.await("#prompt")
	requireExactPrompt(b, engine, "#prompt", "long", 572)
}

func TestRunsAreSearchedAndCompared(t *testing.T) {
	engine, b := enginetest.New(t), newBrowser(t)
	for i := range 55 {
		evaluate(t, engine, fmt.Sprint("run-", i), fmt.Sprintf(`{input: Count., eval: {expression: '"word" + string(step * %d)'}, limits: {max_steps: 4}, labels: {team: t%d}}`, 1000+i, i%5))
	}
	_, err := engine.ForkRun(t.Context(), &pb.ForkRunRequest{RunId: "run-7", NewRunId: "fork", AfterStep: 2, Overrides: enginetest.Spec(t, `eval: {expression: '"other"'}`)})
	require.NoError(t, err)
	ids := func() []string { return b.texts("#rows th > a:first-child") }
	b.open(serve(t, engine), "#rows")
	b.look("list")
	require.Len(t, ids(), 50)
	eval[any](b, `$("#later").click()`)
	b.await("#open-run-0")
	require.Len(t, ids(), 6)

	b.onAPhoneAtNight()
	b.press("#rows .chip")
	require.Len(t, ids(), 11, "those labelled team=t0")
	b.press("#label")
	b.press("#q", "WORD2014")
	require.Equal(t, []string{"fork", "run-7"}, ids())
	b.look("list-phone")
	b.press("#pick-run-7")
	b.press("#pick-fork")
	b.awaitText("#parting", "first differ at step 3")
	require.Equal(t, []string{"eval.expression"}, b.texts("#spec-differences tbody th"))
	b.press("#to-parting")
	b.requireOnScreen("#step-3")
	require.Equal(t, []string{"word3021", "other"}, b.texts("#step-3 pre"))
	b.look("compare-phone")
	b.resize(1280, 900)
	b.press("#saw-4")
	requireExactPrompt(b, engine, "#prompt", "run-7", 4)
	requireExactPrompt(b, engine, "#other-prompt", "fork", 4)
	b.look("compare")
	b.press("#back")
	b.press("#back")
	require.Equal(t, []string{"fork", "run-7"}, ids(), "the search is kept")
}

// startViewer runs `lineval view`, and returns its address and what kills it.
func startViewer(t *testing.T, cli *enginetest.CLI, listen string) (string, func()) {
	cmd := cli.Command("view", "--listen", listen)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	p := &enginetest.Process{Cmd: cmd}
	t.Cleanup(p.Kill)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(strings.TrimPrefix(line, "listening on http://")), p.Kill
}

func TestThePageFollowsARunAndOutlivesItsServer(t *testing.T) {
	cli, b := enginetest.NewCLI(t, "LINEVAL_TOKEN=secret"), newBrowser(t)
	address, kill := startViewer(t, cli, "127.0.0.1:0")
	b.open("http://"+address, "#token")
	b.press("#token", "wrong")
	b.awaitText("#error", "refused the token")
	b.press("#token", "secret")
	b.await("#empty")

	cli.Pipe("{input: Begin., eval: {client: }}", "run", "-", "--id", "live")
	b.await("#open-live")
	b.press("#open-live")
	b.awaitText("#step-1", "Under way")
	b.press("#find", "beta")
	b.awaitText("#found", "nowhere in this run")
	do(b, chromedp.KeyEvent(" half-typed"))
	typed := eval[string](b, `$("#find").value`)
	advance := func(text string) { require.Contains(t, cli.Run("advance", "live", "--text", text).Stderr, "waiting") }
	advance("alpha")
	b.awaitText("#step-1", "alpha")
	require.Equal(t, typed, eval[string](b, "document.activeElement.value"))

	kill()
	b.awaitText("#status", "can't be reached")
	b.look("lost")
	require.Contains(t, b.texts("#step-1")[0], "alpha", "what was loaded stays")
	advance("beta")
	startViewer(t, cli, address)
	b.awaitText("#found", "entered at step 2")
	require.Equal(t, []string{""}, b.texts("#status"))
	require.Equal(t, []string{"beta"}, b.texts("#step-2 mark"))
}

func TestTextStaysText(t *testing.T) {
	const hostile = "</script><!--<script>document.title='x'</script></title></noscript><img src=x onerror=alert(1)>&amp;\u2028\"'"
	const suite = "</title><img src=x>"
	fake := modeltest.New(t, func(r modeltest.Request) modeltest.Response {
		if strings.HasPrefix(r.Messages[0].GetContent(), "fail") && len(r.Messages) > 1 {
			return modeltest.Response{Status: http.StatusBadRequest, Text: hostile}
		}
		return modeltest.Response{Text: hostile + "\r\n\n" + strings.Repeat("w", 300), Reasoning: hostile, InputTokens: 90, OutputTokens: 9}
	})
	engine := enginetest.New(t, enginetest.WithModel(fake))
	runSuite(t, engine, suite, fmt.Sprintf(`
run: {eval: {model: {name: m}}, feedback: {model: {name: m}}, context: {simple: }, limits: {max_steps: 2}}
variants: [name: %[1]q]
scorers: [{name: %[1]q, includes: }, {judge: {model: {name: m}, question: Right}}, {expression: step * 10}]`, hostile),
		[]*pb.Sample{{Id: hostile, Input: hostile, Target: hostile}, {Input: "fail", Target: "x"}})

	inBoth(t, engine, suite, func(t *testing.T, b *browser, site string) {
		requireInert := func(name string) {
			require.Empty(t, b.texts("main img, main script"))
			require.Contains(t, eval[string](b, "document.title"), suite)
			b.look(name)
		}
		b.open(site+"#suite="+url.QueryEscape(suite), "#samples")
		require.Equal(t, []string{hostile, hostile}, b.texts("#samples tbody tr:first-child > *")[:2])
		b.press("#scorer-1")
		require.Equal(t, []string{"unscored", "failed"}, b.texts("#samples .mark"))
		b.press("#scorer-2")
		require.Equal(t, "20.000−∞ to ∞, n = 1", b.texts("#scores td")[0])
		requireInert("suite")

		b.press("#samples a")
		requireExactPrompt(b, engine, "#prompt", suite+".s1.v1.e1", 2)
		require.Equal(t, []string{hostile}, b.texts(".reasoning pre"))
		b.press("#result summary")
		b.await("#result details pre.exact")
		b.press("#find-target")
		b.awaitText("#found", "there from the start")
		b.press(".extras details:nth-child(2) summary")
		b.awaitText("#command", "lineval show '"+suite+".s1.v1.e1' --step 2 --db /data/evals.db")
		requireInert("run")

		b.press("#back")
		b.press("#samples tr:last-child a")
		b.await("#result .trouble")
		requireExactPrompt(b, engine, "#prompt", suite+".s2.v1.e1", 2)
		requireInert("failed")
	})
}
