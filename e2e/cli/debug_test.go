//go:build unix

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
)

func TestDebuggingARun(t *testing.T) {
	fake := modeltest.New(t, func(r modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: "As told: " + r.Messages[0].GetContent(), InputTokens: 1000, OutputTokens: 50}
	})
	config := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, "providers: {default: {base_url: %q, models: {m: {input_price: 10, output_price: 100}}}}", fake.URL), 0o600))
	cli := enginetest.NewCLI(t, "LINEVAL_CONFIG="+config)
	ran := cli.Pipe(`
input: Begin.
vars: {tone: brief}
eval: {model: {name: m, system: "Be {{vars.tone}}.", temperature: 0.5}}
feedback: {expression: 'step == 2 ? "The key is Zebra-42." : "Go on, there is more to do."'}
context: {window: , token_budget: 120}
limits: {max_steps: 12}`, "run", "-", "--id", "a")
	require.Zero(t, ran.Code, ran.Stderr)

	assert.Regexp(t, `\n1 +\d+ +the input +1,000 +0 +50 +\$0\.0150 +As told`, cli.Run("show", "a").Stdout)
	assert.Contains(t, cli.Run("show", "a", "--step", "1").Stdout, "$0.0150")

	found := cli.Run("show", "a", "--find", "zebra-42")
	assert.Contains(t, found.Stdout, `"zebra-42" entered at step 2, in the feedback`)
	var last, left int
	_, err := fmt.Sscanf(strings.Split(found.Stdout, "\n")[1], "in the prompts of steps 3-%d, and left the prompt at step %d", &last, &left)
	require.NoError(t, err, found.Stdout)
	assert.Contains(t, cli.Run("show", "a", "--step", fmt.Sprint(last)).Stdout, "Zebra-42")
	assert.NotContains(t, cli.Run("show", "a", "--step", fmt.Sprint(left)).Stdout, "Zebra-42")
	assert.Equal(t, 1, cli.Run("show", "a", "--find", "okapi").Code)
	assert.Equal(t, 2, cli.Run("show", "a", "--find", "").Code)

	forked := cli.Run("fork", "a", "--id", "b", "--after-step", "4", "--set", "eval.model.system=Note: say [yes], #1", "--set", "limits.max_steps=6")
	require.Zero(t, forked.Code, forked.Stderr)
	assert.JSONEq(t, `{"name": "m", "system": "Note: say [yes], #1", "temperature": 0.5}`, gjson.Get(cli.Run("show", "b", "--json").Stdout, "spec.eval.model").Raw)
	for setting, says := range map[string]string{"eval.model.sistem=x": "sistem", "limits.max_steps=many": "limits.max_steps", "context={window": "--set context", "eval": "name=value"} {
		refused := cli.Run("fork", "a", "--set", setting)
		assert.Equal(t, 2, refused.Code, setting)
		assert.Contains(t, refused.Stderr, says)
	}

	diff := cli.Run("diff", "a", "b").Stdout
	assert.Regexp(t, `eval.model.system +"Be {{vars.tone}}." +"Note: say`, diff)
	assert.Contains(t, diff, "the prompts first differ at step 5")
	assert.Contains(t, diff, "-As told: Be brief.\n+As told: Note: say [yes], #1\n")
	assert.Contains(t, cli.Run("diff", "a", "b", "--step", "4").Stdout, "the results are the same at step 4")
	assert.Contains(t, cli.Run("diff", "a", "a").Stdout, "the prompts are the same at every step")
	assert.Contains(t, cli.Run("diff", "a", "b", "--step", "99").Stderr, "neither run has a step 99")

	exported := cli.Run("export", "a", "--format", "anthropic").Stdout
	assert.Equal(t, `["m","Be brief.",25]`, gjson.Get(exported, "[model,system,messages.#]").Raw)
	assert.Equal(t, 2, cli.Run("export", "a", "--format", "gemini").Code)

	// The page's command works from any folder, without LINEVAL_DB.
	assert.Contains(t, cli.Run("report", "a", "--html", "-").Stdout, "show RUN --db "+cli.DB)
}
