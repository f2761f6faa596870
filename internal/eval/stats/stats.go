// Package stats reduces epochs, tests for a drop, and gives a mean its 95% interval.
//
// For values with known bounds, each end of the interval supposes one more
// sample, as bad or as good as can be, and takes a quantile of the mean under
// uniformly random weights (Gaffke's bound). That distribution is matched with a
// beta distribution, so nothing is drawn at random. For right-or-wrong scores the
// result is exactly Clopper and Pearson's interval. Unlike mean ± 2 standard
// errors, it stays wide where samples are few or all alike.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// tail is the probability that each end of an interval may be wrong.
const tail = 0.025

// Bounded estimates the mean of values that can only lie from least to most.
// With no values it returns nil.
func Bounded(values []float64, lower, upper float64) *pb.Estimate {
	e := summarize(values)
	if e == nil {
		return nil
	}
	e.Low = min(e.GetMean(), weightedMeanQuantile(append(slices.Clip(values), lower), tail))
	e.High = max(e.GetMean(), weightedMeanQuantile(append(slices.Clip(values), upper), 1-tail))
	return e
}

// Unbounded estimates the mean of any numbers, with Student's t interval. With
// no values it returns nil.
func Unbounded(values []float64) *pb.Estimate {
	e := summarize(values)
	if e == nil {
		return nil
	}
	margin := math.Inf(1)
	if degreesOfFreedom := float64(len(values) - 1); degreesOfFreedom > 0 {
		x := mathext.InvRegIncBeta(degreesOfFreedom/2, 0.5, 2*tail)
		margin = e.GetStandardError() * math.Sqrt(degreesOfFreedom*(1-x)/x)
	}
	e.Low, e.High = e.GetMean()-margin, e.GetMean()+margin
	return e
}

// Mean returns the mean of at least one value.
func Mean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func summarize(values []float64) *pb.Estimate {
	if len(values) == 0 {
		return nil
	}
	e := &pb.Estimate{Mean: Mean(values), Count: int32(len(values))}
	if n := float64(len(values)); n > 1 {
		e.StandardError = math.Sqrt(variance(values) / (n - 1))
	}
	return e
}

// variance is that of the values themselves, not an estimate of their population's.
func variance(values []float64) float64 {
	mean, sum := Mean(values), 0.0
	for _, v := range values {
		sum += (v - mean) * (v - mean)
	}
	return sum / float64(len(values))
}

func weightedMeanQuantile(values []float64, p float64) float64 {
	lower, upper := slices.Min(values), slices.Max(values)
	span := upper - lower
	if span < 1e-9 {
		return lower + p*span
	}
	mean := (Mean(values) - lower) / span
	meanVariance := variance(values) / (span * span) / float64(len(values)+1)
	weight := mean*(1-mean)/meanVariance - 1
	return lower + span*mathext.InvRegIncBeta(mean*weight, (1-mean)*weight, p)
}
