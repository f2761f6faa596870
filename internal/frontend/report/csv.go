package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// WriteCSV writes a row for each run. A score that wasn't given is an empty cell.
func (s *Suite) WriteCSV(w io.Writer) error {
	header := []string{"sample", "variant", "epoch", "result"}
	for _, scorer := range s.GetSpec().GetScorers() {
		header = append(header, "score:"+scorer.GetName())
	}
	rows := [][]string{append(header,
		"answer", "target", "input", "truncated", "stop_reason", "error", "steps", "input_tokens", "output_tokens", "cost_usd", "run_id")}
	for _, run := range s.Runs {
		rows = append(rows, s.csvRow(run))
	}
	// Without the mark, Excel reads the file in the system's code page.
	if _, err := io.WriteString(w, "\uFEFF"); err != nil {
		return err
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func (s *Suite) csvRow(run *pb.SampleResult) []string {
	result := s.verdictOf(run)
	row := []string{asText(run.GetSampleId()), asText(run.GetVariant()), fmt.Sprint(run.GetEpoch()), string(result)}
	scores := make([]string, len(s.GetSpec().GetScorers()))
	for i, score := range run.GetScores()[:min(len(scores), len(run.GetScores()))] {
		scores[i] = decimal(score.Value)
	}
	var stopReason, why, cost string
	if result != failed {
		stopReason = strings.TrimPrefix(run.GetStopReason().String(), "STOP_REASON_")
	}
	if result == failed || result == unscored {
		why = s.problem(run)
	}
	if run.GetUsage() != nil {
		cost = decimal(run.GetUsage().CostUsd)
	}
	return append(append(row, scores...),
		asText(run.GetAnswer()), asText(run.GetTarget()), asText(run.GetInput()), fmt.Sprint(run.GetTruncated()), stopReason, asText(why),
		fmt.Sprint(run.GetSteps()), fmt.Sprint(run.GetUsage().GetInputTokens()), fmt.Sprint(run.GetUsage().GetOutputTokens()), cost, asText(run.GetRunId()))
}

func decimal(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', -1, 64)
}

var (
	// shownAsWritten matches the numbers that a spreadsheet leaves as they are.
	shownAsWritten = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^-?(0|[1-9]\d{0,8})(\.\d{0,4}[1-9])?$`)
	})
	// converted matches what it would round, or take for a date or a time.
	converted = sync.OnceValue(func() *regexp.Regexp {
		const month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*`
		return regexp.MustCompile(`(?i)^[$(]?(\d|\.\d)[\d\s.,:/%)et+-]*([ap]m)?$|^` + month + `[ -]?\d[\d ,-]*$|^\d+[ -]?` + month + `[\d ,-]*$|^(true|false)$`)
	})
)

// asText puts an apostrophe before what a spreadsheet would run as a formula or
// change, and before an apostrophe, so that a reader can always take one off.
func asText(cell string) string {
	start := strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	switch {
	case shownAsWritten().MatchString(cell):
		return cell
	case strings.IndexAny(start, "=+-@＝＋－＠") == 0, strings.IndexAny(cell, "'\t\r") == 0, converted().MatchString(start):
		return "'" + cell
	}
	return cell
}
