//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/provider/mcp"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/mcptest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestOneMcpConnectionServesTheWholeRun(t *testing.T) {
	endpoint := mcp.Endpoint{URL: mcptest.URL(t, "key"), Key: "key"}
	e := start(t, enginetest.WithAnyCommand, func(parts *setup.Server) { parts.McpServers = map[string]mcp.Endpoint{"far": endpoint} })
	// More steps than a cluster's worker takes before it queues a run again.
	counts := slices.Repeat([]string{`{name: count}, {name: far_count}`}, 15)
	run := e.run(`{workspace: {env: {COLOUR: red}}, tools: [{name: ask, client: {}}],
		mcp_servers: [{name: near, argv: ` + mcptest.Argv(t) + `}, {name: far, prefix: far_, tools: [count]}], ` +
		calling(append(counts, `{name: where_am_i}, {name: ask}`, `{name: count}, {name: far_count}`)...) + `}`)
	require.Equal(t, waiting, run.GetState(), run.GetError())
	run = e.advance(&pb.AdvanceRequest{RunId: run.GetId(), Step: 16, ToolResults: []*pb.ToolResult{{CallId: "call_16_2"}}})
	require.Equal(t, answered, run.GetStopReason(), run.GetError())
	results := e.results(run.GetId())
	assert.Equal(t, []string{"16", "16"}, results[32:])
	assert.Empty(t, e.warnings(run.GetId()))

	place := strings.Fields(results[30])
	assert.Equal(t, []string{filepath.Base(run.GetWorkspace()), run.GetId(), "red"}, []string{filepath.Base(place[1]), place[2], place[3]})
	pid, _ := strconv.Atoi(place[0])
	assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH, "the server ends with its run")
}

func TestCancellingAWaitingRunEndsItsMcpServer(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	run := e.run(`{tools: [{name: ask, client: {}}], mcp_servers: [{name: s, argv: ` + mcptest.Argv(t) + `}], ` + calling(`{name: where_am_i}`, `{name: ask}`) + `}`)
	pid, _ := strconv.Atoi(strings.Fields(e.results(run.GetId())[0])[0])
	require.NoError(t, syscall.Kill(pid, 0))
	e.cancel(run.GetId())
	enginetest.Eventually(t, func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestResumeAndForkRestartMcpServersAndSaySo(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	run := e.run(`{limits: {max_steps: 2}, mcp_servers: [{name: s, argv: ` + mcptest.Argv(t) + `}], ` + calling(`{name: count}`, `{name: count}`, `{name: count}`) + `}`)
	fork, err := e.ForkRun(t.Context(), &pb.ForkRunRequest{RunId: run.GetId(), AfterStep: 2, Overrides: &pb.RunSpec{Limits: &pb.Limits{MaxSteps: 9}}})
	require.NoError(t, err)
	for _, id := range []string{fork.GetRun().GetId(), e.resume(run.GetId(), &pb.Limits{MaxSteps: 9}).GetId()} {
		assert.Equal(t, []string{"1", "2", "1"}, e.results(id))
		assert.Equal(t, []string{`the MCP server "s" was started again, so its state is lost`}, e.warnings(id))
	}
}

func TestAnMcpCallThatGoesWrongIsAResult(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	for call, want := range map[string][2]string{
		`{name: fail}`: {"no such order", "2"},
		`{name: flood, arguments: {bytes: many}}`:       {`want "integer"`, "2"},
		`{name: flood, arguments: "{"}`:                 {"must be one JSON object", "2"},
		`{name: hang}`:                                  {"timed out after 2s", "2"},
		`{name: exit}`:                                  {"exited with code 3: out of memory", "1"},
		`{name: flood, arguments: {bytes: 20_000_000}}`: {"was lost during the call", "1"},
	} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			e, timeout := e.in(t), map[bool]string{true: "2s", false: "1m"}[call == `{name: hang}`]
			run := e.run(`{mcp_servers: [{name: s, timeout: ` + timeout + `, argv: ` + mcptest.Argv(t) + `}], ` + calling(`{name: count}`, call, `{name: count}`) + `}`)
			require.Equal(t, answered, run.GetStopReason(), run.GetError())
			result := e.steps(run.GetId())[1].GetToolCalls()[0].GetResult()
			assert.True(t, result.GetIsError())
			assert.Contains(t, result.GetText(), want[0])
			assert.Equal(t, want[1], e.results(run.GetId())[2])
			assert.Equal(t, want[1] == "1", strings.Contains(fmt.Sprint(e.warnings(run.GetId())), "its state is lost"))
		})
	}
}

func TestAnMcpServerThatCannotBeUsedFailsTheRunClearly(t *testing.T) {
	endpoint := mcp.Endpoint{URL: mcptest.URL(t, "key") + "/?token=secret", Key: "wrong"}
	e := start(t, enginetest.WithAnyCommand, func(parts *setup.Server) { parts.McpServers = map[string]mcp.Endpoint{"far": endpoint} })
	server := `{name: s, argv: ` + mcptest.Argv(t)
	for servers, want := range map[string][2]string{
		`{name: s, ` + shell(`echo no module >&2; exit 1`) + `}`: {"MCP_UNAVAILABLE", "exited with code 1: no module"},
		`{name: s, argv: [sleep, "100"], timeout: 100ms}`:        {"MCP_UNAVAILABLE", "didn't answer within 100ms"},
		`{name: s, argv: [no-such-program]}`:                     {"COMMAND_NOT_STARTED", `the MCP server "s"`},
		`{name: far}`:                                            {"MCP_UNAVAILABLE", "Unauthorized"},
		server + `, tools: [cuont]}`:                             {"MCP_TOOL_MISSING", "it has count"},
		server + `}, {name: t, argv: ` + mcptest.Argv(t) + `}`:   {"TOOL_NAME_TAKEN", "give one a prefix"},
	} {
		run := e.run(`{mcp_servers: [` + servers + `], ` + calling() + `}`)
		assert.Equal(t, want[0], run.GetErrorReason(), servers)
		assert.Contains(t, run.GetError(), want[1])
		assert.NotContains(t, run.GetError(), "secret")
	}
}
