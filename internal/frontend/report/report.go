// Package report shows a suite's results, or one run: as a table, JUnit XML, CSV,
// JSONL or one self-contained HTML page. It reads them through the API alone.
package report

import (
	"context"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/eval/score"
	"github.com/lineval/lineval/internal/text/shellwords"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Suite is all that is reported of a suite.
type Suite struct {
	*pb.GetSuiteResponse
	// Runs are by sample, then variant, then epoch.
	Runs []*pb.SampleResult
}

// Load reads a suite and its results.
func Load(ctx context.Context, c *client.Client, id string) (*Suite, error) {
	reply, err := c.GetSuite(ctx, &pb.GetSuiteRequest{SuiteId: id})
	if err != nil {
		return nil, err
	}
	s := &Suite{GetSuiteResponse: reply}
	for run, err := range c.SampleResults(ctx, id) {
		if err != nil {
			return nil, err
		}
		s.Runs = append(s.Runs, run)
	}
	return s, nil
}

// Incomplete counts the runs that failed, or lack a score that has a gate.
func (s *Suite) Incomplete() (count int) {
	for _, run := range s.Runs {
		if result := s.verdictOf(run); result == failed || result == unscored {
			count++
		}
	}
	return count
}

// A verdict sums up a run's scores.
type verdict string

const (
	passed   verdict = "passed"
	wrong    verdict = "wrong"
	unscored verdict = "unscored"
	failed   verdict = "failed"
)

// verdictOf calls a run wrong if any score with a gate is below its pass_at.
func (s *Suite) verdictOf(run *pb.SampleResult) verdict {
	if run.GetState() != pb.RunState_RUN_STATE_FINISHED {
		return failed
	}
	result := passed
	if run.GetNoAnswer() {
		result = wrong
	}
	for scorer, given := range s.gatingScores(run) {
		if given.Value == nil {
			return unscored
		}
		if !score.Passes(scorer, given.GetValue()) {
			result = wrong
		}
	}
	return result
}

func (s *Suite) gatingScores(run *pb.SampleResult) iter.Seq2[*pb.Scorer, *pb.SampleScore] {
	return func(yield func(*pb.Scorer, *pb.SampleScore) bool) {
		for i, scorer := range s.GetSpec().GetScorers() {
			if i < len(run.GetScores()) && score.Gates(scorer) && !yield(scorer, run.GetScores()[i]) {
				return
			}
		}
	}
}

// problem says why a run didn't pass.
func (s *Suite) problem(run *pb.SampleResult) string {
	switch {
	case s.verdictOf(run) == failed:
		return run.GetError()
	case run.GetNoAnswer():
		return "no answer"
	}
	var low []string
	for scorer, given := range s.gatingScores(run) {
		if given.Value == nil {
			return given.GetScorer() + ": " + given.GetError()
		}
		if !score.Passes(scorer, given.GetValue()) {
			low = append(low, fmt.Sprintf("%s is %g", given.GetScorer(), given.GetValue()))
		}
	}
	if len(low) == 0 {
		return ""
	}
	text := fmt.Sprintf("%s: answered %s", strings.Join(low, ", "), quoted(run.GetAnswer()))
	if run.GetTarget() != "" {
		text += ", target " + quoted(run.GetTarget())
	}
	return text
}

func quoted(text string) string {
	const most = 60
	if runes := []rune(text); len(runes) > most {
		return strconv.Quote(string(runes[:most])) + "…"
	}
	return strconv.Quote(text)
}

// A CommandFormatter makes a command line of lineval's arguments.
type CommandFormatter func(words ...string) string

func plainCommand(words ...string) string {
	return shellwords.Join(append([]string{"lineval"}, words...))
}

// showCommand opens a finished run's last step, or any other run as a whole. It
// is empty for a run that never began.
func showCommand(run *pb.SampleResult, line CommandFormatter) string {
	switch {
	case run.GetRunId() == "":
		return ""
	case run.GetState() == pb.RunState_RUN_STATE_FINISHED && run.GetSteps() > 0:
		return line("show", run.GetRunId(), "--step", fmt.Sprint(run.GetSteps()))
	}
	return line("show", run.GetRunId())
}

// Tokens returns the tokens sent and received.
func Tokens(usage *pb.Usage) int64 { return usage.GetInputTokens() + usage.GetOutputTokens() }

// Count abbreviates a number, as in 950, 12.3k and 4.5M.
func Count(n float64) string {
	switch {
	case n >= 999_950:
		return fmt.Sprintf("%.1fM", n/1e6)
	case n >= 10_000:
		return fmt.Sprintf("%.1fk", n/1e3)
	case n < 100 && n != math.Trunc(n):
		return fmt.Sprintf("%.1f", n)
	}
	return fmt.Sprintf("%.0f", n)
}

// Cost formats what was spent, or "-" where no price is known.
func Cost(usage *pb.Usage) string {
	switch {
	case usage == nil || usage.CostUsd == nil:
		return "-"
	case usage.GetCostUsd() < 1:
		return fmt.Sprintf("$%.4f", usage.GetCostUsd())
	}
	return fmt.Sprintf("$%.2f", usage.GetCostUsd())
}
