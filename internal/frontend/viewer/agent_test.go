//go:build browser

package viewer_test

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
)

var readmePicture = flag.String("readme-picture", "", "write the README's picture to this file")

const agentSpec = `
input: The nightly export is failing. Find out why, and fix it.
eval: {model: {name: demo-model, system: You are a careful coding agent.}}
context: {distance: , token_budget: 2400}
tools:
  - name: read_file
    expression: |
      "# " + args.path + "\n" + lists.range(7).map(i, [
        "def load_batch_%d(cursor):\n    rows = cursor.fetchmany(BATCH_SIZE)\n    return [to_record(row) for row in rows]",
        "def write_part_%d(records, sink):\n    sink.write(encode(records))\n    metrics.count(len(records))"
      ][i % 2].format([step * 10 + i])).join("\n\n")
  - name: run_tests
    expression: |
      lists.range(22).map(i, i == 13 && step < 30 ? "FAILED " + args.path + "::test_large_batch - TimeoutError: lock wait exceeded"
        : i == 5 && step == 3 ? "note: replica db-eu-2 is read-only until Friday"
        : "ok     " + args.path + "::test_case_" + string(step * 100 + i)).join("\n")
`

// runAgent stores the run "fix-export", of a fake model that reads files and runs tests.
func runAgent(t *testing.T) *enginetest.Engine {
	modules := strings.Fields("export batches schema sinks locks retries replicas metrics")
	fake := modeltest.NewStrict(t, modeltest.Rules{}, func(r modeltest.Request) modeltest.Response {
		step, module := r.Index+1, modules[r.Index/3%len(modules)]
		call := modeltest.ToolCall{ID: fmt.Sprint("call_", step), Name: "read_file", Arguments: fmt.Sprintf(`{"path": "app/%s/part%d.py"}`, module, step%3)}
		switch {
		case step == 31:
			return modeltest.Response{Text: "The export held its lock across batches. It now commits each one, and the tests pass."}
		case step%3 == 0:
			call.Name, call.Arguments = "run_tests", fmt.Sprintf(`{"path": "tests/test_%s.py"}`, module)
			return modeltest.Response{Text: "Let me see whether the " + module + " tests pass.", Calls: []modeltest.ToolCall{call}}
		}
		return modeltest.Response{Calls: []modeltest.ToolCall{call}}
	})
	config := fake.Config()
	provider := config.Providers[model.DefaultProvider]
	provider.Models = map[string]model.Settings{"*": {InputPrice: new(3.0), CachedInputPrice: new(0.3), OutputPrice: new(15.0)}}
	config.Providers[model.DefaultProvider] = provider
	engine := enginetest.New(t, enginetest.WithProviders(config))
	require.EqualValues(t, 31, evaluate(t, engine, "fix-export", agentSpec).GetStepCount())
	return engine
}

func TestAnAgentsRunReadsAsAChat(t *testing.T) {
	engine := runAgent(t)
	inBoth(t, engine, "fix-export", func(t *testing.T, b *browser, site string) {
		b.open(site+"#list=conversations", "h1")
		if strings.HasPrefix(site, "http") {
			b.press("#open-fix-export")
		}
		require.Equal(t, []string{"You are a careful coding agent.", "The nightly export is failing. Find out why, and fix it."}, b.texts("#start pre"))
		require.Equal(t, []string{"output", "calls run_tests", "result of run_tests"}, b.texts("#step-6 .role b"))
		require.Regexp(t, `(?m)^prompt of [\d,]+ tokens · [\d,]+ in · [\d,]+ cached \(\d+%\) · .*\d+ out · \$0\.00\d\d`, strings.Join(b.texts(".step .cost"), "\n"))
		b.look("chat")

		b.press("#find", "test_case_302")
		b.await("#left-0")
		require.Contains(t, b.texts("#found .story")[0], "It entered at step 3, in the result of run_tests.")
		b.press("#left-0")
		require.Empty(t, b.texts("#prompt mark"))
		b.press("#step", "25")
		requireExactPrompt(b, engine, "#prompt", "fix-export", 25)
		b.look("prompt")

		// The digest's label opens the steps that it stands for, and each other marker a part of its item.
		eval[any](b, `$$("#prompt .marker").forEach((marker) => marker.click())`)
		b.until(`$$("#prompt .opened").every((opened) => opened.querySelector("pre"))`)
		require.Equal(t, "1", eval[string](b, `$("#prompt .opened .past").dataset.step`))
		require.NotEmpty(t, b.texts("#prompt .opened mark"))
		headings := eval[[][2]string](b, `$$("#prompt .marker").filter((e) => e.textContent.includes(" called ")).map((e) => [e.textContent, e.nextSibling.querySelector("pre").textContent])`)
		require.NotEmpty(t, headings)
		for _, heading := range headings {
			require.Contains(t, heading[0], strings.TrimPrefix(heading[1], "path: "))
		}
		b.look("opened")
		b.press("#tab-2")
		require.Contains(t, strings.Join(b.texts("#tier-map tbody th"), "\n"), "step 24 run_tests result")
		b.look("tiers")
	})
}

func TestAProxiedConversationIsFollowed(t *testing.T) {
	fake := modeltest.NewStrict(t, modeltest.Rules{}, agenttest.Task{Calls: 40}.Reply)
	cli, b := enginetest.NewCLI(t), newBrowser(t)
	proxy := cli.Proxy("--upstream", fake.Root, "--budget", "4000", "--http", "127.0.0.1:0")
	b.open(regexp.MustCompile(`API are at (\S+)`).FindStringSubmatch(proxy.Log())[1]+"/#list=conversations", "#empty")

	agent := agenttest.New("http://"+proxy.Address, chat.Anthropic, "Read every file, and report.")
	require.NoError(t, agent.Steps(t.Context(), 2))
	b.await("#rows")
	b.press("#rows th > a")
	b.awaitText("#step-1", "result of")
	require.NoError(t, agent.Steps(t.Context(), 26))
	b.await("#step-28")
	eval[any](b, "scrollTo(0, document.body.scrollHeight)")
	require.NoError(t, agent.Steps(t.Context(), 2))
	b.await("#step-30")
	b.requireOnScreen("#step-30")
	require.Empty(t, b.texts("#step-31"))
	require.Contains(t, b.texts("header dl")[0], "with the whole history")
	b.look("chat")

	b.press("#saw-30")
	inTerminal := cli.Run("show", eval[string](b, `$("h1").firstChild.data`)).Stdout
	words := strings.NewReplacer("raw", "whole", "low", "about half", "medium", "about a fifth", "high", "a line or two", "folded", "folded away")
	seen := regexp.MustCompile(`(?m)^30 .*?  (\d+ [a-z]+(?:, \d+ [a-z]+)+)`).FindStringSubmatch(inTerminal)
	require.NotEmpty(t, seen, inTerminal)
	require.ElementsMatch(t, strings.Split(words.Replace(seen[1]), ", "), b.texts("#prompt .legend span"))
	b.onAPhoneAtNight()
	b.look("prompt-phone")
	b.press("#tab-2")
	b.look("tiers-phone")
}

func TestTheReadmesPicture(t *testing.T) {
	if *readmePicture == "" {
		t.Skip("`make screenshot` takes it")
	}
	b := newBrowser(t)
	b.resize(1280, 860)
	b.open(serve(t, runAgent(t))+"#list=conversations&run=fix-export&tab=prompt&step=12&at=3&find=db-eu-2", "#left-0")
	eval[any](b, "document.activeElement.blur(); scrollTo(0, 0)")
	b.picture(*readmePicture)
}
