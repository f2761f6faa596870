package suites

import (
	"context"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// SearchSamples serves the RPC.
func (s *Service) SearchSamples(ctx context.Context, req *pb.SearchSamplesRequest) (*pb.SearchSamplesResponse, error) {
	size, err := limit.PageSize(req.GetPageSize(), 25, maxResultsPerPage)
	if err != nil {
		return nil, err
	}
	if req.GetSkip() < 0 {
		return nil, fault.Field("skip", "can't be negative")
	}
	suite, p, err := s.load(ctx, req.GetSuiteId())
	if err != nil {
		return nil, err
	}
	scorer := slices.IndexFunc(p.spec.GetScorers(), func(s *pb.Scorer) bool { return s.GetName() == req.GetScorer() })
	if scorer < 0 && req.GetScorer() != "" {
		return nil, fault.Field("scorer", "the suite has none named %q", req.GetScorer())
	}
	page := &pb.SearchSamplesResponse{}
	err = s.eachResult(ctx, suite, p, false, func(_ int, _ *pb.Sample, byVariant sampleResults) error {
		results := slices.Concat(byVariant...)
		if len(results) == 0 || !named(results, req) || !went(results, req.GetFilter(), max(scorer, 0)) {
			return nil
		}
		if page.Total++; page.GetTotal() > req.GetSkip() && len(page.GetSamples()) < size {
			for _, result := range results {
				cutDetails(result)
			}
			page.Samples = append(page.Samples, &pb.SampleRuns{Results: limit.FirstPage(results, limit.MaxBytes-framingBytes)})
		}
		return nil
	})
	page.Samples = limit.FirstPage(page.GetSamples(), limit.MaxBytes)
	return page, err
}

func cutDetails(result *pb.SampleResult) {
	for _, given := range result.GetScores() {
		given.Detail, _ = cut(given.GetDetail())
	}
}

func named(results []*pb.SampleResult, req *pb.SearchSamplesRequest) bool {
	if id := req.GetSampleId(); id != "" && id != results[0].GetSampleId() {
		return false
	}
	query := strings.ToLower(req.GetQuery())
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), query) }
	return slices.ContainsFunc(results, func(r *pb.SampleResult) bool {
		return slices.ContainsFunc([]string{r.GetSampleId(), r.GetInput(), r.GetTarget(), r.GetAnswer(), r.GetError()}, holds)
	})
}

// went reports whether a sample's runs went as a filter asks. With no scorers, a run passes by finishing.
func went(results []*pb.SampleResult, filter pb.SampleFilter, scorer int) bool {
	var passed, failed int
	for _, result := range results {
		switch scores := result.GetScores(); {
		case hasFailed(result) || scorer < len(scores) && scores[scorer].Value == nil:
			failed++
		case scorer >= len(scores) || scores[scorer].GetPassed():
			passed++
		}
	}
	switch filter {
	case pb.SampleFilter_SAMPLE_FILTER_NOT_PASSED:
		return passed < len(results)
	case pb.SampleFilter_SAMPLE_FILTER_MIXED:
		return passed > 0 && passed < len(results)
	case pb.SampleFilter_SAMPLE_FILTER_FAILED:
		return failed > 0
	}
	return true
}
