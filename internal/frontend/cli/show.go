package cli

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/frontend/report"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// shownByDefault is how many of a long run's last steps show lists.
const shownByDefault = 200

type showFlags struct {
	step          int32
	feedback, all bool
	find          string
}

func newShowCommand(app *app) *cobra.Command {
	var flags showFlags
	cmd := &cobra.Command{
		Use:   "show RUN",
		Short: "Show a run's steps, or exactly what one step saw",
		Long: "Show a run's steps, with what each cost and the tier at which it saw the history. With --step, show\n" +
			"that step's exact prompt and result. With --find, say where a text entered and when it left the prompt.\n" +
			"With --json, print the run and its spec; add --all for its steps, or --step for a prompt.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(app, cmd, args[0]) },
	}
	cmd.Flags().Int32Var(&flags.step, "step", 0, "show this step's prompt, its items' tiers and its result")
	cmd.Flags().BoolVar(&flags.feedback, "feedback", false, "with --step: the feedback's prompt instead of the eval's")
	cmd.Flags().BoolVar(&flags.all, "all", false, fmt.Sprintf("list every step, not only the last %d", shownByDefault))
	cmd.Flags().StringVar(&flags.find, "find", "", "follow this `text`, in any case, through the run; exit with 1 if it is nowhere")
	cmd.MarkFlagsMutuallyExclusive("step", "all", "find")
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
	case cmd.Flags().Changed("find"):
		return showFound(app, cmd, &pb.FindTextRequest{RunId: id, Text: f.find})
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
	if err := printSteps(cmd, c, found, after); err != nil {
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

func printSteps(cmd *cobra.Command, c *client.Client, found *pb.GetRunResponse, after int32) error {
	run := found.GetRun()
	nextPrompt, stop := iter.Pull2(c.Prompts(cmd.Context(), &pb.ReplayPromptsRequest{RunId: run.GetId(), AfterStep: after, LastStep: run.GetStepCount(), TiersOnly: true}))
	defer stop()
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	var columns []stepColumn
	var notes []string
	seen := tierCounter{tiers: map[itemKey]pb.Tier{}, unlisted: map[int32]int32{}, lastStepOnly: found.GetSpec().GetContext().GetLinear() != nil}
	compacted := false
	// The steps that aren't listed still count among the folded items.
	for step, err := range c.Steps(cmd.Context(), run.GetId(), 0) {
		if err != nil {
			return err
		}
		if step.GetNumber() > run.GetStepCount() {
			break
		}
		if step.GetNumber() > after {
			prompt, err, _ := nextPrompt()
			if err != nil {
				return err
			}
			seen.apply(prompt.GetChanges())
			tokens := grouped(step.GetPromptTokens())
			if step.GetCompacted() {
				tokens, compacted = tokens+" *", true
			}
			if step.GetNumber() == after+1 {
				columns = spendingColumns(run, step)
				fmt.Fprint(table, "\nSTEP\tPROMPT\tITEMS SEEN\t")
				for _, column := range columns {
					fmt.Fprint(table, column.title, "\t")
				}
				fmt.Fprintln(table, "OUTPUT")
			}
			fmt.Fprintf(table, "%d\t%s\t%s\t", step.GetNumber(), tokens, seen.String())
			for _, column := range columns {
				fmt.Fprint(table, column.cell(step), "\t")
			}
			fmt.Fprintln(table, excerpt(replyOf(step), 48))
			for _, warning := range step.GetWarnings() {
				notes = append(notes, fmt.Sprintf("warning at step %d: %s", step.GetNumber(), printable(warning)))
			}
		}
		seen.addStep(step)
	}
	if compacted {
		fmt.Fprintln(table, "* the history was compacted for this step")
	}
	for _, note := range notes {
		fmt.Fprintln(table, note)
	}
	return table.Flush()
}

type stepColumn struct {
	title string
	cell  func(*pb.Step) string
}

// spendingColumns leaves out what a run has none of. Only a conversation's steps are timed.
func spendingColumns(run *pb.Run, first *pb.Step) (columns []stepColumn) {
	if usedAnything(run.GetUsage()) {
		columns = []stepColumn{
			{"IN", func(s *pb.Step) string { return grouped(s.GetUsage().GetInputTokens()) }},
			{"CACHED", func(s *pb.Step) string { return grouped(s.GetUsage().GetCachedInputTokens()) }},
			{"OUT", func(s *pb.Step) string { return grouped(s.GetUsage().GetOutputTokens()) }},
			{"COST", func(s *pb.Step) string { return report.Cost(s.GetUsage()) }},
		}
	}
	if first.GetDuration() != nil {
		columns = append(columns, stepColumn{"TIME", func(s *pb.Step) string { return fmt.Sprintf("%.2fs", s.GetDuration().AsDuration().Seconds()) }})
	}
	return columns
}

// replyOf returns a step's output, and then its calls.
func replyOf(step *pb.Step) string {
	reply := step.GetOutput()
	for _, call := range step.GetToolCalls() {
		reply += "\n" + call.GetName() + "(" + call.GetArguments() + ")"
	}
	return strings.TrimPrefix(reply, "\n")
}

type itemKey struct {
	step, id int32
	role     pb.Role
}

// tierCounter counts one prompt's items after another by tier. Those that no prompt has listed are folded.
type tierCounter struct {
	lastStepOnly bool
	tiers        map[itemKey]pb.Tier
	counts       [pb.Tier_TIER_FOLDED + 1]int32
	// total counts the history's items, and unlisted those of each step that aren't in tiers.
	total    int32
	unlisted map[int32]int32
}

func (t *tierCounter) addStep(step *pb.Step) {
	texts := []bool{step.GetOutput() != "" || step.GetFormat() == "", step.GetFeedbackHandle() != "", step.GetOpening() != ""}
	for _, call := range step.GetToolCalls() {
		texts = append(texts, true, call.GetResult() != nil)
	}
	if t.lastStepOnly {
		t.total = 0
	}
	// The opening has been listed already, since the step's own prompt shows it.
	added := int32(len(slices.DeleteFunc(texts, func(is bool) bool { return !is }))) + min(t.unlisted[step.GetNumber()], 0)
	t.total, t.unlisted[step.GetNumber()] = t.total+added, added
}

func (t *tierCounter) apply(changes []*pb.ContextItem) {
	for _, item := range changes {
		key := itemKey{item.GetStep(), item.GetId(), item.GetRole()}
		if _, listed := t.tiers[key]; !listed {
			// A message of several parts is more items than its step shows.
			if t.unlisted[key.step]--; t.unlisted[key.step] < 0 {
				t.total++
			}
		}
		t.counts[t.tiers[key]]--
		t.counts[item.GetTier()]++
		t.tiers[key] = item.GetTier()
	}
}

func (t *tierCounter) String() string {
	var parts []string
	folded := t.total
	for tier := pb.Tier_TIER_HIGH; tier >= pb.Tier_TIER_RAW; tier-- {
		if folded -= t.counts[tier]; t.counts[tier] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", t.counts[tier], word(tier, "TIER_")))
		}
	}
	if folded > 0 {
		parts = slices.Insert(parts, 0, fmt.Sprintf("%d folded", folded))
	}
	return cmp.Or(strings.Join(parts, ", "), "the input")
}
