package report

import (
	"bytes"
	"fmt"
	"io"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// WriteComparison writes paired differences for a terminal, and up to most of the samples that flipped.
func WriteComparison(w io.Writer, c *pb.CompareSuitesResponse, most int) error {
	var out bytes.Buffer
	rows := [][]string{{"VARIANT", "SCORER", "BASELINE", "NOW", "DIFFERENCE", "95% INTERVAL", "PAIRS", "FIXED", "BROKEN", "DROP"}}
	flipped := 0
	for _, row := range c.GetComparisons() {
		variant, scorer, flips := row.GetVariant(), row.GetScorer(), []string{fmt.Sprint(row.GetFixed()), fmt.Sprint(row.GetBroken())}
		if row.GetBaselineVariant() != variant {
			variant = row.GetBaselineVariant() + " → " + variant
		}
		if row.GetReduce() != "mean" {
			scorer, flips = scorer+" "+row.GetReduce(), []string{"", ""}
		}
		cells := []string{variant, scorer, estimateCells(row.GetBaseline(), "%.3f")[0], estimateCells(row.GetValue(), "%.3f")[0]}
		cells = append(append(cells, estimateCells(row.GetDifference(), "%+.3f")...), flips...)
		rows = append(rows, append(cells, describeDrop(row)))
		flipped += int(row.GetFixed() + row.GetBroken())
	}
	writeRows(&out, rows)
	if shown := c.GetFlips()[:min(most, len(c.GetFlips()))]; len(shown) > 0 {
		rows = [][]string{{"FLIPPED", "SAMPLE", "VARIANT", "SCORER", "BASELINE", "NOW", "BASELINE RUN", "RUN"}}
		for _, flip := range shown {
			way := "broken"
			if flip.GetFixed() {
				way = "fixed"
			}
			rows = append(rows, []string{way, flip.GetSampleId(), flip.GetVariant(), flip.GetScorer(),
				fmt.Sprintf("%.3g", flip.GetBaseline()), fmt.Sprintf("%.3g", flip.GetValue()), flip.GetBaselineRunId(), flip.GetRunId()})
		}
		out.WriteByte('\n')
		writeRows(&out, rows)
		if flipped > len(shown) {
			fmt.Fprintf(&out, "and %d more\n", flipped-len(shown))
		}
	}
	_, err := out.WriteTo(w)
	return err
}

func describeDrop(c *pb.Comparison) string {
	switch {
	case c.GetRegressed():
		return fmt.Sprintf("regression (p = %.2g)", c.GetPValue())
	case c.PValue != nil && c.GetDifference().GetMean() < 0:
		return fmt.Sprintf("may be chance (p = %.2g)", c.GetPValue())
	}
	return ""
}
