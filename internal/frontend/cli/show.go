package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/client"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// shownByDefault is how many of a long run's last steps show lists.
const shownByDefault = 200

type showFlags struct {
	step          int32
	feedback, all bool
}

func newShowCommand(app *app) *cobra.Command {
	var flags showFlags
	cmd := &cobra.Command{
		Use:   "show RUN",
		Short: "Show a run's steps, or exactly what one step saw",
		Long: "Show a run's steps, with the tier at which each saw the history. With --step, show that step's exact\n" +
			"prompt and result. With --json, print the run and its spec; add --all for its steps, or --step for a prompt.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(app, cmd, args[0]) },
	}
	cmd.Flags().Int32Var(&flags.step, "step", 0, "show this step's prompt, its items' tiers and its result")
	cmd.Flags().BoolVar(&flags.feedback, "feedback", false, "with --step: the feedback's prompt instead of the eval's")
	cmd.Flags().BoolVar(&flags.all, "all", false, fmt.Sprintf("list every step, not only the last %d", shownByDefault))
	cmd.MarkFlagsMutuallyExclusive("step", "all")
	return cmd
}

func (f *showFlags) run(app *app, cmd *cobra.Command, id string) error {
	oneStep := cmd.Flags().Changed("step")
	if f.feedback && !oneStep {
		return usageError("--feedback needs --step")
	}
	c, found, err := app.lookUp(cmd, id)
	switch {
	case err != nil:
		return err
	case oneStep:
		req := &pb.GetPromptRequest{RunId: id, Step: f.step}
		if f.feedback {
			req.Role = pb.Role_ROLE_FEEDBACK
		}
		return showStep(app, cmd, req)
	case app.json && f.all:
		all := &pb.ListStepsResponse{}
		for step, err := range c.Steps(cmd.Context(), id, 0) {
			if err != nil {
				return err
			}
			all.Steps = append(all.Steps, step)
		}
		return app.printJSON(cmd, all)
	case app.json:
		return app.printJSON(cmd, found)
	}
	printHeading(cmd, found)
	after := max(found.GetRun().GetStepCount()-shownByDefault, 0)
	if f.all {
		after = 0
	}
	if after > 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "The last %d steps; --all lists every one.\n", shownByDefault)
	}
	if found.GetRun().GetStepCount() == 0 {
		return nil
	}
	if err := printSteps(cmd, c, id, after); err != nil {
		return err
	}
	last := fmt.Sprint(found.GetRun().GetStepCount())
	fmt.Fprintf(cmd.ErrOrStderr(), "\nSee a step's exact prompt with: %s\n", app.again("show", id, "--step", last))
	return nil
}

func printHeading(cmd *cobra.Command, found *pb.GetRunResponse) {
	out, run := cmd.OutOrStdout(), found.GetRun()
	fmt.Fprintln(out, describeRun(run))
	if run.GetParentRunId() != "" {
		fmt.Fprintf(out, "forked from %s\n", run.GetParentRunId())
	}
	if strategy := found.GetSpec().GetContext(); strategy != nil {
		message := strategy.ProtoReflect()
		line := fmt.Sprintf("context: %s", message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")).Name())
		if strategy.GetTokenBudget() > 0 {
			line += fmt.Sprintf(", within %s tokens (%s)", grouped(strategy.GetTokenBudget()), strategy.GetTokenizer())
		}
		fmt.Fprintln(out, line)
	}
	fmt.Fprint(out, describeSavings(run.GetSavings()))
	for _, warning := range run.GetWarnings() {
		fmt.Fprintf(out, "warning: %s\n", printable(warning))
	}
}

func printSteps(cmd *cobra.Command, c *client.Client, id string, after int32) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nSTEP\tPROMPT\tITEMS SEEN\tOUTPUT")
	var warnings []string
	var seen tierCounter
	compacted := false
	for step, err := range c.Steps(cmd.Context(), id, after) {
		if err != nil {
			return err
		}
		prompt, err := c.Prompt(cmd.Context(), &pb.GetPromptRequest{RunId: id, Step: step.GetNumber(), ItemsAfterStep: seen.foldedSteps})
		if err != nil {
			return err
		}
		tokens := grouped(step.GetPromptTokens())
		if step.GetCompacted() {
			tokens, compacted = tokens+" *", true
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", step.GetNumber(), tokens, seen.count(prompt.GetItems()), excerpt(step.GetOutput(), 48))
		for _, warning := range step.GetWarnings() {
			warnings = append(warnings, fmt.Sprintf("warning at step %d: %s", step.GetNumber(), printable(warning)))
		}
	}
	if compacted {
		fmt.Fprintln(table, "* the history was compacted for this step")
	}
	for _, warning := range warnings {
		fmt.Fprintln(table, warning)
	}
	return table.Flush()
}

// tierCounter counts one prompt's items after another by tier. A folded item
// never comes back, so the steps that are wholly folded needn't be read again.
type tierCounter struct {
	foldedSteps, foldedItems int32
}

func (t *tierCounter) count(items []*pb.ContextItem) string {
	counts := map[pb.Tier]int32{pb.Tier_TIER_FOLDED: t.foldedItems}
	for _, item := range items {
		counts[item.GetTier()]++
	}
	before := t.foldedItems
	for i, item := range items {
		if item.GetTier() != pb.Tier_TIER_FOLDED {
			break
		}
		if i+1 < len(items) && items[i+1].GetStep() > item.GetStep() {
			t.foldedSteps, t.foldedItems = item.GetStep(), before+int32(i)+1
		}
	}
	var parts []string
	for tier := pb.Tier_TIER_FOLDED; tier >= pb.Tier_TIER_RAW; tier-- {
		if counts[tier] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[tier], word(tier, "TIER_")))
		}
	}
	if len(parts) == 0 {
		return "the input"
	}
	return strings.Join(parts, ", ")
}
