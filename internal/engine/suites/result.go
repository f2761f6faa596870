package suites

import (
	"context"
	"math"
	"slices"

	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/eval/stats"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// A scoreColumn is one scorer's scores of one variant, summed by sample.
type scoreColumn []struct {
	sum    float64
	epochs int
}

// An aggregator gathers a suite's figures from its outcomes, in order of position.
type aggregator struct {
	result *pb.SuiteResult
	// columns is by variant, then scorer.
	columns [][]scoreColumn
	// unbounded says, by scorer, that some score was outside 0 to 1.
	unbounded []bool
	// lastSample is, by variant, the one counted last.
	lastSample []int
}

func (s *Service) result(ctx context.Context, suite store.Suite, p *plan) (*pb.SuiteResult, error) {
	t := newAggregator(suite.Head.GetSuite(), p.spec)
	for from := 0; ; {
		outcomes, err := s.store.Outcomes(ctx, suite.Key, from, batchSize)
		if err != nil {
			return nil, err
		}
		for _, outcome := range outcomes {
			if isFinal(suite.Head, outcome.Record) {
				t.add(p.cell(outcome.Position), outcome.Record.GetResult())
			}
			from = outcome.Position + 1
		}
		if len(outcomes) < batchSize {
			return t.finish(), nil
		}
	}
}

func newAggregator(suite *pb.Suite, spec *pb.SuiteSpec) *aggregator {
	t := &aggregator{
		result:     &pb.SuiteResult{Id: suite.GetId()},
		unbounded:  make([]bool, len(spec.GetScorers())),
		lastSample: slices.Repeat([]int{-1}, len(spec.GetVariants())),
	}
	for _, variant := range spec.GetVariants() {
		v := &pb.VariantResult{Name: variant.GetName(), Usage: &pb.Usage{}, StopReasons: map[string]int32{}}
		var columns []scoreColumn
		for _, scorer := range spec.GetScorers() {
			v.Scores = append(v.Scores, &pb.Score{Scorer: scorer.GetName()})
			columns = append(columns, make(scoreColumn, suite.GetSampleCount()))
		}
		t.result.Variants = append(t.result.Variants, v)
		t.columns = append(t.columns, columns)
	}
	return t
}

func (t *aggregator) add(c cell, result *pb.SampleResult) {
	v := t.result.GetVariants()[c.variant]
	if t.lastSample[c.variant] != c.sample {
		t.lastSample[c.variant] = c.sample
		v.Samples++
	}
	v.Runs++
	v.Steps += int64(result.GetSteps())
	v.PromptTokens += result.GetPromptTokens()
	v.Usage = usage.Add(v.GetUsage(), result.GetUsage())
	v.ScoringUsage = usage.Add(v.GetScoringUsage(), result.GetScoringUsage())
	if hasFailed(result) {
		v.Failed++
		return
	}
	v.StopReasons[reasonName(result.GetStopReason())]++
	if result.GetNoAnswer() {
		v.NoAnswer++
	}
	for i, score := range result.GetScores() {
		if score.Value == nil {
			v.Scores[i].Unscored++
			continue
		}
		total := &t.columns[c.variant][i][c.sample]
		total.sum += score.GetValue()
		total.epochs++
		t.unbounded[i] = t.unbounded[i] || score.GetValue() < 0 || score.GetValue() > 1
	}
}

func (t *aggregator) finish() *pb.SuiteResult {
	for v, variant := range t.result.GetVariants() {
		for i, score := range variant.GetScores() {
			var means, differences []float64
			for sample := range t.columns[v][i] {
				mean := t.columns[v][i].mean(sample)
				means = appendKnown(means, mean)
				differences = appendKnown(differences, mean-t.columns[0][i].mean(sample))
			}
			score.Value = t.estimate(i, means, 0)
			if v > 0 {
				score.Difference = t.estimate(i, differences, -1)
			}
		}
	}
	return t.result
}

func (t *aggregator) estimate(scorer int, values []float64, least float64) *pb.Estimate {
	if t.unbounded[scorer] {
		return stats.Unbounded(values)
	}
	return stats.Bounded(values, least, 1)
}

// mean is NaN for a sample with no score.
func (c scoreColumn) mean(sample int) float64 { return c[sample].sum / float64(c[sample].epochs) }

func appendKnown(values []float64, value float64) []float64 {
	if math.IsNaN(value) {
		return values
	}
	return append(values, value)
}
