package suites

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/paging"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	defaultSuitesPerPage = 100
	maxSuitesPerPage     = 400
	maxResultsPerPage    = 1000
	framingBytes         = 6
	heartbeatInterval    = 15 * time.Second
)

// GetSuite serves the RPC.
func (s *Service) GetSuite(ctx context.Context, req *pb.GetSuiteRequest) (*pb.GetSuiteResponse, error) {
	suite, p, err := s.load(ctx, req.GetSuiteId())
	if err != nil {
		return nil, err
	}
	result, err := s.result(ctx, suite, p)
	if err != nil {
		return nil, err
	}
	return &pb.GetSuiteResponse{Suite: suite.Head.GetSuite(), Spec: p.spec, Result: result}, nil
}

// WatchSuite serves the RPC.
func (s *Service) WatchSuite(ctx context.Context, req *pb.WatchSuiteRequest, send func(*pb.WatchSuiteResponse) error) error {
	if req.GetSuiteId() == "" {
		return errNoID()
	}
	var last *pb.Suite
	var sentAt time.Time
	return s.follow(ctx, req.GetSuiteId(), func(now store.Suite) (bool, error) {
		suite := now.Head.GetSuite()
		if proto.Equal(suite, last) && time.Since(sentAt) < heartbeatInterval {
			return false, nil
		}
		last, sentAt = suite, time.Now()
		return suite.GetState() != created && suite.GetState() != running, send(&pb.WatchSuiteResponse{Suite: suite})
	})
}

// ListSuites serves the RPC.
func (s *Service) ListSuites(ctx context.Context, req *pb.ListSuitesRequest) (*pb.ListSuitesResponse, error) {
	list := limit.ListOf("suites", req.GetState(), req.GetIdPrefix())
	if len(req.GetLabels()) > 0 {
		list = limit.ListOf("suites", req.GetState(), req.GetIdPrefix(), req.GetLabels())
	}
	size, before, err := readPage(req, list, defaultSuitesPerPage, maxSuitesPerPage)
	if err != nil {
		return nil, err
	}
	suites, err := s.labelled(ctx, store.SuiteFilter{State: req.GetState(), IDPrefix: req.GetIdPrefix(), BeforeKey: before, Limit: size + 1}, req.GetLabels())
	if err != nil {
		return nil, err
	}
	page := &pb.ListSuitesResponse{}
	if len(suites) > size {
		suites = suites[:size]
		page.NextPageToken = list.Token(suites[size-1].Key)
	}
	for _, suite := range suites {
		page.Suites = append(page.Suites, suite.Head.GetSuite())
	}
	return page, nil
}

// labelled lists the suites that have all of the labels, until it has at least the filter's limit.
func (s *Service) labelled(ctx context.Context, filter store.SuiteFilter, labels map[string]string) (found []store.Suite, err error) {
	for len(found) < filter.Limit {
		batch, err := s.store.ListSuites(ctx, filter)
		if err != nil {
			return nil, err
		}
		for _, suite := range batch {
			if filter.BeforeKey = suite.Key; HasLabels(suite.Head.GetSuite(), labels) {
				found = append(found, suite)
			}
		}
		if len(batch) < filter.Limit {
			break
		}
	}
	return found, nil
}

// HasLabels reports whether a suite has all of these labels.
func HasLabels(suite *pb.Suite, labels map[string]string) bool {
	for name, want := range labels {
		if value, ok := suite.GetLabels()[name]; !ok || value != want {
			return false
		}
	}
	return true
}

// ListSampleResults serves the RPC.
func (s *Service) ListSampleResults(ctx context.Context, req *pb.ListSampleResultsRequest) (*pb.ListSampleResultsResponse, error) {
	suite, p, err := s.load(ctx, req.GetSuiteId())
	if err != nil {
		return nil, err
	}
	list := limit.ListOf("results", suite.Key)
	size, from, err := readPage(req, list, maxResultsPerPage, maxResultsPerPage)
	if err != nil {
		return nil, err
	}
	outcomes, err := s.store.Outcomes(ctx, suite.Key, int(from), size+1)
	if err != nil {
		return nil, err
	}
	for _, outcome := range outcomes {
		if isFinal(suite.Head, outcome.Record) {
			p.markPassed(outcome.Record.GetResult())
		}
		cutDetails(outcome.Record.GetResult())
	}
	sizes := paging.Lengths(outcomes[:min(size, len(outcomes))], func(o store.Outcome) int { return proto.Size(o.Record) + framingBytes })
	count := paging.First(sizes, limit.MaxBytes).Count
	page := &pb.ListSampleResultsResponse{}
	for _, outcome := range outcomes[:count] {
		if isFinal(suite.Head, outcome.Record) {
			page.Results = append(page.Results, outcome.Record.GetResult())
		}
	}
	if count < len(outcomes) {
		page.NextPageToken = list.Token(int64(outcomes[count].Position))
	}
	return page, nil
}

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

func readPage(req pageRequest, list limit.List, defaultSize, maxSize int) (size int, position int64, err error) {
	if size, err = limit.PageSize(req.GetPageSize(), defaultSize, maxSize); err == nil {
		position, err = list.Position(req.GetPageToken())
	}
	return size, position, err
}
