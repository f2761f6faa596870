package server

import (
	"context"

	"github.com/lineval/lineval/internal/engine/fit"
	"github.com/lineval/lineval/internal/engine/recorded"
	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/texts"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// evalService only delegates. The interceptor turns its errors into statuses.
type evalService struct {
	pb.UnimplementedEvalServiceServer
	runs        *runs.Engine
	budgeting   *texts.Service
	compression *fit.Service
	recording   *recorded.Service
}

func (s *evalService) WatchRun(req *pb.WatchRunRequest, stream pb.EvalService_WatchRunServer) error {
	return s.runs.WatchRun(stream.Context(), req, stream.Send)
}

func (s *evalService) Evaluate(ctx context.Context, req *pb.EvaluateRequest) (*pb.EvaluateResponse, error) {
	return s.runs.Evaluate(ctx, req)
}

func (s *evalService) Advance(ctx context.Context, req *pb.AdvanceRequest) (*pb.AdvanceResponse, error) {
	return s.runs.Advance(ctx, req)
}

func (s *evalService) GetRun(ctx context.Context, req *pb.GetRunRequest) (*pb.GetRunResponse, error) {
	return s.runs.GetRun(ctx, req)
}

func (s *evalService) ListRuns(ctx context.Context, req *pb.ListRunsRequest) (*pb.ListRunsResponse, error) {
	return s.runs.ListRuns(ctx, req)
}

func (s *evalService) ListSteps(ctx context.Context, req *pb.ListStepsRequest) (*pb.ListStepsResponse, error) {
	return s.runs.ListSteps(ctx, req)
}

func (s *evalService) GetPrompt(ctx context.Context, req *pb.GetPromptRequest) (*pb.GetPromptResponse, error) {
	return s.runs.GetPrompt(ctx, req)
}

func (s *evalService) CancelRun(ctx context.Context, req *pb.CancelRunRequest) (*pb.CancelRunResponse, error) {
	return s.runs.CancelRun(ctx, req)
}

func (s *evalService) ResumeRun(ctx context.Context, req *pb.ResumeRunRequest) (*pb.ResumeRunResponse, error) {
	return s.runs.ResumeRun(ctx, req)
}

func (s *evalService) ForkRun(ctx context.Context, req *pb.ForkRunRequest) (*pb.ForkRunResponse, error) {
	return s.runs.ForkRun(ctx, req)
}

func (s *evalService) DeleteRun(ctx context.Context, req *pb.DeleteRunRequest) (*pb.DeleteRunResponse, error) {
	return s.runs.DeleteRun(ctx, req)
}

func (s *evalService) CollectGarbage(ctx context.Context, req *pb.CollectGarbageRequest) (*pb.CollectGarbageResponse, error) {
	return s.runs.CollectGarbage(ctx, req)
}

func (s *evalService) Record(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	return s.recording.Record(ctx, req)
}

func (s *evalService) CutPages(ctx context.Context, req *pb.CutPagesRequest) (*pb.CutPagesResponse, error) {
	return s.budgeting.CutPages(ctx, req)
}

func (s *evalService) Distill(ctx context.Context, req *pb.DistillRequest) (*pb.DistillResponse, error) {
	return s.budgeting.Distill(ctx, req)
}

func (s *evalService) Peek(ctx context.Context, req *pb.PeekRequest) (*pb.PeekResponse, error) {
	return s.budgeting.Peek(ctx, req)
}

func (s *evalService) AppendCapture(ctx context.Context, req *pb.AppendCaptureRequest) (*pb.AppendCaptureResponse, error) {
	return s.budgeting.AppendCapture(ctx, req)
}

func (s *evalService) CountTokens(ctx context.Context, req *pb.CountTokensRequest) (*pb.CountTokensResponse, error) {
	return s.budgeting.CountTokens(ctx, req)
}

func (s *evalService) Compress(ctx context.Context, req *pb.CompressRequest) (*pb.CompressResponse, error) {
	return s.compression.Compress(ctx, req)
}

func (s *evalService) AnswerPeek(ctx context.Context, req *pb.AnswerPeekRequest) (*pb.AnswerPeekResponse, error) {
	return s.compression.AnswerPeek(ctx, req)
}
