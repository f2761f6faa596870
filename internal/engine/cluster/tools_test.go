//go:build cluster

package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/clustertest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/mcptest"
	"github.com/lineval/lineval/internal/text/shellwords"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestMain(m *testing.M) {
	mcptest.ServeIfAsked()
	os.Exit(m.Run())
}

// slowScript notes the process that runs it, which is a worker, and waits to be let go.
const slowScript = `echo $PPID >>slow; until [ -e go ]; do sleep 0.01; done; cat note`

// allowTools returns the flags of a server or a worker, and has the site call a server that has them.
func (s *site) allowTools() []string {
	self, err := os.Executable()
	require.NoError(s.t, err)
	flags := []string{"--allow-workspace", "--workspaces", s.t.TempDir(), "--allow-command", shellwords.Join([]string{self, "serve-mcp"}),
		"--allow-command", "tee -a note", "--allow-command", shellwords.Join([]string{"sh", "-c", slowScript})}
	_, s.Client = s.serve(flags...)
	return flags
}

func (s *site) results(id string) (texts, warnings []string) {
	for step, err := range s.Steps(s.t.Context(), id, 0) {
		require.NoError(s.t, err)
		for _, call := range step.GetToolCalls() {
			texts = append(texts, call.GetResult().GetText())
		}
		warnings = append(warnings, step.GetWarnings()...)
	}
	return texts, warnings
}

func TestAToolRunOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3*time.Second, sayOK)
	flags := append(s.allowTools(), "--turns-per-activity=1")
	workers := map[string]*enginetest.Process{}
	for range 2 {
		worker := s.work(flags...)
		workers[fmt.Sprint(worker.Process.Pid)] = worker
	}
	s.start("a", fmt.Sprintf(`{workspace: {}, mcp_servers: [{name: s, argv: %s}],
		tools: [{name: note, command: {argv: [tee, -a, note]}}, {name: slow, command: {argv: [sh, -c, %q]}}],
		eval: {script: {replies: [{tool_calls: [{name: count}]}, {tool_calls: [{name: count}, {name: note}]},
			{tool_calls: [{name: slow}]}, {tool_calls: [{name: count}]}, {text: done}]}}}`, mcptest.Argv(t), slowScript))
	slowCalls := func() []string {
		pids, _ := os.ReadFile(filepath.Join(s.get("a").GetWorkspace(), "slow"))
		return strings.Fields(string(pids))
	}
	enginetest.Eventually(t, func() bool { return len(slowCalls()) == 1 })
	workers[slowCalls()[0]].Kill()
	require.NoError(t, os.WriteFile(filepath.Join(s.get("a").GetWorkspace(), "go"), nil, 0o600))
	s.await("a", finished)

	results, warnings := s.results("a")
	assert.Equal(t, []string{"1", "2", "{}", "{}", "1"}, results, "the note was written once and is still there, and the count starts again")
	assert.Equal(t, []string{`the MCP server "s" was started again, so its state is lost`}, warnings)
	require.Len(t, slowCalls(), 2)
	assert.NotEqual(t, slowCalls()[0], slowCalls()[1])
}

func TestAWorkerWithoutTheWorkspaceFailsTheRunUntilOneHasIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, clustertest.Failover, sayOK)
	flags := s.allowTools()
	resume := func(worker *enginetest.Process) *pb.Run {
		defer worker.Kill()
		reply, err := s.ResumeRun(t.Context(), &pb.ResumeRunRequest{RunId: "a", Limits: &pb.Limits{MaxSteps: 9}})
		require.NoError(t, err)
		return reply.GetRun()
	}
	first := s.work(flags...)
	s.start("a", `{workspace: {}, limits: {max_steps: 1}, tools: [{name: note, command: {argv: [tee, -a, note]}}],
		eval: {script: {replies: [{tool_calls: [{name: note}]}, {tool_calls: [{name: note}]}, {text: done}]}}}`)
	s.await("a", finished)
	first.Kill()

	assert.Equal(t, "WORKSPACE_MISSING", resume(s.work(append(flags, "--workspaces", t.TempDir())...)).GetErrorReason())
	run := resume(s.work(flags...))
	require.Equal(t, "done", run.GetOutput(), run.GetError())
	note, err := os.ReadFile(filepath.Join(run.GetWorkspace(), "note"))
	require.NoError(t, err)
	assert.Equal(t, "{}{}", string(note))
}
