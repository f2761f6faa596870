package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type runsFlags struct {
	state  string
	labels []string
	limit  int32
}

func newRunsCommand(app *app) *cobra.Command {
	var flags runsFlags
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List runs, newest first",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return flags.run(app, cmd) },
	}
	cmd.Flags().StringVar(&flags.state, "state", "", "only runs that are running, waiting, finished, failed or cancelled")
	cmd.Flags().StringArrayVar(&flags.labels, "label", nil, "only runs with this label, as `name=value` (repeatable)")
	cmd.Flags().Int32Var(&flags.limit, "limit", 0, "list at most this many (default 50, or all with --json; 0 is all)")
	return cmd
}

func (f *runsFlags) run(app *app, cmd *cobra.Command) error {
	req := &pb.ListRunsRequest{State: pb.RunState(pb.RunState_value["RUN_STATE_"+strings.ToUpper(f.state)])}
	if f.state != "" && req.GetState() == pb.RunState_RUN_STATE_UNSPECIFIED {
		return usageError("--state is running, waiting, finished, failed or cancelled, not %q", f.state)
	}
	if f.limit < 0 {
		return usageError("--limit can't be negative")
	}
	if !app.json && !cmd.Flags().Changed("limit") {
		f.limit = 50
	}
	if err := setPairs(&req.Labels, "--label", f.labels); err != nil {
		return err
	}
	c, err := app.connect(cmd)
	if err != nil {
		return err
	}
	all := &pb.ListRunsResponse{}
	for more := true; more; more = req.GetPageToken() != "" && (f.limit == 0 || len(all.GetRuns()) < int(f.limit)) {
		req.PageSize = max(f.limit-int32(len(all.GetRuns())), 0)
		page, err := c.ListRuns(cmd.Context(), req)
		if err != nil {
			return err
		}
		all.Runs, all.NextPageToken = append(all.Runs, page.GetRuns()...), page.GetNextPageToken()
		req.PageToken = page.GetNextPageToken()
	}
	if app.json {
		return app.printJSON(cmd, all)
	}
	return printRuns(cmd, all)
}

func printRuns(cmd *cobra.Command, list *pb.ListRunsResponse) error {
	if len(list.GetRuns()) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "no runs")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tSTARTED\tSTATE\tSTEPS\tTOKENS\tOUTPUT")
	for _, run := range list.GetRuns() {
		state, text := word(run.GetState(), "RUN_STATE_"), run.GetOutput()
		if run.GetStopReason() != pb.StopReason_STOP_REASON_UNSPECIFIED {
			state += " (" + word(run.GetStopReason(), "STOP_REASON_") + ")"
		}
		if run.GetError() != "" {
			text = run.GetError()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n", run.GetId(), run.GetCreateTime().AsTime().Local().Format(time.DateTime), state,
			run.GetStepCount(), grouped(run.GetUsage().GetInputTokens()+run.GetUsage().GetOutputTokens()), excerpt(text, 50))
	}
	err := table.Flush()
	if list.GetNextPageToken() != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "There are older runs: --limit 0 lists all.")
	}
	return err
}
