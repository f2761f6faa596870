package cli

import (
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/internal/frontend/report"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func newSuitesCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suites",
		Short: "List, cancel or delete stored suites",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return listSuites(app, cmd) },
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "cancel SUITE",
		Short: "Stop a suite, and keep its results",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return cancelSuite(app, cmd, args[0]) },
	}, &cobra.Command{
		Use:   "delete SUITE...",
		Short: "Delete suites that aren't running, and their runs",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(cmd *cobra.Command, ids []string) error { return deleteSuites(app, cmd, ids) },
	})
	return cmd
}

func listSuites(app *app, cmd *cobra.Command) error {
	c, err := app.connect(cmd)
	if err != nil {
		return err
	}
	all := &pb.ListSuitesResponse{}
	for suite, err := range c.Suites(cmd.Context(), nil) {
		if err != nil {
			return err
		}
		all.Suites = append(all.Suites, suite)
	}
	if app.json {
		return app.printJSON(cmd, all)
	}
	if len(all.GetSuites()) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "no suites")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SUITE\tSTARTED\tSTATE\tDONE\tFAILED\tTOKENS\tCOST")
	for _, suite := range all.GetSuites() {
		p := suite.GetProgress()
		fmt.Fprintf(table, "%s\t%s\t%s\t%d/%d\t%d\t%s\t%s\n", suite.GetId(), suite.GetCreateTime().AsTime().Local().Format(time.DateTime),
			word(suite.GetState(), "SUITE_STATE_"), p.GetDone(), p.GetTotal(), p.GetFailed(), grouped(report.Tokens(p.GetUsage())), report.Cost(p.GetUsage()))
	}
	return table.Flush()
}

func cancelSuite(app *app, cmd *cobra.Command, id string) error {
	c, err := app.connect(cmd)
	if err != nil {
		return err
	}
	reply, err := c.CancelSuite(cmd.Context(), &pb.CancelSuiteRequest{SuiteId: id})
	if err != nil {
		return err
	}
	if app.json {
		return app.printJSON(cmd, reply.GetSuite())
	}
	return printText(cmd.OutOrStdout(), describeSuite(reply.GetSuite()))
}

func deleteSuites(app *app, cmd *cobra.Command, ids []string) error {
	c, err := app.connect(cmd)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if _, err := c.DeleteSuite(cmd.Context(), &pb.DeleteSuiteRequest{SuiteId: id}); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "deleted %s\n", id)
	}
	if app.json {
		return app.printJSON(cmd, &pb.DeleteSuiteResponse{})
	}
	return nil
}

func describeSuite(suite *pb.Suite) string {
	text := fmt.Sprintf("suite %s %s with %s of %s runs done", suite.GetId(), word(suite.GetState(), "SUITE_STATE_"),
		grouped(suite.GetProgress().GetDone()), grouped(suite.GetProgress().GetTotal()))
	if suite.GetError() != "" {
		text += ": " + suite.GetError()
	}
	return printable(text)
}
