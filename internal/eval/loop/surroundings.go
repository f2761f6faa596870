package loop

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// RunIDVariable tells commands and MCP servers their run.
const RunIDVariable = "LINEVAL_RUN_ID"

// fill fills a template whose text stays the same for the whole run.
func (p *Program) fill(text string) (string, error) {
	parsed, err := template.Parse(text, template.Eval, p.spec.GetVars())
	if err != nil {
		return "", err
	}
	for _, part := range parsed.Parts() {
		if part.Name != "" && part.Name != "input" {
			return "", fmt.Errorf("{{%s}} can't be used here, since this is filled in once: use input or vars.NAME", part.Name)
		}
	}
	return parsed.Fill(func(string) string { return p.input }), nil
}

// compileEnv returns the workspace's variables and then these, each as NAME=value.
func (p *Program) compileEnv(env map[string]string) ([]string, error) {
	variables := slices.Clip(p.env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value, err := p.fill(env[name])
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			return nil, fault.Field("env", "%.100q is no name for a variable", name)
		case name == RunIDVariable:
			return nil, fault.Field("env."+name, "can't be set: it is always the run's id")
		case err != nil:
			return nil, fault.Under("env."+name, err)
		case strings.ContainsRune(value, 0):
			return nil, fault.Field("env."+name, "can't hold a NUL character")
		}
		variables = append(variables, name+"="+value)
	}
	return variables, nil
}

// compileCommand leaves standard input to the caller.
func (p *Program) compileCommand(command *pb.CommandEval) (CommandCall, error) {
	call := CommandCall{Argv: command.GetArgv(), Timeout: command.GetTimeout().AsDuration()}
	if len(call.Argv) == 0 || call.Argv[0] == "" {
		return call, fault.Field("argv", "give the program and its arguments")
	}
	for i, word := range call.Argv {
		if strings.ContainsRune(word, 0) {
			return call, fault.Field(fmt.Sprintf("argv[%d]", i), "can't hold a NUL character")
		}
	}
	if call.Timeout < 0 {
		return call, fault.Field("timeout", "can't be negative")
	}
	var err error
	call.Env, err = p.compileEnv(command.GetEnv())
	return call, err
}

// WorkspaceFiles returns what a new workspace holds. Of two files with one path, the later counts.
func (p *Program) WorkspaceFiles() []*pb.WorkspaceFile { return p.files }

func (p *Program) compileWorkspace(w *pb.Workspace) (err error) {
	if len(w.GetCopy()) > 0 {
		return fault.Field("copy", "names local files, which the server never reads: load the spec with a client, or give `contents`")
	}
	if p.env, err = p.compileEnv(w.GetEnv()); err != nil {
		return err
	}
	var files fileSet
	for i, file := range w.GetContents() {
		if err := files.add(file); err != nil {
			return fault.Under(fmt.Sprintf("contents[%d].path", i), err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.GetFiles())) {
		text, err := p.fill(w.GetFiles()[name])
		if err == nil {
			err = files.add(&pb.WorkspaceFile{Path: name, Data: []byte(text), Executable: strings.HasPrefix(text, "#!")})
		}
		if err != nil {
			return fault.Under("files."+name, err)
		}
	}
	p.files = files.list
	return nil
}

// fileSet refuses files that can't be written side by side in a folder.
type fileSet struct {
	list     []*pb.WorkspaceFile
	isFolder map[string]bool
	bytes    int
}

func (s *fileSet) add(file *pb.WorkspaceFile) error {
	name := path.Clean(file.GetPath())
	if name == "." || !fs.ValidPath(name) || !filepath.IsLocal(name) || strings.ContainsAny(name, "\\\x00") || strings.HasSuffix(file.GetPath(), "/") {
		return fmt.Errorf("%.200q must name a file inside the workspace, with / between folders", file.GetPath())
	}
	if s.isFolder == nil {
		s.isFolder = map[string]bool{}
	}
	for at := name; at != "."; at = path.Dir(at) {
		if was, known := s.isFolder[at]; known && was != (at != name) {
			return fmt.Errorf("%.200q can't be both a file and a folder", at)
		}
		s.isFolder[at] = at != name
	}
	if s.bytes += len(file.GetData()); s.bytes > limit.MaxWorkspaceBytes || len(s.list) == limit.MaxWorkspaceFiles {
		return limit.ErrWorkspaceTooLarge
	}
	s.list = append(s.list, &pb.WorkspaceFile{Path: name, Data: file.GetData(), Executable: file.GetExecutable()})
	return nil
}

// McpServer is one of a spec's, with the Command that starts it if it has an argv.
type McpServer struct {
	*pb.McpServer
	Command CommandCall
}

// McpServers returns the spec's servers.
func (p *Program) McpServers() []McpServer { return p.servers }

func (p *Program) addMcpServer(given *pb.McpServer) (err error) {
	server := McpServer{McpServer: given}
	switch {
	case given.GetName() == "":
		return fault.Field("name", "is required")
	case slices.ContainsFunc(p.servers, func(other McpServer) bool { return other.GetName() == given.GetName() }):
		return fault.Field("name", "another server is named %.100q too", given.GetName())
	case given.GetTimeout().AsDuration() < 0:
		return fault.Field("timeout", "can't be negative")
	case len(given.GetArgv()) > 0:
		server.Command, err = p.compileCommand(&pb.CommandEval{Argv: given.GetArgv(), Env: given.GetEnv()})
	case len(given.GetEnv()) > 0:
		return fault.Field("env", "needs argv: a server that is reached by URL takes no variables")
	}
	p.servers = append(p.servers, server)
	return err
}
