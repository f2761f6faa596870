//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestEachRunHasAWorkspaceOfItsOwn(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	var ids []string
	for i := range 4 {
		ids = append(ids, e.background(fmt.Sprintf(`{input: "%d", vars: {v: "{{input}}"}, limits: {max_steps: 3},
			workspace: {files: {a/b.txt: "{{input}} {{vars.v}} "}, env: {A: outer, B: "{{input}}"}}, eval: {command: {%s}},
			feedback: {command: {%s, env: {A: inner}}}}`, i, shell(`printf $B >>solution.txt`), shell(`cat a/b.txt solution.txt; echo " $A $LINEVAL_RUN_ID"`))))
	}
	for i, id := range ids {
		e.await(id, finished)
		assert.Equal(t, fmt.Sprintf("%d {{input}} %[1]d%[1]d%[1]d inner %s\n", i, id), e.steps(id)[2].GetFeedback())
	}
}

func TestAForkCopiesTheWorkspaceAndGarbageCollectionFreesIt(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	parent := e.run(`{vars: {v: old}, limits: {max_steps: 2}, workspace: {files: {log: "", given: "{{vars.v}}"}},
		eval: {command: {` + shell(`printf x >>log; ln -sf log link; cat link given`) + `}}}`)
	fork := func(after int32) *pb.Run {
		resp, err := e.ForkRun(t.Context(), &pb.ForkRunRequest{RunId: parent.GetId(), AfterStep: after, Overrides: enginetest.Spec(t, `vars: {v: new}`)})
		require.NoError(t, err)
		return resp.GetRun()
	}
	assert.Equal(t, "xxnew", fork(0).GetOutput())
	later := fork(1)
	assert.Equal(t, "xxxnew", later.GetOutput())
	assert.Contains(t, later.GetWarnings()[0], "as it is now, after step 2")
	assert.Equal(t, "xxxold", e.resume(parent.GetId(), &pb.Limits{MaxSteps: 3}).GetOutput())

	_, err := e.DeleteRun(t.Context(), &pb.DeleteRunRequest{RunId: parent.GetId()})
	require.NoError(t, err)
	for _, try := range []struct {
		req  *pb.CollectGarbageRequest
		want int64
	}{{&pb.CollectGarbageRequest{}, 0}, {&pb.CollectGarbageRequest{OlderThan: &durationpb.Duration{}, DryRun: true}, 1}, {&pb.CollectGarbageRequest{OlderThan: &durationpb.Duration{}}, 1}} {
		assert.DirExists(t, parent.GetWorkspace())
		freed, err := e.CollectGarbage(t.Context(), try.req)
		require.NoError(t, err)
		assert.Equal(t, try.want, freed.GetWorkspaces())
	}
	assert.NoDirExists(t, parent.GetWorkspace())

	away := later.GetWorkspace() + "-away"
	require.NoError(t, os.Rename(later.GetWorkspace(), away))
	assert.Equal(t, "WORKSPACE_MISSING", e.resume(later.GetId(), &pb.Limits{MaxSteps: 3}).GetErrorReason())
	require.NoError(t, os.Rename(away, later.GetWorkspace()))
	assert.Equal(t, "xxxxnew", e.resume(later.GetId(), nil).GetOutput())
}

func TestTheClientCopiesLocalFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "data", "deep"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data", "deep", "a b"), []byte("\xff\x00"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tool"), []byte("#!/bin/sh\nwc -c <'data/deep/a b'"), 0o700))
	spec := enginetest.Spec(t, `{workspace: {copy: [./tool, data/]}, eval: {command: {argv: [./tool]}}, limits: {max_steps: 1}}`)
	require.NoError(t, client.CopyFiles(spec.GetWorkspace(), dir))
	run, err := start(t, enginetest.WithAnyCommand).Run(t.Context(), spec, nil)
	require.NoError(t, err)
	assert.Regexp(t, `^ *2\n$`, run.GetOutput())
	for _, name := range []string{"../tool", filepath.Join(dir, "tool"), "missing", ""} {
		err := client.CopyFiles(&pb.Workspace{Copy: []string{"deep", name}}, filepath.Join(dir, "data"))
		assert.Equal(t, "workspace.copy[1]", refused(t, err, codes.InvalidArgument).Field)
	}
}

func TestAServerMustAllowToolsWorkspacesAndVariables(t *testing.T) {
	allow := func(workspace bool) enginetest.Option {
		return func(parts *setup.Server) {
			parts.Commands.Allowed, parts.Commands.AllowedEnv, parts.Commands.AllowWorkspace = [][]string{{"cat"}}, []string{"A"}, workspace
		}
	}
	e := start(t, allow(false))
	for spec, want := range map[string][2]string{
		`tools: [{name: t, command: {argv: [ls]}}]`:               {"tools[0].command.argv", "--allow-command ls"},
		`tools: [{name: t, command: {argv: [cat], env: {B: x}}}]`: {"tools[0].command.env.B", "--allow-env B"},
		`mcp_servers: [{name: s, argv: [ls]}]`:                    {"mcp_servers[0].argv", "--allow-command ls"},
		`mcp_servers: [{name: s, argv: [cat], env: {B: x}}]`:      {"mcp_servers[0].env.B", "--allow-env B"},
		`workspace: {}`: {"workspace", "--allow-workspace"},
	} {
		_, err := e.try("", "{"+spec+", "+calling()+"}", false)
		refusal := refused(t, err, codes.PermissionDenied)
		assert.Contains(t, refusal.Message, want[0]+": ")
		assert.Contains(t, refusal.Message, want[1])
	}
	e.Restart(allow(true))
	_, err := e.try("", "{workspace: {env: {PATH: .}}, "+calling()+"}", false)
	assert.Equal(t, codes.PermissionDenied, status.Code(err))
	assert.Equal(t, answered, e.run(`{workspace: {env: {A: x}}, tools: [{name: t, command: {argv: [cat]}}], `+calling(`{name: t}`)+`}`).GetStopReason())
}
