package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func showStep(app *app, cmd *cobra.Command, req *pb.GetPromptRequest) error {
	shown, err := app.client.Prompt(cmd.Context(), req)
	if err != nil {
		return err
	}
	if app.json {
		return app.printJSON(cmd, shown)
	}
	out, prompt := cmd.OutOrStdout(), shown.GetPrompt()
	fmt.Fprintf(out, "step %d was asked for its %s with a prompt of %s\n\n",
		prompt.GetStep(), word(prompt.GetRole(), "ROLE_"), counted(prompt.GetTokenCount(), "token"))
	if err := printItems(out, shown.GetItems()); err != nil {
		return err
	}
	if err := printMessages(out, prompt); err != nil {
		return err
	}
	for step, err := range app.client.Steps(cmd.Context(), req.GetRunId(), req.GetStep()-1) {
		if err != nil {
			return err
		}
		return printResult(out, step)
	}
	return nil
}

func printItems(out io.Writer, items []*pb.ContextItem) error {
	if len(items) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STEP\tITEM\tTIER\tTOKENS\tHANDLE (for peek)")
	for len(items) > 0 {
		folded := 0
		for folded < len(items) && items[folded].GetTier() == pb.Tier_TIER_FOLDED {
			folded++
		}
		if folded > 2 {
			fmt.Fprintf(table, "%d-%d\t%d items\tfolded\t\t(see --json)\n", items[0].GetStep(), items[folded-1].GetStep(), folded)
			items = items[folded:]
			continue
		}
		item, tier := items[0], word(items[0].GetTier(), "TIER_")
		if item.GetPinned() {
			tier += ", pinned"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", item.GetStep(), word(item.GetRole(), "ROLE_"), tier, grouped(item.GetTokenCount()), item.GetHandle())
		items = items[1:]
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func printMessages(out io.Writer, prompt *pb.Prompt) error {
	for _, message := range prompt.GetMessages() {
		if err := printSection(out, message.GetRole(), message.GetContent()); err != nil {
			return err
		}
	}
	return nil
}

func printSection(out io.Writer, title, text string) error {
	fmt.Fprintf(out, "── %s ──\n", title)
	return printText(out, text)
}

func printResult(out io.Writer, step *pb.Step) error {
	var sections [][2]string
	if step.GetReasoning() != "" {
		sections = append(sections, [2]string{"reasoning", step.GetReasoning()})
	}
	sections = append(sections, [2]string{"output", step.GetOutput()})
	if title := "feedback"; step.GetFeedbackHandle() != "" {
		if step.ExitCode != nil {
			title += fmt.Sprintf(", exit code %d", step.GetExitCode())
		}
		sections = append(sections, [2]string{title, step.GetFeedback()})
	}
	for _, judgement := range step.GetJudgements() {
		verdict := "unreadable"
		if judgement.Verdict != nil {
			verdict = map[bool]string{true: "yes", false: "no"}[judgement.GetVerdict()]
		}
		sections = append(sections, [2]string{"judge: " + verdict, judgement.GetReply()})
	}
	for _, warning := range step.GetWarnings() {
		sections = append(sections, [2]string{"warning", warning})
	}
	fmt.Fprintf(out, "\nstep %d gave\n\n", step.GetNumber())
	for _, section := range sections {
		if err := printSection(out, section[0], section[1]); err != nil {
			return err
		}
	}
	return nil
}
