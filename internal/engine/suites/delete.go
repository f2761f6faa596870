package suites

import (
	"context"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// DeleteSuite serves the RPC. The suite goes last, so a call that fails halfway can be repeated.
func (s *Service) DeleteSuite(ctx context.Context, req *pb.DeleteSuiteRequest) (*pb.DeleteSuiteResponse, error) {
	suite, err := s.get(ctx, req.GetSuiteId())
	if err != nil {
		return nil, err
	}
	if suite.Head.GetSuite().GetState() == running {
		return nil, fault.New(fault.Precondition, "SUITE_RUNNING", "the suite %q is running; cancel it first", req.GetSuiteId())
	}
	filter := store.RunFilter{Labels: map[string]string{LabelSuite: req.GetSuiteId()}, Limit: batchSize}
	for {
		runs, err := s.store.ListRuns(ctx, filter)
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 {
			return &pb.DeleteSuiteResponse{}, s.store.DeleteSuite(ctx, suite.Key)
		}
		for _, run := range runs {
			filter.BeforeKey = run.Key
			if err := s.deleteRun(ctx, run.Head.GetRun()); err != nil && !fault.Is(err, store.ReasonRunNotFound) {
				return nil, err
			}
		}
	}
}

// deleteRun skips forks, which have their parent's labels but are someone's own work.
func (s *Service) deleteRun(ctx context.Context, run *pb.Run) error {
	if run.GetParentRunId() != "" {
		return nil
	}
	var err error
	// Its driver was killed or has yet to stop, or its client has left.
	if state := run.GetState(); state == pb.RunState_RUN_STATE_RUNNING || state == pb.RunState_RUN_STATE_WAITING {
		_, err = s.engine.CancelRun(ctx, &pb.CancelRunRequest{RunId: run.GetId()})
	}
	if err == nil {
		_, err = s.engine.DeleteRun(ctx, &pb.DeleteRunRequest{RunId: run.GetId()})
	}
	return err
}
