package server

import (
	"context"
	"log/slog"

	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/engine/suites"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// newSuites returns the suites' service, and what stops it.
func newSuites(parts *setup.Server, engine *runs.Engine, models model.Client, logger *slog.Logger) (*suites.Service, func()) {
	if parts.SuiteLauncher != nil {
		service := suites.New(parts.Store, engine, models, parts.Commands, parts.SuiteLauncher)
		return service, service.Close
	}
	local := suites.NewLocal(parts.Store, engine, models, parts.Commands, parts.Presence, parts.Served)
	if parts.Served {
		if err := local.Recover(context.Background()); err != nil {
			logger.Error("suites were not resumed; StartSuite resumes each", "error", err)
		}
	}
	return local.Service, local.Close
}

// suiteService only delegates.
type suiteService struct {
	pb.UnimplementedSuiteServiceServer
	suites *suites.Service
}

func (s *suiteService) WatchSuite(req *pb.WatchSuiteRequest, stream pb.SuiteService_WatchSuiteServer) error {
	return s.suites.WatchSuite(stream.Context(), req, stream.Send)
}

func (s *suiteService) ExportSuite(req *pb.ExportSuiteRequest, stream pb.SuiteService_ExportSuiteServer) error {
	return s.suites.ExportSuite(stream.Context(), req, stream.Send)
}

func (s *suiteService) CheckSuite(ctx context.Context, req *pb.CheckSuiteRequest) (*pb.CheckSuiteResponse, error) {
	return s.suites.CheckSuite(ctx, req)
}

func (s *suiteService) CompareSuites(ctx context.Context, req *pb.CompareSuitesRequest) (*pb.CompareSuitesResponse, error) {
	return s.suites.CompareSuites(ctx, req)
}

func (s *suiteService) SetScores(ctx context.Context, req *pb.SetScoresRequest) (*pb.SetScoresResponse, error) {
	return s.suites.SetScores(ctx, req)
}

func (s *suiteService) CreateSuite(ctx context.Context, req *pb.CreateSuiteRequest) (*pb.CreateSuiteResponse, error) {
	return s.suites.CreateSuite(ctx, req)
}

func (s *suiteService) AppendSamples(ctx context.Context, req *pb.AppendSamplesRequest) (*pb.AppendSamplesResponse, error) {
	return s.suites.AppendSamples(ctx, req)
}

func (s *suiteService) StartSuite(ctx context.Context, req *pb.StartSuiteRequest) (*pb.StartSuiteResponse, error) {
	return s.suites.StartSuite(ctx, req)
}

func (s *suiteService) GetSuite(ctx context.Context, req *pb.GetSuiteRequest) (*pb.GetSuiteResponse, error) {
	return s.suites.GetSuite(ctx, req)
}

func (s *suiteService) ListSuites(ctx context.Context, req *pb.ListSuitesRequest) (*pb.ListSuitesResponse, error) {
	return s.suites.ListSuites(ctx, req)
}

func (s *suiteService) ListSampleResults(ctx context.Context, req *pb.ListSampleResultsRequest) (*pb.ListSampleResultsResponse, error) {
	return s.suites.ListSampleResults(ctx, req)
}

func (s *suiteService) ScoreSuite(ctx context.Context, req *pb.ScoreSuiteRequest) (*pb.ScoreSuiteResponse, error) {
	return s.suites.ScoreSuite(ctx, req)
}

func (s *suiteService) CancelSuite(ctx context.Context, req *pb.CancelSuiteRequest) (*pb.CancelSuiteResponse, error) {
	return s.suites.CancelSuite(ctx, req)
}

func (s *suiteService) DeleteSuite(ctx context.Context, req *pb.DeleteSuiteRequest) (*pb.DeleteSuiteResponse, error) {
	return s.suites.DeleteSuite(ctx, req)
}
