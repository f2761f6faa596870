package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/client"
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
