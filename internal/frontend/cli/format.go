package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/lineval/lineval/internal/api/limit"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// printable keeps a text's control codes from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '\uFFFD'
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// printText prints a result and ends its line. Into a pipe or a file it goes as it is.
func printText(w io.Writer, text string) error {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		text = printable(text)
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

// excerpt returns the start of a text on one line.
func excerpt(text string, width int) string {
	start := limit.Prefix(text, 20*width)
	line := []rune(printable(strings.Join(strings.Fields(start), " ")))
	if len(line) > width || len(start) < len(text) {
		return string(line[:min(len(line), width-1)]) + "…"
	}
	return string(line)
}

// word returns an enum's value as people say it, such as "max steps".
func word(enum fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(enum.String(), prefix), "_", " "))
}

func grouped[N int | int32 | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func counted[N int | int32 | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

func describeUsage(used *pb.Usage) string {
	text := fmt.Sprintf("%s tokens in, %s out", grouped(used.GetInputTokens()), grouped(used.GetOutputTokens()))
	if used.GetModelCalls() > 0 {
		text = counted(used.GetModelCalls(), "model call") + ", " + text
	}
	if used != nil && used.CostUsd != nil {
		text += fmt.Sprintf(", $%.4f", used.GetCostUsd())
	}
	return text
}

func usedAnything(used *pb.Usage) bool {
	return used.GetModelCalls() > 0 || used.GetInputTokens()+used.GetOutputTokens() > 0 || used.GetCostUsd() > 0
}

// describeRun says where a run stands, in one sentence.
func describeRun(run *pb.Run) string {
	text := fmt.Sprintf("run %s %s after %s", run.GetId(), word(run.GetState(), "RUN_STATE_"), counted(run.GetStepCount(), "step"))
	if usedAnything(run.GetUsage()) {
		text += " (" + describeUsage(run.GetUsage()) + ")"
	}
	switch pending := run.GetPending(); {
	case pending.GetRole() == pb.Role_ROLE_TOOL:
		text += fmt.Sprintf(": it needs the results of step %d's calls", pending.GetStep())
	case pending != nil:
		text += fmt.Sprintf(": it needs the %s of step %d", word(pending.GetRole(), "ROLE_"), pending.GetStep())
	case run.GetError() != "":
		text += ": " + run.GetError()
	case run.GetStopDetail() != "":
		text += ": " + run.GetStopDetail()
	}
	return printable(text)
}
