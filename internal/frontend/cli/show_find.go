package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// listedMatches is how many of a text's places --find lists without --json.
const listedMatches = 20

func showFound(app *app, cmd *cobra.Command, req *pb.FindTextRequest) error {
	found, err := app.client.FindText(cmd.Context(), req)
	switch {
	case err != nil:
	case app.json:
		err = app.printJSON(cmd, found)
	default:
		err = printFound(cmd.OutOrStdout(), req.GetText(), found)
	}
	if err == nil && found.GetMatchCount() == 0 && len(found.GetShown()) == 0 {
		return exitError{exitFailed}
	}
	return err
}

func printFound(out io.Writer, text string, found *pb.FindTextResponse) error {
	matches := found.GetMatches()
	switch {
	case len(matches) == 0 && len(found.GetShown()) == 0:
		_, err := fmt.Fprintf(out, "%q is nowhere in the run\n", text)
		return err
	case len(matches) == 0:
		fmt.Fprintf(out, "%q is in no step's own texts, so a template, a marker or a summary wrote it\n", text)
	case matches[0].GetStep() == 0:
		fmt.Fprintf(out, "%q was there from the start, in the %s\n", text, placeOf(matches[0]))
	default:
		fmt.Fprintf(out, "%q entered at step %d, in the %s\n", text, matches[0].GetStep(), placeOf(matches[0]))
	}
	fmt.Fprintln(out, describeShown(found))
	if len(matches) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nSTEP\tIN\tTEXT")
	for _, match := range matches[:min(len(matches), listedMatches)] {
		fmt.Fprintf(table, "%d\t%s\t%s\n", match.GetStep(), placeOf(match), excerpt(match.GetExcerpt(), 120))
	}
	if more := found.GetMatchCount() - listedMatches; more > 0 {
		fmt.Fprintf(table, "and %s more (see --json)\n", grouped(more))
	}
	return table.Flush()
}

func placeOf(match *pb.TextMatch) string {
	switch match.GetPart() {
	case "user":
		return "user's turn"
	case "system":
		return "system prompt"
	case "arguments", "result":
		return match.GetPart() + " of " + excerpt(match.GetTool(), 64)
	}
	return match.GetPart()
}

func describeShown(found *pb.FindTextResponse) string {
	shown := found.GetShown()
	if len(shown) == 0 {
		return "no prompt held it"
	}
	var lines []string
	for _, steps := range shown[:min(len(shown), listedMatches)] {
		line := fmt.Sprintf("in the prompts of steps %d-%d", steps.GetFirst(), steps.GetLast())
		if steps.GetFirst() == steps.GetLast() {
			line = fmt.Sprintf("in the prompt of step %d", steps.GetFirst())
		}
		if steps.GetLast() < found.GetLastStep() {
			line += fmt.Sprintf(", and left the prompt at step %d", steps.GetLast()+1)
		} else {
			line += ", so the last prompt still holds it"
		}
		lines = append(lines, line)
	}
	if more := len(shown) - listedMatches; more > 0 {
		lines = append(lines, fmt.Sprintf("and %s more, the last at step %d", counted(more, "time"), shown[len(shown)-1].GetLast()))
	}
	return strings.Join(lines, "\n")
}
