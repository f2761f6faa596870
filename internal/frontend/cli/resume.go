package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// limitFlags change a run's limits. One that isn't given stays as it is.
type limitFlags struct {
	steps   int32
	tokens  int64
	cost    float64
	timeout time.Duration
}

func (l *limitFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().Int32Var(&l.steps, "max-steps", 0, "the new limit on steps")
	cmd.Flags().Int64Var(&l.tokens, "max-tokens", 0, "the new limit on tokens")
	cmd.Flags().Float64Var(&l.cost, "max-cost-usd", 0, "the new limit on cost")
	cmd.Flags().DurationVar(&l.timeout, "timeout", 0, "the new limit on time, such as 10m")
}

func (l *limitFlags) limits() *pb.Limits {
	limits := &pb.Limits{MaxSteps: l.steps, MaxTokens: l.tokens, MaxCostUsd: l.cost}
	if l.timeout != 0 {
		limits.Timeout = durationpb.New(l.timeout)
	}
	return limits
}

// lookUp connects, and reads the run that a command is about.
func (a *app) lookUp(cmd *cobra.Command, id string) (*client.Client, *pb.GetRunResponse, error) {
	c, err := a.connect(cmd)
	if err != nil {
		return nil, nil, err
	}
	found, err := c.GetRun(cmd.Context(), &pb.GetRunRequest{RunId: id})
	return c, found, err
}

func newResumeCommand(app *app) *cobra.Command {
	var (
		report followFlags
		limits limitFlags
		req    pb.ResumeRunRequest
	)
	cmd := &cobra.Command{
		Use:     "resume RUN",
		Short:   "Continue a run that failed, was interrupted or reached a limit",
		Example: "  lineval resume 3fa9c1d27be04a55 --max-steps 200",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkBackground(app, req.GetBackground()); err != nil {
				return err
			}
			c, found, err := app.lookUp(cmd, args[0])
			if err != nil {
				return err
			}
			req.RunId, req.Limits = args[0], limits.limits()
			return report.follow(app, cmd, args[0], found.GetRun().GetStepCount(), func(ctx context.Context) (*pb.Run, error) {
				resp, err := c.ResumeRun(ctx, &req)
				return resp.GetRun(), err
			})
		},
	}
	addBackgroundFlag(cmd, &req.Background)
	limits.addFlags(cmd)
	report.addFlags(cmd)
	return cmd
}

type forkFlags struct {
	followFlags
	limits    limitFlags
	overrides string
	req       pb.ForkRunRequest
}

func newForkCommand(app *app) *cobra.Command {
	var flags forkFlags
	cmd := &cobra.Command{
		Use:     "fork RUN",
		Short:   "Start a new run from another's first steps",
		Example: "  lineval fork 3fa9c1d27be04a55 --after-step 10 --overrides window.yaml",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.run(app, cmd, args[0]) },
	}
	cmd.Flags().Int32Var(&flags.req.AfterStep, "after-step", 0, "the last `step` to share (default: the run's last)")
	cmd.Flags().StringVar(&flags.overrides, "overrides", "", "a spec `file` with the fields to change")
	cmd.Flags().StringArrayVar(&flags.req.Clear, "clear", nil, "a `path` in the spec to unset, such as feedback (repeatable)")
	cmd.Flags().StringVar(&flags.req.NewRunId, "id", "", "the new run's `id`")
	addBackgroundFlag(cmd, &flags.req.Background)
	flags.limits.addFlags(cmd)
	flags.addFlags(cmd)
	return cmd
}

func (f *forkFlags) run(app *app, cmd *cobra.Command, parent string) error {
	req := &f.req
	req.RunId, req.Overrides = parent, &pb.RunSpec{}
	err := checkBackground(app, req.GetBackground())
	var source *specfile.Source
	if err == nil && f.overrides != "" {
		source, err = readMessage(f.overrides, req.GetOverrides())
	}
	if err != nil {
		return err
	}
	req.Overrides.Limits = spec.MergeLimits(req.GetOverrides().GetLimits(), f.limits.limits())
	c, found, err := app.lookUp(cmd, parent)
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("after-step") {
		req.AfterStep = found.GetRun().GetStepCount()
	}
	if req.GetNewRunId() == "" {
		req.NewRunId = client.NewRunID()
	}
	return withFileAndLine(source, "overrides", f.follow(app, cmd, req.GetNewRunId(), req.GetAfterStep(), func(ctx context.Context) (*pb.Run, error) {
		resp, err := c.ForkRun(ctx, req)
		return resp.GetRun(), err
	}))
}
