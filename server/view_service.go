package server

import (
	"context"

	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/suites"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// viewService only delegates.
type viewService struct {
	pb.UnimplementedViewServiceServer
	runs   *runs.Engine
	suites *suites.Service
}

func (s *viewService) ReplayPrompts(req *pb.ReplayPromptsRequest, stream pb.ViewService_ReplayPromptsServer) error {
	return s.runs.ReplayPrompts(stream.Context(), req, stream.Send)
}

func (s *viewService) ExportRun(req *pb.ExportRunRequest, stream pb.ViewService_ExportRunServer) error {
	return s.runs.ExportRun(stream.Context(), req, stream.Send)
}

func (s *viewService) SearchRuns(ctx context.Context, req *pb.SearchRunsRequest) (*pb.SearchRunsResponse, error) {
	return s.runs.SearchRuns(ctx, req)
}

func (s *viewService) GetRunSummary(ctx context.Context, req *pb.GetRunSummaryRequest) (*pb.GetRunSummaryResponse, error) {
	return s.runs.GetRunSummary(ctx, req)
}

func (s *viewService) GetPromptSizes(ctx context.Context, req *pb.GetPromptSizesRequest) (*pb.GetPromptSizesResponse, error) {
	return s.runs.GetPromptSizes(ctx, req)
}

func (s *viewService) FindText(ctx context.Context, req *pb.FindTextRequest) (*pb.FindTextResponse, error) {
	return s.runs.FindText(ctx, req)
}

func (s *viewService) SearchSamples(ctx context.Context, req *pb.SearchSamplesRequest) (*pb.SearchSamplesResponse, error) {
	return s.suites.SearchSamples(ctx, req)
}
