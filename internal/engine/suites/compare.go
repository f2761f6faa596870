package suites

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/dataset"
	"github.com/lineval/lineval/internal/eval/score"
	"github.com/lineval/lineval/internal/eval/stats"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// These limits keep a reply within 4 MiB.
const (
	maxComparisons = 3200
	maxFlips       = 1000
)

// A side is one of two suites that are compared.
type side struct {
	*plan
	// variants are the indexes of those that take part.
	variants []int
	samples  []sideSample
}

type sideSample struct {
	id string
	// problem is a digest of what was asked, since an id may be only a position.
	problem [sha256.Size]byte
	results sampleResults
}

// A comparer gathers a reply. Each of its pairs is one sample's results, in the
// baseline and in the other suite.
type comparer struct {
	*pb.CompareSuitesResponse
	baseline, other *side
	pairs           [][2]sideSample
	drops           map[*pb.Comparison]float64
}

// CompareSuites serves the RPC.
func (s *Service) CompareSuites(ctx context.Context, req *pb.CompareSuitesRequest) (*pb.CompareSuitesResponse, error) {
	if req.GetBaselineSuiteId() == "" {
		return nil, fault.Field("baseline_suite_id", "name a suite")
	}
	c := &comparer{CompareSuitesResponse: &pb.CompareSuitesResponse{}, drops: map[*pb.Comparison]float64{}}
	var err error
	if c.baseline, err = s.readSide(ctx, c, req.GetBaselineSuiteId(), req.GetBaselineVariant(), "baseline_variant"); err != nil {
		return nil, err
	}
	if c.other, err = s.readSide(ctx, c, req.GetSuiteId(), req.GetVariant(), "variant"); err != nil {
		return nil, err
	}
	c.pairSamples()
	variants, scorers := c.pairVariants(), c.pairScorers()
	if len(variants)*len(scorers)*len(c.other.reducers) > maxComparisons {
		return nil, fault.Field("variant", "there are more than %d figures to compare; name one variant at a time", maxComparisons)
	}
	for _, v := range variants {
		for _, s := range scorers {
			for _, reducer := range c.other.reducers {
				c.compare(v, s, reducer)
			}
		}
	}
	for comparison, chance := range c.drops {
		p, regressed := stats.AmongTests(chance, len(c.drops))
		comparison.PValue, comparison.Regressed = &p, regressed
	}
	c.Warnings = c.Warnings[:min(len(c.Warnings), maxWarnings)]
	return c.CompareSuitesResponse, nil
}

func (c *comparer) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.Warnings, text) {
		c.Warnings = append(c.Warnings, text)
	}
}

func (s *Service) readSide(ctx context.Context, c *comparer, id, variant, field string) (*side, error) {
	suite, p, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	read := &side{plan: p}
	var names []string
	for i, v := range p.spec.GetVariants() {
		if names = append(names, v.GetName()); variant == "" || variant == v.GetName() {
			read.variants = append(read.variants, i)
		}
	}
	if len(read.variants) == 0 {
		return nil, fault.Field(field, "the suite %q has no variant %.200q, only %.2000s", id, variant, strings.Join(names, "; "))
	}
	if progress := suite.Head.GetSuite().GetProgress(); progress.GetDone() < progress.GetTotal() {
		c.warn("the suite %q has not finished: %d of %d runs are done", id, progress.GetDone(), progress.GetTotal())
	}
	return read, s.eachResult(ctx, suite, p, true, func(_ int, sample *pb.Sample, results sampleResults) error {
		problem := proto.CloneOf(sample)
		if problem.Targets = nil; dataset.Opening(problem) != "" {
			problem.Vars = nil // A new column, such as a category, makes no new problem.
		}
		encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(problem)
		for _, result := range slices.Concat(results...) {
			result.Input, result.Target, result.Answer = "", "", ""
			for _, given := range result.GetScores() {
				given.Detail = ""
			}
		}
		read.samples = append(read.samples, sideSample{sample.GetId(), sha256.Sum256(encoded), results})
		return err
	})
}

func (c *comparer) pairSamples() {
	byID := map[string]sideSample{}
	for _, sample := range c.baseline.samples {
		byID[sample.id] = sample
	}
	var changed []string
	for _, sample := range c.other.samples {
		if before, shared := byID[sample.id]; shared && before.problem == sample.problem {
			c.pairs = append(c.pairs, [2]sideSample{before, sample})
		} else if shared {
			changed = append(changed, sample.id)
		}
	}
	if len(changed) > 0 {
		c.warn("samples whose input or target has changed are left out: %d, the first of them %q", len(changed), changed[0])
	}
	if alone := len(byID) + len(c.other.samples) - 2*(len(c.pairs)+len(changed)); alone > 0 {
		c.warn("samples that only one suite has are left out: %d", alone)
	}
}

// pairVariants returns indexes in the baseline and in the other suite.
func (c *comparer) pairVariants() (pairs [][2]int) {
	for _, v := range c.other.variants {
		name := c.other.spec.GetVariants()[v].GetName()
		i := slices.IndexFunc(c.baseline.variants, func(b int) bool {
			return len(c.baseline.variants) == 1 || c.baseline.spec.GetVariants()[b].GetName() == name
		})
		if i < 0 {
			c.warn("the baseline has no variant %q", name)
			continue
		}
		pairs = append(pairs, [2]int{c.baseline.variants[i], v})
	}
	return pairs
}

func (c *comparer) pairScorers() (pairs [][2]int) {
	for s, scorer := range c.other.scorers {
		name := scorer.Spec.GetName()
		b := slices.IndexFunc(c.baseline.spec.GetScorers(), func(s *pb.Scorer) bool { return s.GetName() == name })
		if b < 0 {
			c.warn("the baseline has no scorer %q", name)
			continue
		}
		if before := c.baseline.scorers[b]; !slices.Equal(before.Digest, scorer.Digest) || before.Spec.GetPassAt() != scorer.Spec.GetPassAt() {
			c.warn("the scorer %q is not the same in both suites", name)
		}
		pairs = append(pairs, [2]int{b, s})
	}
	return pairs
}

func (c *comparer) compare(variant, scorer [2]int, reducer stats.Reducer) {
	spec, isMean := c.other.spec.GetScorers()[scorer[1]], reducer == stats.ByMean
	comparison := &pb.Comparison{
		BaselineVariant: c.baseline.spec.GetVariants()[variant[0]].GetName(), Variant: c.other.spec.GetVariants()[variant[1]].GetName(),
		Scorer: spec.GetName(), Reduce: reducer.Name, Gated: isMean && score.Gates(spec),
	}
	c.Comparisons = append(c.Comparisons, comparison)
	bounds := spanOf(spec)
	var before, after, differences []float64
	var tested []stats.Pair
	for _, pair := range c.pairs {
		oldRuns, newRuns := pair[0].results[variant[0]], pair[1].results[variant[1]]
		oldTries, newTries := c.baseline.tries(oldRuns, scorer[0]), c.other.tries(newRuns, scorer[1])
		was, is := reducer.Reduce(oldTries), reducer.Reduce(newTries)
		if math.IsNaN(is - was) {
			continue
		}
		bounds.include(slices.Concat(oldTries, newTries))
		before, after, differences = append(before, was), append(after, is), append(differences, is-was)
		tested = append(tested, stats.Pair{Before: oldTries, After: newTries})
		if fixed := mostlyPassed(newTries); isMean && fixed != mostlyPassed(oldTries) {
			c.addFlip(comparison, &pb.Flip{
				SampleId: pair[1].id, Variant: comparison.GetVariant(), Scorer: spec.GetName(), Baseline: was, Value: is, Fixed: fixed,
				BaselineRunId: c.baseline.example(oldRuns, scorer[0], !fixed), RunId: c.other.example(newRuns, scorer[1], fixed),
			})
		}
	}
	if missing := len(c.pairs) - len(differences); isMean && missing > 0 {
		c.warn("%s.%s leaves out the samples that failed or got no score in either suite: %d", comparison.GetVariant(), spec.GetName(), missing)
	}
	bounds = bounds.under(reducer)
	comparison.Baseline, comparison.Value, comparison.Difference = bounds.estimate(before), bounds.estimate(after), bounds.differences().estimate(differences)
	if comparison.GetGated() && len(differences) > 0 {
		c.drops[comparison] = stats.ChanceOfDrop(tested)
	}
}

func (c *comparer) addFlip(comparison *pb.Comparison, flip *pb.Flip) {
	if flip.GetFixed() {
		comparison.Fixed++
	} else {
		comparison.Broken++
	}
	if len(c.Flips) < maxFlips {
		c.Flips = append(c.Flips, flip)
	}
}

func mostlyPassed(tries []stats.Try) bool {
	passed := 0
	for _, try := range tries {
		if try.Passed {
			passed++
		}
	}
	return 2*passed > len(tries)
}

// example returns the id of a run that passed, or of one that didn't.
func (s *side) example(epochs []*pb.SampleResult, scorer int, passed bool) string {
	for _, result := range epochs {
		if try, counts := s.tryOf(result, scorer); counts && try.Passed == passed {
			return result.GetRunId()
		}
	}
	return ""
}
