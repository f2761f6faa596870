package suites

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/eval/dataset"
	"github.com/lineval/lineval/internal/eval/score"
	"github.com/lineval/lineval/internal/eval/stats"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// sampleResults are the results of one sample's runs that are done, by variant and then epoch.
type sampleResults [][]*pb.SampleResult

// eachResult visits a suite's samples in order. The sample itself is nil unless it is asked for.
func (s *Service) eachResult(ctx context.Context, suite store.Suite, p *plan, withSamples bool, visit func(int, *pb.Sample, sampleResults) error) error {
	outcomes, count := outcomeCursor{store: s.store, key: suite.Key}, int(suite.Head.GetSuite().GetSampleCount())
	gather := func(index int, sample *pb.Sample) error {
		results := make(sampleResults, len(p.spec.GetVariants()))
		for i := range p.runsPerSample() {
			c := p.cell(index*p.runsPerSample() + i)
			outcome, err := outcomes.at(ctx, c.position)
			if err != nil {
				return err
			}
			if isFinal(suite.Head, outcome) {
				results[c.variant] = append(results[c.variant], p.markPassed(outcome.GetResult()))
			}
		}
		return visit(index, sample, results)
	}
	if withSamples {
		return s.eachSample(ctx, suite, 0, count, gather)
	}
	for index := range count {
		if err := gather(index, nil); err != nil {
			return err
		}
	}
	return nil
}

// markPassed works out what a stored result leaves to the spec.
func (p *plan) markPassed(result *pb.SampleResult) *pb.SampleResult {
	for i, given := range result.GetScores() {
		given.Passed = given.Value != nil && !result.GetNoAnswer() && score.Passes(p.spec.GetScorers()[i], given.GetValue())
	}
	return result
}

// tryOf says how a run counts for a scorer, if it does.
func (p *plan) tryOf(result *pb.SampleResult, scorer int) (try stats.Try, counts bool) {
	if hasFailed(result) {
		lowest, _ := score.Range(p.spec.GetScorers()[scorer])
		return stats.Try{Value: lowest}, p.spec.GetFailedRuns() == failedAsWrong
	}
	given := result.GetScores()[scorer]
	return stats.Try{Value: given.GetValue(), Passed: given.GetPassed()}, given.Value != nil
}

func (p *plan) tries(epochs []*pb.SampleResult, scorer int) (tries []stats.Try) {
	for _, result := range epochs {
		if try, counts := p.tryOf(result, scorer); counts {
			tries = append(tries, try)
		}
	}
	return tries
}

// group returns a sample's value for a var of group_by.
func (p *plan) group(sample *pb.Sample, name string) string {
	if value, ok := dataset.Lookup(sample.GetVars(), name); ok {
		return value
	}
	return p.spec.GetRun().GetVars()[name]
}

// A span is the least and the most that a scorer gives.
type span struct {
	lowest, highest float64
	// open says that some score was outside the scorer's own range, so that these
	// are only the ends seen so far.
	open bool
}

func spanOf(scorer *pb.Scorer) span {
	lowest, highest := score.Range(scorer)
	return span{lowest: lowest, highest: highest}
}

func (s *span) include(tries []stats.Try) {
	for _, try := range tries {
		if try.Value < s.lowest || try.Value > s.highest {
			*s = span{min(s.lowest, try.Value), max(s.highest, try.Value), true}
		}
	}
}

// under is the span of a reducer's values.
func (s span) under(r stats.Reducer) span {
	if r.K > 0 {
		return span{highest: 1}
	}
	return s
}

func (s span) differences() span { return span{s.lowest - s.highest, s.highest - s.lowest, s.open} }

func (s span) estimate(values []float64) *pb.Estimate {
	if s.open {
		return stats.Unbounded(values)
	}
	return stats.Bounded(values, s.lowest, s.highest)
}

// A subset is all samples if by is negative, and else those with one value of a var of group_by.
type subset struct {
	by    int
	group string
}

// A series holds one figure's value for each sample, and its differences from the baseline's.
type series struct{ values, differences []float64 }

type figureKey struct {
	variant, scorer, reducer int
	subset
}

// An aggregator gathers a suite's figures, a sample at a time.
type aggregator struct {
	*plan
	result  *pb.SuiteResult
	spans   []span
	subsets map[subset]bool
	series  map[figureKey]series
}

func (s *Service) result(ctx context.Context, suite store.Suite, p *plan) (*pb.SuiteResult, error) {
	a := &aggregator{plan: p, result: &pb.SuiteResult{Id: p.suiteID}, subsets: map[subset]bool{{by: -1}: true}, series: map[figureKey]series{}}
	for _, scorer := range p.spec.GetScorers() {
		a.spans = append(a.spans, spanOf(scorer))
	}
	for _, variant := range p.spec.GetVariants() {
		v := &pb.VariantResult{Name: variant.GetName(), Usage: &pb.Usage{}, StopReasons: map[string]int32{}}
		for _, scorer := range p.spec.GetScorers() {
			v.Scores = append(v.Scores, &pb.Score{Scorer: scorer.GetName()})
		}
		a.result.Variants = append(a.result.Variants, v)
	}
	if err := s.eachResult(ctx, suite, p, len(p.spec.GetGroupBy()) > 0, a.add); err != nil {
		return nil, err
	}
	return a.finish(), nil
}

func (a *aggregator) add(_ int, sample *pb.Sample, results sampleResults) error {
	if !slices.ContainsFunc(results, func(epochs []*pb.SampleResult) bool { return len(epochs) > 0 }) {
		return nil
	}
	subsets := []subset{{by: -1}}
	for by, name := range a.spec.GetGroupBy() {
		subsets = append(subsets, subset{by, a.group(sample, name)})
		a.subsets[subsets[by+1]] = true
	}
	for variant, epochs := range results {
		countRuns(a.result.GetVariants()[variant], epochs)
		for scorer := range a.scorers {
			tries, baseline := a.tries(epochs, scorer), a.tries(results[0], scorer)
			a.spans[scorer].include(tries)
			for i, reducer := range a.reducers {
				value := reducer.Reduce(tries)
				for _, subset := range subsets {
					key := figureKey{variant, scorer, i, subset}
					s := a.series[key]
					s.values = appendKnown(s.values, value)
					if variant > 0 {
						s.differences = appendKnown(s.differences, value-reducer.Reduce(baseline))
					}
					a.series[key] = s
				}
			}
		}
	}
	return nil
}

func countRuns(v *pb.VariantResult, epochs []*pb.SampleResult) {
	v.Samples += int32(min(len(epochs), 1))
	for _, result := range epochs {
		v.Runs++
		v.Steps += int64(result.GetSteps())
		v.PromptTokens += result.GetPromptTokens()
		v.Usage = usage.Add(v.GetUsage(), result.GetUsage())
		v.ScoringUsage = usage.Add(v.GetScoringUsage(), result.GetScoringUsage())
		if hasFailed(result) {
			v.Failed++
			continue
		}
		v.StopReasons[reasonName(result.GetStopReason())]++
		if result.GetNoAnswer() {
			v.NoAnswer++
		}
		for i, given := range result.GetScores() {
			if given.Value == nil {
				v.Scores[i].Unscored++
			}
		}
	}
}

func (a *aggregator) finish() *pb.SuiteResult {
	subsets := slices.SortedFunc(maps.Keys(a.subsets), func(x, y subset) int {
		return cmp.Or(cmp.Compare(x.by, y.by), cmp.Compare(asNumber(x.group), asNumber(y.group)), cmp.Compare(x.group, y.group))
	})
	for v, variant := range a.result.GetVariants() {
		for s, total := range variant.GetScores() {
			for _, subset := range subsets {
				for r := range a.reducers {
					total.Figures = append(total.Figures, a.figure(figureKey{v, s, r, subset}))
				}
			}
			// The first is the mean of all samples, which has fields of its own.
			total.Value, total.Difference, total.Figures = total.GetFigures()[0].GetValue(), total.GetFigures()[0].GetDifference(), total.GetFigures()[1:]
		}
	}
	return a.result
}

func (a *aggregator) figure(key figureKey) *pb.Figure {
	reducer, s := a.reducers[key.reducer], a.series[key]
	bounds := a.spans[key.scorer].under(reducer)
	figure := &pb.Figure{Reduce: reducer.Name, Group: key.group, Value: bounds.estimate(s.values), Difference: bounds.differences().estimate(s.differences)}
	if key.by >= 0 {
		figure.GroupBy = a.spec.GetGroupBy()[key.by]
	}
	return figure
}

// asNumber puts group 9 before group 10, and both before any word.
func asNumber(group string) float64 {
	if number, err := strconv.ParseFloat(group, 64); err == nil {
		return number
	}
	return math.Inf(1)
}

func appendKnown(values []float64, value float64) []float64 {
	if math.IsNaN(value) {
		return values
	}
	return append(values, value)
}
