package report

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/lineval/lineval/internal/api/usage"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// WriteTable writes a suite's figures for a terminal.
func (s *Suite) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	fmt.Fprintf(&out, "Suite %s: %s\n", printable(s.GetSuite().GetId()), s.size())
	variants := s.GetResult().GetVariants()
	for i, scorer := range s.GetSpec().GetScorers() {
		fmt.Fprintf(&out, "\nScorer %s\n", printable(scorer.GetName()))
		writeRows(&out, scoreRows(variants, i))
		if len(variants[0].GetScores()[i].GetFigures()) > 0 {
			out.WriteByte('\n')
			writeRows(&out, figureRows(variants, i))
		}
	}
	out.WriteByte('\n')
	writeRows(&out, runRows(variants))
	var judges *pb.Usage
	for _, v := range variants {
		judges = usage.Add(judges, v.GetScoringUsage())
	}
	if judges != nil {
		fmt.Fprintf(&out, "\nThe scorers' judges used %s tokens more (cost: %s).\n", Count(float64(Tokens(judges))), Cost(judges))
	}
	_, err := out.WriteTo(w)
	return err
}

func (s *Suite) size() string {
	size := fmt.Sprintf("%s × %s × %s", plural(int(s.GetSuite().GetSampleCount()), "sample"),
		plural(len(s.GetSpec().GetVariants()), "variant"), plural(int(s.GetSpec().GetEpochs()), "epoch"))
	if progress := s.GetSuite().GetProgress(); s.GetSuite().GetState() != pb.SuiteState_SUITE_STATE_FINISHED {
		size += fmt.Sprintf(", not finished: %d of %d runs are done", progress.GetDone(), progress.GetTotal())
	}
	return size
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func scoreRows(variants []*pb.VariantResult, scorer int) [][]string {
	header := []string{"VARIANT", "SCORE", "95% INTERVAL", "SAMPLES", "UNSCORED"}
	if len(variants) > 1 {
		header = append(header, "DIFFERENCE", "95% INTERVAL", "PAIRS")
	}
	rows := [][]string{header}
	for i, v := range variants {
		score := v.GetScores()[scorer]
		row := slices.Concat([]string{v.GetName()}, estimateCells(score.GetValue(), "%.3f"), []string{fmt.Sprint(score.GetUnscored())})
		if i > 0 {
			row = append(row, estimateCells(score.GetDifference(), "%+.3f")...)
		} else if len(variants) > 1 {
			row = append(row, "baseline", "", "")
		}
		rows = append(rows, row)
	}
	return rows
}

// figureRows puts the variants of each group and reduction together.
func figureRows(variants []*pb.VariantResult, scorer int) [][]string {
	rows := [][]string{{"GROUP", "REDUCE", "VARIANT", "SCORE", "95% INTERVAL", "SAMPLES"}}
	if len(variants) > 1 {
		rows[0] = append(rows[0], "DIFFERENCE", "95% INTERVAL", "PAIRS")
	}
	for f := range variants[0].GetScores()[scorer].GetFigures() {
		for i, v := range variants {
			figure, group := v.GetScores()[scorer].GetFigures()[f], "all"
			if figure.GetGroupBy() != "" {
				group = figure.GetGroupBy() + "=" + figure.GetGroup()
			}
			row := append([]string{group, figure.GetReduce(), v.GetName()}, estimateCells(figure.GetValue(), "%.3f")...)
			if i > 0 {
				row = append(row, estimateCells(figure.GetDifference(), "%+.3f")...)
			} else if len(variants) > 1 {
				row = append(row, "baseline", "", "")
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func estimateCells(e *pb.Estimate, format string) []string {
	if e == nil {
		return []string{"-", "-", "0"}
	}
	return []string{fmt.Sprintf(format, e.GetMean()), fmt.Sprintf(format+" to "+format, e.GetLow(), e.GetHigh()), fmt.Sprint(e.GetCount())}
}

func runRows(variants []*pb.VariantResult) [][]string {
	rows := [][]string{{"VARIANT", "RUNS", "FAILED", "NO ANSWER", "STEPS/RUN", "PROMPT/STEP", "TOKENS", "COST", "STOPPED BY"}}
	for _, v := range variants {
		var reasons []string
		for _, reason := range slices.Sorted(maps.Keys(v.GetStopReasons())) {
			reasons = append(reasons, fmt.Sprint(strings.ToLower(reason), " ", v.GetStopReasons()[reason]))
		}
		rows = append(rows, []string{
			v.GetName(), fmt.Sprint(v.GetRuns()), fmt.Sprint(v.GetFailed()), fmt.Sprint(v.GetNoAnswer()),
			Count(float64(v.GetSteps()) / float64(max(v.GetRuns(), 1))), Count(float64(v.GetPromptTokens()) / float64(max(v.GetSteps(), 1))),
			Count(float64(Tokens(v.GetUsage()))), Cost(v.GetUsage()), strings.Join(reasons, ", "),
		})
	}
	return rows
}

func writeRows(out *bytes.Buffer, rows [][]string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, printable(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // A builder takes every write.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

// printable keeps a text from moving a terminal's cursor.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// WriteProblems lists up to most runs of each variant that didn't pass, those
// that failed first, each with the command that opens it.
func (s *Suite) WriteProblems(w io.Writer, most int, line CommandFormatter) error {
	var out bytes.Buffer
	for _, v := range s.GetResult().GetVariants() {
		var runs []*pb.SampleResult
		for _, run := range s.failedFirst(s.Runs) {
			if run.GetVariant() == v.GetName() && s.verdictOf(run) != passed {
				runs = append(runs, run)
			}
		}
		if len(runs) == 0 {
			continue
		}
		fmt.Fprintf(&out, "\n%s: %d of %d runs did not pass\n", printable(v.GetName()), len(runs), v.GetRuns())
		// Another sample's problem says more than another epoch's.
		listed := slices.CompactFunc(slices.Clone(runs), func(a, b *pb.SampleResult) bool {
			return a.GetSampleId() == b.GetSampleId() && s.verdictOf(a) == s.verdictOf(b)
		})
		listed = listed[:min(most, len(listed))]
		for _, run := range listed {
			fmt.Fprintf(&out, "  %s\n", printable(fmt.Sprintf("%s, %s: %.400s", s.runName(run), s.verdictOf(run), s.problem(run))))
			if command := showCommand(run, line); command != "" {
				fmt.Fprintf(&out, "    %s\n", command)
			}
		}
		if len(runs) > len(listed) {
			fmt.Fprintf(&out, "  and %d more\n", len(runs)-len(listed))
		}
	}
	_, err := out.WriteTo(w)
	return err
}

func (s *Suite) failedFirst(runs []*pb.SampleResult) []*pb.SampleResult {
	order := []verdict{failed, unscored, wrong, passed}
	return slices.SortedStableFunc(slices.Values(runs), func(a, b *pb.SampleResult) int {
		return slices.Index(order, s.verdictOf(a)) - slices.Index(order, s.verdictOf(b))
	})
}

func (s *Suite) runName(run *pb.SampleResult) string {
	if s.GetSpec().GetEpochs() > 1 {
		return fmt.Sprintf("sample %s epoch %d", run.GetSampleId(), run.GetEpoch())
	}
	return "sample " + run.GetSampleId()
}
