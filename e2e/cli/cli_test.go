//go:build unix

// Package cli tests the built binary as its users run it.
package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// succeeds returns a command's standard output.
func succeeds(t *testing.T, outcome enginetest.Outcome) string {
	t.Helper()
	require.Zero(t, outcome.Code, outcome.Stderr)
	return outcome.Stdout
}

func parsed[M proto.Message](t *testing.T, text string, into M) M {
	t.Helper()
	require.NoError(t, protojson.Unmarshal([]byte(text), into), text)
	return into
}

const doubling = `{input: 1, eval: {expression: "int(previous) * 2"}, limits: {max_steps: 3}}`

func TestEveryCommandIsTheSameEmbeddedAndThroughAServer(t *testing.T) {
	for _, mode := range []string{"embedded", "server"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			cli := enginetest.NewCLI(t)
			var flags []string
			if mode == "server" {
				flags = []string{"--server", cli.Serve().Address}
			}
			run := func(args ...string) enginetest.Outcome { return cli.Run(append(args, flags...)...) }

			first := run("run", file(t, "s.yaml", doubling), "--input", "5", "--id", "a", "--label", "k=v")
			assert.Equal(t, "40\n", succeeds(t, first))
			assert.Regexp(t, `^step 1 .* tokens? +10\nstep 2 .* 20\nstep 3 .* 40\nrun a finished after 3 steps`, first.Stderr)

			resumed := run("resume", "a", "--max-steps", "4")
			assert.Equal(t, "80\n", succeeds(t, resumed))
			assert.NotContains(t, resumed.Stderr, "step 3")

			overrides := file(t, "o.json", `{"eval": {"expression": "previous + '!'"}}`)
			fork := parsed(t, succeeds(t, run("fork", "a", "--after-step", "2", "--overrides", overrides, "--id", "b", "--json")), &pb.Run{})
			assert.Equal(t, []string{"20!!", "a"}, []string{fork.GetOutput(), fork.GetParentRunId()})

			assert.Regexp(t, `\nb +.*finished \(max steps\) +4 .*\na `, succeeds(t, run("runs")))
			assert.Len(t, parsed(t, succeeds(t, run("runs", "--json", "--limit", "1")), &pb.ListRunsResponse{}).GetRuns(), 1)
			assert.Contains(t, run("runs", "--label", "k=w").Stderr, "no runs")
			assert.Regexp(t, `\n1 +\d+ +the input +10\n2 +\d+ +1 raw +20\n`, succeeds(t, run("show", "a")))
			assert.Contains(t, succeeds(t, run("show", "a", "--step", "2")), "── user ──\n10\n")
			prompt := parsed(t, succeeds(t, run("show", "a", "--step", "2", "--json")), &pb.GetPromptResponse{})
			assert.Equal(t, "10", prompt.GetPrompt().GetPrevious())

			succeeds(t, run("run", file(t, "w.yaml", "eval: {client: }"), "--id", "w"))
			assert.Contains(t, succeeds(t, run("cancel", "w")), "cancelled")
			succeeds(t, run("delete", "a"))
			assert.Contains(t, succeeds(t, run("gc", "--older-than", "0s")), "freed")
			assert.Equal(t, 1, run("show", "a").Code)
			assert.Contains(t, succeeds(t, run("show", "b", "--step", "2")), "── output ──\n20\n")
		})
	}
}

func TestExitCodesAndMessagesNameTheFault(t *testing.T) {
	cli := enginetest.NewCLI(t)
	good := file(t, "s.yaml", doubling)
	spec := func(text string) string { return file(t, "s.yaml", text) }
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"run", spec("input: x\neval:\n  expresion: step\n")}, 2, `s.yaml:3: eval: unknown field "expresion"`},
		{[]string{"run", spec("eval: {expression: step}\nlimits:\n  max_steps: many\n")}, 2, `s.yaml:3: limits.max_steps: expected a whole number`},
		{[]string{"run", spec("input: x\n\neval:\n  expression: 1 +\n")}, 2, `s.yaml:4: eval.expression: the expression doesn't compile`},
		{[]string{"run", spec("eval: {expression: 1/0}")}, 1, "division by zero"},
		{[]string{"run", spec("eval: {model: {name: m}}")}, 1, "OPENAI_API_KEY"},
		{[]string{"run", "no-such-file.yaml"}, 2, "no-such-file.yaml"},
		{[]string{"run", good, "--input", "a", "--input-file", good}, 2, "input-file"},
		{[]string{"run", good, "--input-file", file(t, "in.txt", "ok\n\xff")}, 2, "line 2"},
		{[]string{"run", good, "--background"}, 2, "--server"},
		{[]string{"run", good, "--db", file(t, "junk.db", strings.Repeat("not a database\n", 100))}, 1, "junk.db"},
		{[]string{"run"}, 2, "--help"},
		{[]string{"frobnicate"}, 2, "unknown command"},
		{[]string{"runs", "--state", "bored"}, 2, "--state"},
		{[]string{"show", "nope"}, 1, "nope"},
		{[]string{"serve", "--listen", "0.0.0.0:0"}, 2, "needs a token"},
		{[]string{"serve", "--allow-command", `sh -c "open`}, 2, "left open"},
	} {
		outcome := cli.Run(c.args...)
		assert.Equal(t, c.code, outcome.Code, "%v: %s", c.args, outcome.Stderr)
		assert.Contains(t, outcome.Stderr, c.says)
		assert.Empty(t, outcome.Stdout)
	}
}

func TestOutputGoesToAPipeAsItIsAndNeverDrivesTheTerminalInProgress(t *testing.T) {
	outcome := enginetest.NewCLI(t).Pipe("\x1b[2Jhi\n", "run", file(t, "s.yaml", `{eval: {expression: input}, limits: {max_steps: 1}}`), "--input-file", "-")
	assert.Equal(t, "\x1b[2Jhi\n", succeeds(t, outcome))
	assert.NotContains(t, outcome.Stderr, "\x1b")
}

func TestCommandsNeverSeeKeys(t *testing.T) {
	cli := enginetest.NewCLI(t, "OPENAI_API_KEY=sk-secret-12345", "COPY=sk-secret-12345", "LINEVAL_TOKEN=token-secret", "PLAIN=visible")
	seen := succeeds(t, cli.Run("run", "-q", file(t, "s.yaml", `{eval: {command: {argv: [env]}}, limits: {max_steps: 1}}`)))
	assert.Contains(t, seen, "PLAIN=visible")
	assert.NotContains(t, seen, "sk-secret-12345")
	assert.NotContains(t, seen, "token-secret")
}
