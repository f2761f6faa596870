package runs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/handle"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/provider/mcp"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// makeWorkspace makes the run's folder: of the spec's files, or for a fork of its parent's.
func (s *Session) makeWorkspace(ctx context.Context) (path string, err error) {
	root, head, files := s.engine.parts.Workspaces, s.run.Head, s.loop.Program().WorkspaceFiles()
	if head.GetWorkspaceSource() != "" {
		parent := head.GetAncestors()[len(head.GetAncestors())-1]
		before, err := s.engine.program(ctx, parent.GetSpecHandle(), parent.GetInputHandle())
		if err != nil {
			return "", err
		}
		files = changedFiles(before.WorkspaceFiles(), files)
	}
	return root.Path(head.GetWorkspace()), root.Create(head.GetWorkspace(), head.GetWorkspaceSource(), files)
}

// changedFiles returns the files that a fork's spec gives otherwise than its parent's did.
func changedFiles(before, after []*pb.WorkspaceFile) []*pb.WorkspaceFile {
	byPath := func(files []*pb.WorkspaceFile) map[string]*pb.WorkspaceFile {
		last := map[string]*pb.WorkspaceFile{}
		for _, file := range files {
			last[file.GetPath()] = file
		}
		return last
	}
	was, is := byPath(before), byPath(after)
	return slices.DeleteFunc(slices.Clone(after), func(file *pb.WorkspaceFile) bool { return proto.Equal(was[file.GetPath()], is[file.GetPath()]) })
}

// startConversation makes the preamble, and reads the steps that a fork inherits.
func (s *Session) startConversation(ctx context.Context) (setup loop.Setup, err error) {
	e, program, count := s.engine, s.loop.Program(), s.run.Head.GetRun().GetStepCount()
	var fromServers []chat.Tool
	if s.servers.tools != nil {
		fromServers = s.servers.tools.Definitions
	}
	preamble, err := program.Preamble(e.formatOf(program.Spec()), fromServers)
	if err != nil {
		return setup, err
	}
	if setup.ForeignSteps = s.run.Head.GetForeignSteps(); count > 0 {
		inherited, err := e.readStep(ctx, s.run, count)
		if err != nil {
			return setup, err
		}
		if encoded, err := preamble.Encode(); err != nil || handle.Of(encoded) != inherited.Record.GetPreambleHandle() {
			setup.ForeignSteps = count
		}
	}
	_, setup.DropReasoning = e.refusesReasoning.Load(modelKeyOf(program.Spec().GetEval().GetModel()))
	if setup.History, err = transcript.NewHistory(program.Spec(), preamble, setup.ForeignSteps); err != nil {
		return setup, err
	}
	return setup, e.eachStep(ctx, s.run, 1, count, true, setup.History.Add)
}

type modelKey struct{ provider, name string }

func modelKeyOf(model *pb.ModelEval) modelKey { return modelKey{model.GetProvider(), model.GetName()} }

// formatOf returns the format that the eval's provider speaks, or "" if the eval is no model.
func (e *Engine) formatOf(spec *pb.RunSpec) chat.Format {
	if model := spec.GetEval().GetModel(); model != nil {
		return e.parts.Models.Describe(model).Format
	}
	return ""
}

// commandCall places a command in the run's workspace, and tells it the run's id.
func (s *Session) commandCall(call loop.CommandCall) (placed command.Call, err error) {
	head, root := s.run.Head, s.engine.parts.Workspaces
	env := append(slices.Clip(call.Env), loop.RunIDVariable+"="+head.GetRun().GetId())
	placed = command.Call{Argv: call.Argv, Stdin: call.Stdin, Timeout: call.Timeout, Env: env, Merge: call.AsFeedback}
	if name := head.GetWorkspace(); name != "" {
		placed.Dir, err = root.Path(name), root.Check(name)
	}
	return placed, err
}

// mcpServers are a run's. They outlive a session, since they may hold state.
type mcpServers struct {
	// tools is nil until they are started.
	tools *mcp.Tools
	run   int64
}

func (m *mcpServers) close() {
	if m.tools != nil {
		m.tools.Close()
		m.tools = nil
	}
}

// startServers starts the run's MCP servers, unless this driver has done so.
func (s *Session) startServers(ctx context.Context) (warnings []string, err error) {
	if s.servers.run != s.run.Key {
		s.servers.close()
	}
	wanted := s.loop.Program().McpServers()
	if len(wanted) == 0 || s.servers.tools != nil {
		return nil, nil
	}
	servers := make([]mcp.Server, len(wanted))
	for i, given := range wanted {
		servers[i] = mcp.Server{Name: given.GetName(), Timeout: given.GetTimeout().AsDuration(), Only: given.GetTools(), Prefix: given.GetPrefix()}
		if len(given.GetArgv()) > 0 {
			servers[i].Command, err = s.commandCall(given.Command)
		} else {
			servers[i].Endpoint, err = s.engine.mcpEndpoint(given.GetName())
		}
		if err != nil {
			return nil, asPrecondition(err)
		}
		if s.run.Head.GetMcpStarted() {
			warnings = append(warnings, fmt.Sprintf("the MCP server %q was started again, so its state is lost", given.GetName()))
		}
	}
	if s.servers.tools, err = mcp.Open(ctx, s.engine.parts.Commands, servers); err != nil {
		return nil, err
	}
	s.servers.run, s.run.Head.McpStarted = s.run.Key, true
	return warnings, nil
}

// freeWorkspaces frees those that no run has, and that were last changed before a time.
func (e *Engine) freeWorkspaces(ctx context.Context, before time.Time, dryRun bool, freed *pb.CollectGarbageResponse) error {
	// A run is stored before its folder is made, so listing the folders first spares a new one.
	root := e.parts.Workspaces
	names, err := root.List(before)
	if err != nil || len(names) == 0 {
		return err
	}
	used := map[string]bool{}
	for filter := (store.RunFilter{Limit: maxPageSize}); ; {
		runs, err := e.parts.Store.ListRuns(ctx, filter)
		if err != nil {
			return err
		}
		if len(runs) == 0 {
			break
		}
		for _, run := range runs {
			used[run.Head.GetWorkspace()], used[run.Head.GetWorkspaceSource()], filter.BeforeKey = true, true, run.Key
		}
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return used[name] }) {
		freed.Workspaces, freed.Bytes = freed.GetWorkspaces()+1, freed.GetBytes()+root.Size(name)
		if !dryRun {
			if err := root.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}
