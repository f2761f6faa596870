//go:build unix

package cli

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func stepsOf(t *testing.T, cli *enginetest.CLI, id string) []*pb.Step {
	t.Helper()
	return parsed(t, succeeds(t, cli.Run("show", id, "--json", "--all")), &pb.ListStepsResponse{}).GetSteps()
}

func TestTheDocsAgentStaysInItsBudget(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	assert.Contains(t, succeeds(t, cli.Run("run", "examples/docs-agent.yaml", "--id", "r")), "Shutdown")
	steps := stepsOf(t, cli, "r")
	var failed []string
	for _, step := range steps {
		assert.LessOrEqual(t, step.GetPromptTokens(), int32(6000))
		for _, call := range step.GetToolCalls() {
			if call.GetResult().GetIsError() {
				failed = append(failed, call.GetArguments())
			}
		}
	}
	assert.Equal(t, []string{`{"name":"net/http.Server.Stop"}`}, failed)
	assert.Contains(t, steps[len(steps)-2].GetToolCalls()[0].GetResult().GetText(), "hijacked")
	assert.Regexp(t, `TIME +OUTPUT\n1 .* \d+\.\d\ds +go_doc`, succeeds(t, cli.Run("show", "r")))
	shown := succeeds(t, cli.Run("show", "r", "--step", "2"))
	assert.Regexp(t, `(?s)── tool go_doc ──.*── call call_1_1: go_doc ──\n\{"name":"net/http"\}\n── result of call_1_1 ──.*── result of call_2_1, in \d`, shown)
}

func TestTheSupportChatRunsFromItsScriptsOrWithAModel(t *testing.T) {
	t.Parallel()
	replies := []modeltest.Response{
		{Text: "Refund 1042, please."}, {Calls: []modeltest.ToolCall{{Name: "refund_order", Arguments: `{"id":1042}`}}}, {Text: "Done."}, {Text: "[END]"},
	}
	cli, fake := withModel(t, func(req modeltest.Request) modeltest.Response { return replies[req.Index] })
	assert.Contains(t, cli.Run("run", "examples/support-chat/spec.yaml", "--id", "r").Stderr, "the simulated user ended")
	assert.Contains(t, stepsOf(t, cli, "r")[5].GetToolCalls()[0].GetResult().GetText(), `"refunded"`)

	assert.Equal(t, "Done.\n", succeeds(t, cli.Run("run", "examples/support-chat/spec.yaml", "--model", "m")))
	assert.Contains(t, fake.Requests()[0].Messages[0].GetContent(), "You are Ada.")
	assert.Contains(t, fake.Requests()[2].Results[0].Text, `"refunded"`)
}

func TestAToolRunIsRecordedAndReplayed(t *testing.T) {
	fake := modeltest.NewStrict(t, modeltest.Rules{}, func(req modeltest.Request) modeltest.Response {
		if len(req.Results) < 2 {
			return modeltest.Response{Reasoning: "Hm.", Calls: []modeltest.ToolCall{{Name: "count"}}}
		}
		return modeltest.Response{Text: req.Results[1].Text}
	})
	config := file(t, "c.yaml", `providers: {claude: {api: anthropic, base_url: "`+fake.URL+`", models: {m: {input_price: 1, output_price: 2}}}}`)
	spec := file(t, "s.yaml", `{workspace: {}, eval: {script: {}}, tools: [{name: count, command: {argv: [sh, -c, "printf x >>n; cat n"]}}]}`)
	cli, recording := enginetest.NewCLI(t), filepath.Join(t.TempDir(), "r.jsonl")
	run := []string{"run", spec, "--model", "m", "--provider", "claude"}
	assert.Equal(t, "xx\n", succeeds(t, cli.Run(append(run, "--config", config, "--record", recording, "--id", "live")...)))
	assert.Equal(t, "xx\n", succeeds(t, cli.Run(append(run, "--replay", recording, "--id", "again")...)))
	assert.Len(t, fake.Requests(), 3)
	assert.Equal(t, succeeds(t, cli.Run("show", "live", "--step", "3", "--json")), succeeds(t, cli.Run("show", "again", "--step", "3", "--json")))
	assert.Positive(t, stepsOf(t, cli, "again")[0].GetUsage().GetCostUsd())
}

func TestACallIsAnsweredFromTheCommandLine(t *testing.T) {
	cli := enginetest.NewCLI(t)
	spec := file(t, "s.yaml", `{tools: [{name: ask, client: }], eval: {script: {replies: [{tool_calls: [{name: ask, arguments: {q: a}}, {name: ask}]}, {text: done}]}}}`)
	assert.Contains(t, succeeds(t, cli.Run("run", spec, "--id", "r")), "── call call_1_1: ask ──\n{\"q\":\"a\"}\n")
	succeeds(t, cli.Run("advance", "r", "--call", "call_1_2", "--text", "no", "--error"))
	assert.Equal(t, "done\n", succeeds(t, cli.Run("advance", "r", "--text", "yes")))
	calls := stepsOf(t, cli, "r")[0].GetToolCalls()
	assert.Equal(t, []any{"yes", true}, []any{calls[0].GetResult().GetText(), calls[1].GetResult().GetIsError()})
}

func TestABadSpecWithToolsNamesItsLine(t *testing.T) {
	cli := enginetest.NewCLI(t)
	for rest, want := range map[string]string{
		"tools:\n  - name: a\n    client:\n  - name: a b\n":             "s.yaml:5: tools[1].name",
		"workspace:\n  copy:\n    - s.yaml\n    - missing\n":            "s.yaml:5: workspace.copy[1]",
		"workspace:\n  files:\n    a: b\n    ../c.txt: d\n":             "s.yaml:5: workspace.files.../c.txt",
		"messages:\n  - role: user\n  - content: b\n    role: robot\n":  "s.yaml:5: messages[1].role",
		"mcp_servers:\n  - name: a\n    argv: [b]\n    url: http://c\n": `s.yaml:5: mcp_servers[0]: unknown field "url"`,
	} {
		outcome := cli.Run("run", file(t, "s.yaml", "eval: {expression: input}\n"+rest))
		assert.Equal(t, 2, outcome.Code)
		assert.Contains(t, outcome.Stderr, want)
	}
}

func TestNoChildOutlivesLineval(t *testing.T) {
	// Under nohup, lineval would inherit an ignored SIGHUP. A handled one isn't inherited.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	// The sleep is a grandchild, which the signal for a parent's death doesn't reach. It starts
	// after a pause, since a child's group is only guarded once the child has started.
	const child = `argv: [sh, -c, "sleep 0.5; sleep 1000 & echo $! >$PIDS; wait"]`
	specs := []string{
		`eval: {command: {` + child + `}}`,
		`{tools: [{name: t, command: {` + child + `}}], eval: {script: {replies: [{tool_calls: [{name: t}]}]}}}`,
		`{mcp_servers: [{name: s, ` + child + `}], eval: {expression: input}}`,
	}
	for _, spec := range specs {
		for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM, syscall.SIGKILL} {
			t.Run(signal.String(), func(t *testing.T) {
				t.Parallel()
				pids := filepath.Join(t.TempDir(), "pids")
				cli := enginetest.NewCLI(t, "PIDS="+pids)
				cmd := cli.Command("run", file(t, "s.yaml", spec))
				if signal == syscall.SIGTERM {
					server := cli.Serve("--allow-command", `sh -c 'sleep 0.5; sleep 1000 & echo $! >$PIDS; wait'`, "--drain", "1h")
					succeeds(t, cli.Run("run", file(t, "s.yaml", spec), "--server", server.Address, "--background"))
					cmd = server.Cmd
				} else {
					require.NoError(t, cmd.Start())
				}
				var pid []byte
				enginetest.Eventually(t, func() bool {
					pid, _ = os.ReadFile(pids)
					return len(pid) > 0
				})
				require.True(t, isRunning(string(pid)))
				// A server takes the first SIGTERM as the start of a drain.
				enginetest.Eventually(t, func() bool {
					require.NoError(t, cmd.Process.Signal(signal))
					return !isRunning(string(pid))
				})
				_ = cmd.Wait()
			})
		}
	}
}

// isRunning is false for a zombie, which a container's first process may never collect.
func isRunning(pid string) bool {
	pid = strings.TrimSpace(pid)
	if runtime.GOOS != "linux" {
		return exec.Command("kill", "-0", pid).Run() == nil
	}
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}
