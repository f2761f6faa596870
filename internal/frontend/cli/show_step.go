package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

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
		name := word(item.GetRole(), "ROLE_")
		if item.GetCallId() != "" {
			name = printable(item.GetTool()) + map[pb.Role]string{pb.Role_ROLE_OUTPUT: " call", pb.Role_ROLE_TOOL: " result"}[item.GetRole()]
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", item.GetStep(), name, tier, grouped(item.GetTokenCount()), item.GetHandle())
		items = items[1:]
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func printMessages(out io.Writer, prompt *pb.Prompt) error {
	var sections [][2]string
	for _, tool := range prompt.GetTools() {
		sections = append(sections, [2]string{"tool " + tool.GetName(), strings.TrimSpace(tool.GetDescription() + "\n" + tool.GetParameters())})
	}
	for _, message := range prompt.GetMessages() {
		switch {
		case message.GetToolCallId() != "":
			sections = append(sections, resultSection(&pb.ToolResult{
				CallId: message.GetToolCallId(), Text: message.GetContent(), IsError: message.GetIsError(), Media: message.GetMedia(),
			}))
		case message.GetContent() != "" || len(message.GetToolCalls()) == 0:
			sections = append(sections, [2]string{message.GetRole(), withMedia(message.GetContent(), message.GetMedia())})
		}
		sections = append(sections, callSections(message.GetToolCalls())...)
	}
	return printSections(out, append(sections, callSections(prompt.GetToolCalls())...))
}

func callSections(calls []*pb.ToolCall) (sections [][2]string) {
	for _, call := range calls {
		sections = append(sections, [2]string{"call " + call.GetId() + ": " + call.GetName(), call.GetArguments()})
		if call.GetResult() != nil {
			sections = append(sections, resultSection(call.GetResult()))
		}
	}
	return sections
}

func resultSection(result *pb.ToolResult) [2]string {
	title := "result of " + result.GetCallId()
	if result.GetIsError() {
		title += ", failed"
	}
	if result.GetDuration() != nil {
		title += ", in " + result.GetDuration().AsDuration().Round(time.Millisecond).String()
	}
	return [2]string{title, withMedia(result.GetText(), result.GetMedia())}
}

func withMedia(text string, media []*pb.Media) string {
	for _, file := range media {
		text = strings.TrimPrefix(fmt.Sprintf("%s\n[%s]", text, cmp.Or(file.GetUrl(), file.GetMimeType())), "\n")
	}
	return text
}

// printSections prints titles and their texts.
func printSections(out io.Writer, sections [][2]string) error {
	for _, section := range sections {
		fmt.Fprintf(out, "── %s ──\n", printable(section[0]))
		if err := printText(out, section[1]); err != nil {
			return err
		}
	}
	return nil
}

func printResult(out io.Writer, step *pb.Step) error {
	var sections [][2]string
	if step.GetReasoning() != "" {
		sections = append(sections, [2]string{"reasoning", step.GetReasoning()})
	}
	if step.GetOutput() != "" || len(step.GetToolCalls()) == 0 {
		sections = append(sections, [2]string{"output", step.GetOutput()})
	}
	sections = append(sections, callSections(step.GetToolCalls())...)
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
	spent := ""
	if usedAnything(step.GetUsage()) {
		spent = " (" + describeUsage(step.GetUsage()) + ")"
	}
	fmt.Fprintf(out, "\nstep %d gave%s\n\n", step.GetNumber(), spent)
	return printSections(out, sections)
}
