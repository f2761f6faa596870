package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/internal/eval/score"
	"github.com/lineval/lineval/internal/frontend/report"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// suiteGates are the flags that turn a suite's results into an exit code.
type suiteGates struct {
	failUnder        []string
	maxFailed        int
	minScores        []minScore
	baseline         string
	failOnRegression bool
}

// A minScore is the least mean that one scorer may give one variant.
type minScore struct {
	variant, scorer int
	least           float64
}

func (f *suiteGates) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.failUnder, "fail-under", nil, "exit 1 if a mean score is below X, as `[VARIANT.SCORER=]X` (repeatable)")
	cmd.Flags().IntVar(&f.maxFailed, "max-failed", -1, "exit 1 if more than `n` runs failed or got no score; -1 allows any")
	cmd.Flags().StringVar(&f.baseline, "baseline", "", "compare with this stored `suite`, named as for lineval compare")
	cmd.Flags().BoolVar(&f.failOnRegression, "fail-on-regression", false, regressionHelp)
}

func (f *suiteGates) parse(spec *pb.SuiteSpec) error {
	if f.failOnRegression && f.baseline == "" {
		return usageError("--fail-on-regression needs a --baseline")
	}
	for _, flag := range f.failUnder {
		equals := strings.LastIndex(flag, "=")
		least, err := strconv.ParseFloat(strings.TrimSpace(flag[equals+1:]), 64)
		if err != nil || math.IsNaN(least) {
			return usageError("--fail-under takes [VARIANT.SCORER=]X with a number such as 0.8, not %q", flag)
		}
		var names []string
		before := len(f.minScores)
		for v, variant := range spec.GetVariants() {
			for s, scorer := range spec.GetScorers() {
				names = append(names, variant.GetName()+"."+scorer.GetName())
				if equals < 0 && score.Gates(scorer) || equals >= 0 && flag[:equals] == names[len(names)-1] {
					f.minScores = append(f.minScores, minScore{v, s, least})
				}
			}
		}
		if len(names) == 0 || equals < 0 && len(f.minScores) == before {
			return usageError("--fail-under needs a scorer with a gate, and the suite has none")
		}
		if len(f.minScores) == before {
			return usageError("--fail-under: there is no score %q, only %s", flag[:equals], strings.Join(names, ", "))
		}
	}
	return nil
}

func (f *suiteGates) check(results *report.Suite) error {
	// A mean of tenths can fall short of its true value by a rounding error.
	const slack = 1e-9
	var missed []error
	for _, floor := range f.minScores {
		variant := results.GetResult().GetVariants()[floor.variant]
		given := variant.GetScores()[floor.scorer]
		name := variant.GetName() + "." + given.GetScorer()
		if given.GetValue() == nil {
			missed = append(missed, fmt.Errorf("%s has no scored sample, so it doesn't meet --fail-under", name))
		} else if mean := given.GetValue().GetMean(); mean < floor.least-slack {
			missed = append(missed, fmt.Errorf("%s is %.6g, below --fail-under %g", name, mean, floor.least))
		}
	}
	if n := results.Incomplete(); f.maxFailed >= 0 && n > f.maxFailed {
		missed = append(missed, fmt.Errorf("%s failed or got no score, more than --max-failed %d", counted(n, "run"), f.maxFailed))
	}
	return errors.Join(missed...)
}
