package runs

import (
	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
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
	if _, err := strategies.NewHistory(full); err != nil {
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
	return spec.Each(s, func(path string, c *pb.CommandEval) error {
		err := e.parts.Commands.Check(c.GetArgv())
		if err != nil {
			fault.Of(err).Field = path + ".argv"
		}
		return err
	})
}
