package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func newCancelCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "cancel RUN",
		Short: "Stop a run, and keep its steps",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := app.connect(cmd)
			if err != nil {
				return err
			}
			resp, err := c.CancelRun(cmd.Context(), &pb.CancelRunRequest{RunId: args[0]})
			if err != nil {
				return err
			}
			if app.json {
				return app.printJSON(cmd, resp.GetRun())
			}
			return printText(cmd.OutOrStdout(), describeRun(resp.GetRun()))
		},
	}
}

func newDeleteCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "delete RUN...",
		Short: "Delete runs that have ended",
		Long:  "Delete runs that have ended. Their forks keep the steps that they share, and gc frees their texts.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := app.connect(cmd)
			if err != nil {
				return err
			}
			for _, id := range args {
				if _, err := c.DeleteRun(cmd.Context(), &pb.DeleteRunRequest{RunId: id}); err != nil {
					return fmt.Errorf("%s: %w", id, err)
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "deleted %s\n", id)
			}
			if app.json {
				return app.printJSON(cmd, &pb.DeleteRunResponse{})
			}
			return nil
		},
	}
}

func newGCCommand(app *app) *cobra.Command {
	var (
		olderThan time.Duration
		dryRun    bool
	)
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free the texts, captures, cached answers and workspaces that no run refers to",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := app.connect(cmd)
			if err != nil {
				return err
			}
			freed, err := c.CollectGarbage(cmd.Context(), &pb.CollectGarbageRequest{OlderThan: durationpb.New(olderThan), DryRun: dryRun})
			if err != nil {
				return err
			}
			if app.json {
				return app.printJSON(cmd, freed)
			}
			verb := "freed"
			if dryRun {
				verb = "would free"
			}
			if freed.GetWorkspaces() > 0 {
				verb += " " + counted(freed.GetWorkspaces(), "workspace") + ","
			}
			return printText(cmd.OutOrStdout(), fmt.Sprintf("%s %s, %s and %s older than %s: %s", verb,
				counted(freed.GetTexts(), "text"), counted(freed.GetCaptures(), "capture"),
				counted(freed.GetCachedAnswers(), "cached answer"), olderThan, counted(freed.GetBytes(), "byte")))
		},
	}
	cmd.Flags().DurationVar(&olderThan, "older-than", 7*24*time.Hour, "spare what is newer, since someone may still hold its handle")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "count, and delete nothing")
	return cmd
}
