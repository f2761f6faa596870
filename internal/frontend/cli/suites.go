package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/internal/frontend/report"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func newSuitesCommand(app *app) *cobra.Command {
	var labels []string
	cmd := &cobra.Command{
		Use:   "suites",
		Short: "List, cancel or delete stored suites",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return listSuites(app, cmd, labels) },
	}
	cmd.Flags().StringArrayVar(&labels, "label", nil, "only suites with this label, as `name=value` (repeatable)")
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

func listSuites(app *app, cmd *cobra.Command, labels []string) error {
	filter := &pb.ListSuitesRequest{}
	if err := setPairs(&filter.Labels, "--label", labels); err != nil {
		return err
	}
	c, err := app.connect(cmd)
	if err != nil {
		return err
	}
	all := &pb.ListSuitesResponse{}
	for suite, err := range c.Suites(cmd.Context(), filter) {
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
	fmt.Fprintln(table, "SUITE\tSTARTED\tSTATE\tDONE\tFAILED\tTOKENS\tCOST\tLABELS")
	for _, suite := range all.GetSuites() {
		p := suite.GetProgress()
		fmt.Fprintf(table, "%s\t%s\t%s\t%d/%d\t%d\t%s\t%s\t%s\n", suite.GetId(), suite.GetCreateTime().AsTime().Local().Format(time.DateTime),
			word(suite.GetState(), "SUITE_STATE_"), p.GetDone(), p.GetTotal(), p.GetFailed(), grouped(report.Tokens(p.GetUsage())), report.Cost(p.GetUsage()), ownLabels(suite))
	}
	return table.Flush()
}

// ownLabels lists the labels that the user gave.
func ownLabels(suite *pb.Suite) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(suite.GetLabels())) {
		if !strings.HasPrefix(name, reservedLabels) {
			pairs = append(pairs, name+"="+suite.GetLabels()[name])
		}
	}
	return strings.Join(strings.Fields(printable(strings.Join(pairs, " "))), " ")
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
