package suites

import (
	"context"
	"maps"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/dataset"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const pieceBytes = 1 << 20

// ExportSuite serves the RPC.
func (s *Service) ExportSuite(ctx context.Context, req *pb.ExportSuiteRequest, send func(*pb.ExportSuiteResponse) error) error {
	suite, p, err := s.load(ctx, req.GetSuiteId())
	if err != nil {
		return err
	}
	return s.eachResult(ctx, suite, p, true, func(index int, sample *pb.Sample, results sampleResults) error {
		for variant, epochs := range results {
			for _, result := range epochs {
				if req.GetAwaitingClient() && !awaitsClient(result) {
					continue
				}
				c := cell{sample: index, variant: variant, epoch: int(result.GetEpoch())}
				if err := s.makeWhole(ctx, p, c, sample, result); err != nil {
					return err
				}
				if err := sendInPieces(result, send); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// makeWhole adds to a result what only its sample and its run hold.
func (s *Service) makeWhole(ctx context.Context, p *plan, c cell, sample *pb.Sample, result *pb.SampleResult) error {
	result.Input, result.Target, result.Targets, result.Vars = dataset.Opening(sample), sample.GetTarget(), dataset.Targets(sample), maps.Clone(sample.GetVars())
	if result.GetRunId() == "" {
		result.Truncated = false
		return nil
	}
	_, run, err := s.readRun(ctx, p, c, sample, runParts{history: true})
	if fault.Is(err, store.ReasonRunNotFound) { // Someone has deleted the run, and its scores still stand.
		return nil
	}
	if err != nil {
		return err
	}
	result.Vars, result.Workspace, result.ToolCalls, result.Truncated = run.Vars, run.Workspace, run.ToolCalls, false
	for _, call := range result.GetToolCalls() {
		if call.GetResult() != nil {
			call.Result.Media = nil // The messages have it.
		}
	}
	if !result.GetNoAnswer() && !hasFailed(result) {
		result.Answer, result.Output = run.Answer, run.Output
	}
	for _, m := range chat.OpenAI.Convert(run.History) {
		message := &structpb.Struct{}
		if err := protojson.Unmarshal([]byte(m.Raw), message); err != nil {
			return err
		}
		result.Messages = append(result.Messages, message)
	}
	return nil
}

func sendInPieces(result *pb.SampleResult, send func(*pb.ExportSuiteResponse) error) error {
	data, err := proto.Marshal(result)
	for err == nil && len(data) > 0 {
		size := min(len(data), pieceBytes)
		err = send(&pb.ExportSuiteResponse{Piece: data[:size], Last: size == len(data)})
		data = data[size:]
	}
	return err
}
