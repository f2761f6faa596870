package runs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/eval/spec"
	"github.com/lineval/lineval/internal/provider/mcp"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Check refuses whatever Evaluate would refuse in a spec, and stores nothing.
// Its field paths are relative to the spec.
func (e *Engine) Check(submitted *pb.RunSpec) error {
	_, err := e.prepare(submitted)
	return err
}

// prepare fills in a spec's defaults, and checks all of it.
func (e *Engine) prepare(submitted *pb.RunSpec) (*loop.Program, error) {
	if submitted == nil {
		return nil, fault.New(fault.Invalid, "INVALID_FIELD", "is required")
	}
	full := spec.WithDefaults(submitted)
	program, err := loop.Compile(full)
	if err != nil {
		return nil, err
	}
	if err := program.CheckContext(e.formatOf(full)); err != nil {
		return nil, err
	}
	if err := limit.CheckLabels(full.GetLabels()); err != nil {
		return nil, err
	}
	return program, e.checkModelsAndCommands(full, full.GetLimits())
}

// checkModelsAndCommands refuses a spec that this server can't or won't run.
func (e *Engine) checkModelsAndCommands(s *pb.RunSpec, limits *pb.Limits) error {
	err := spec.Each(s, func(path string, m *pb.ModelEval) error {
		if err := e.parts.Models.Check(m); err != nil {
			return fault.Under(path, err)
		}
		if limits.GetMaxCostUsd() > 0 && !e.parts.Models.Describe(m).Priced {
			return fault.Field("limits.max_cost_usd",
				"the model %q has no price, so this limit would not hold; give its price in the config file", m.GetName())
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = spec.Each(s, func(path string, c *pb.CommandEval) error { return e.checkCommand(path, c.GetArgv(), c.GetEnv()) })
	for i, server := range s.GetMcpServers() {
		if path := fmt.Sprintf("mcp_servers[%d]", i); len(server.GetArgv()) > 0 {
			err = cmp.Or(err, e.checkCommand(path, server.GetArgv(), server.GetEnv()))
		} else {
			_, unknown := e.mcpEndpoint(server.GetName())
			err = cmp.Or(err, fault.Under(path+".name", unknown))
		}
	}
	if agent := s.GetEval().GetAgent(); agent != nil {
		_, unusable := e.parts.Models.Endpoint(agent.GetProvider())
		err = cmp.Or(err, e.checkCommand("eval.agent", agent.GetArgv(), agent.GetEnv()), fault.Under("eval.agent", unusable))
	}
	if s.GetWorkspace() != nil {
		err = cmp.Or(err, deniedAt("workspace", e.parts.Commands.CheckWorkspace()), e.checkEnv("workspace", s.GetWorkspace().GetEnv()))
	}
	return err
}

func (e *Engine) checkCommand(path string, argv []string, env map[string]string) error {
	return cmp.Or(deniedAt(path+".argv", e.parts.Commands.Check(argv)), e.checkEnv(path, env))
}

func (e *Engine) checkEnv(path string, env map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if err := e.parts.Commands.CheckEnv(name); err != nil {
			return deniedAt(path+".env."+name, err)
		}
	}
	return nil
}

// deniedAt names the field that the server's policy refuses, if it refuses one.
func deniedAt(path string, err error) error {
	if err != nil {
		fault.Of(err).Field = path
	}
	return err
}

func (e *Engine) mcpEndpoint(name string) (mcp.Endpoint, error) {
	endpoint, known := e.parts.McpServers[name]
	if !known {
		return endpoint, fault.New(fault.Invalid, "INVALID_FIELD",
			"the config file names no MCP server %.100q; add it there under mcp_servers, or give argv to start it", name)
	}
	return endpoint, nil
}
