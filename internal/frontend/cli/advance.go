package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func newAdvanceCommand(app *app) *cobra.Command {
	var (
		report         followFlags
		text, textFile string
		exitCode       int32
		result         pb.ToolResult
		req            pb.AdvanceRequest
	)
	cmd := &cobra.Command{
		Use:   "advance RUN",
		Short: "Answer a run that waits for its client",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if req.Text, _, err = textFlag(cmd, "text", text, "text-file", textFile); err != nil {
				return err
			}
			c, found, err := app.lookUp(cmd, args[0])
			if err != nil {
				return err
			}
			run := found.GetRun()
			if run.GetPending() == nil {
				return fmt.Errorf("the run is %s, not waiting", word(run.GetState(), "RUN_STATE_"))
			}
			req.RunId, req.Step, req.Role = args[0], run.GetPending().GetStep(), run.GetPending().GetRole()
			if err := answerCall(&req, &result, run.GetPending().GetToolCalls()); err != nil {
				return err
			}
			if cmd.Flags().Changed("exit-code") {
				req.ExitCode = &exitCode
			}
			return report.follow(app, cmd, args[0], run.GetStepCount(), func(ctx context.Context) (*pb.Run, error) {
				resp, err := c.Advance(ctx, &req)
				return resp.GetRun(), err
			})
		},
	}
	cmd.Flags().StringVar(&text, "text", "", "the output, the feedback or a call's result")
	cmd.Flags().StringVar(&textFile, "text-file", "", "read it from this `file`, or - for standard input")
	cmd.Flags().Int32Var(&exitCode, "exit-code", 0, "what predicates see as exit_code")
	cmd.Flags().StringVar(&result.CallId, "call", "", "the `id` of the call that this answers (default: the first that waits)")
	cmd.Flags().BoolVar(&result.IsError, "error", false, "the call failed, and the text says why")
	cmd.Flags().BoolVar(&req.Stop, "stop", false, "finish the run after this step")
	cmd.MarkFlagsOneRequired("text", "text-file")
	cmd.MarkFlagsMutuallyExclusive("text", "text-file")
	report.addFlags(cmd)
	return cmd
}

// answerCall makes the request's text a result, if the run waits for results.
func answerCall(req *pb.AdvanceRequest, result *pb.ToolResult, awaited []*pb.ToolCall) error {
	if len(awaited) > 0 {
		result.CallId, result.Text = cmp.Or(result.GetCallId(), awaited[0].GetId()), req.GetText()
		req.Text, req.ToolResults = "", []*pb.ToolResult{result}
	} else if result.GetCallId() != "" || result.GetIsError() {
		return usageError("--call and --error are for a result, and the run waits for its %s", word(req.GetRole(), "ROLE_"))
	}
	return nil
}
