//go:build unix

package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/testkit/enginetest"
)

// agentLog has a message on each line. Each call asks for a part that the first result named.
func agentLog(steps int) string {
	type object = map[string]any
	var log strings.Builder
	lines := json.NewEncoder(&log)
	_ = lines.Encode(object{"role": "user", "content": "Check every part."})
	for step := range steps {
		id, result := fmt.Sprint("c", step), strings.Repeat("Nothing is wrong with this one.\n", 40)
		arguments := `{"part": "gear_17"}`
		if step == 0 {
			arguments, result = "{}", "The parts are gear_17 and no other."
		} else if step < steps-1 {
			arguments = "{}"
		}
		_ = lines.Encode(object{"role": "assistant", "tool_calls": []object{{"id": id, "function": object{"name": "check", "arguments": arguments}}}})
		_ = lines.Encode(object{"role": "tool", "tool_call_id": id, "content": result})
	}
	return log.String()
}

func TestEstimateSaysWhatEachStrategyCostsAndKeeps(t *testing.T) {
	cli, log, page := enginetest.NewCLI(t), file(t, "log.jsonl", agentLog(120)), filepath.Join(t.TempDir(), "chart.html")
	report := gjson.Parse(succeeds(t, cli.Run("estimate", filepath.Dir(log), "--budget", "3000,90000", "--json", "--html", page)))
	assert.Equal(t, `[1,120,null]`, report.Get("[conversations,steps,wholeBillUsd]").Raw)
	assert.JSONEq(t, `["window","mask","distance","window","mask","distance"]`, report.Get("rows.#.strategy").Raw)
	window, distance, roomy := report.Get("rows.0"), report.Get("rows.2"), report.Get("rows.5")
	assert.Equal(t, []string{"0", "1"}, []string{window.Get("wholeCalls").Raw, distance.Get("wholeCalls").Raw})
	assert.Less(t, distance.Get("bill").Float(), 0.6)
	assert.Greater(t, window.Get("bill").Float(), 1.0)
	assert.Equal(t, `[1,null,0]`, roomy.Get("[bill,wholeCalls,compactions]").Raw)
	chart, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(chart), fmt.Sprintf("%.2f×", distance.Get("bill").Float()))

	assert.Regexp(t, `At 3,000: distance saves \d+%. Sending the history whole is cheaper than window`, succeeds(t, cli.Run("estimate", log, "--budget", "3000")))
	assert.Contains(t, succeeds(t, cli.Run("estimate", file(t, "short.jsonl", agentLog(6)), "--budget", "1200", "--strategy", "window,mask")), "compressing costs more")
}

func TestEstimateTakesConfiguredPrices(t *testing.T) {
	cli, log := enginetest.NewCLI(t), file(t, "log.jsonl", agentLog(2))
	bill := func(prices string) (dollars float64, longest int64) {
		config := file(t, "prices.yaml", "providers: {default: {models: {m: {output_price: 9, "+prices+"}}}}")
		report := gjson.Parse(succeeds(t, cli.Run("estimate", log, "--config", config, "--model", "m", "--json")))
		return report.Get("wholeBillUsd").Float(), report.Get("longestPrompt").Int()
	}
	// With free reads, each token is paid for once, but for the 3 that end each prompt.
	plain, tokens := bill("input_price: 1000000, cached_input_price: 0")
	assert.InDelta(t, tokens, plain, 3)
	written, _ := bill("input_price: 1000000, cached_input_price: 0, cache_write_price: 2000000")
	assert.InDelta(t, 2*plain, written, 1e-6)
}

func TestEstimateNamesWhatIsWrong(t *testing.T) {
	cli, log := enginetest.NewCLI(t), file(t, "log.jsonl", agentLog(2))
	for says, args := range map[string][]string{
		"cut.jsonl: line 6":          {file(t, "cut.jsonl", agentLog(2)+`{"role": "us`)},
		"has no .json or .jsonl":     {t.TempDir()},
		"no reply by the assistant":  {file(t, "one.json", `[{"role": "user", "content": "Hi"}]`)},
		"since a comma parts two":    {log, "--budget", "16,000"},
		"--strategy: must be window": {log, "--strategy", "summary"},
		`no prices for "m"`:          {log, "--model", "m"},
	} {
		refused := cli.Run(append([]string{"estimate"}, args...)...)
		assert.Equal(t, 2, refused.Code, says)
		assert.Contains(t, refused.Stderr, says)
	}
}
