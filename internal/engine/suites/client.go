package suites

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/eval/score"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// awaitClient returns when a run that waited for its caller may have stopped waiting.
func (p *pass) awaitClient(ctx context.Context, run store.Run) error {
	changed := make(chan struct{}, 1)
	defer p.store.Watch(run, func(change store.Change) {
		if change.Deleted || change.State != pb.RunState_RUN_STATE_WAITING {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	})()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func awaitsClient(result *pb.SampleResult) bool {
	return slices.ContainsFunc(result.GetScores(), func(s *pb.SampleScore) bool { return s.GetErrorReason() == score.ReasonAwaitingClient })
}

// SetScores serves the RPC. A score that already has a value keeps it.
func (s *Service) SetScores(ctx context.Context, req *pb.SetScoresRequest) (*pb.SetScoresResponse, error) {
	suite, p, err := s.load(ctx, req.GetSuiteId())
	if err != nil {
		return nil, err
	}
	position, ok := p.positionOf(req.GetRunId())
	if !ok {
		return nil, fault.Field("run_id", "%.200q is no run of this suite", req.GetRunId())
	}
	accepted := map[int]*pb.SampleScore{}
	for n, given := range req.GetScores() {
		i := slices.IndexFunc(p.spec.GetScorers(), func(s *pb.Scorer) bool { return s.GetName() == given.GetScorer() && s.GetClient() != nil })
		if i < 0 {
			return nil, fault.Field(fmt.Sprintf("scores[%d].scorer", n), "the suite has no `client` scorer named %.200q", given.GetScorer())
		}
		accepted[i] = bounded(p.scorers[i].Accept(given))
	}
	_, err = s.store.UpdateSuite(ctx, suite.Key, func(head *record.SuiteHead, tx store.SuiteTx) error {
		outcome, err := tx.Outcome(position)
		if err != nil {
			return err
		}
		result := outcome.GetResult()
		if !isFinal(head, outcome) || head.GetScorings() != suite.Head.GetScorings() || hasFailed(result) {
			return fault.New(fault.Precondition, "RUN_NOT_SCORABLE", "the run %q has not finished, or is being scored again", req.GetRunId())
		}
		if !incomplete(result) {
			return nil
		}
		for i, given := range accepted {
			if result.GetScores()[i].Value == nil {
				result.Scores[i] = given
			}
		}
		if !incomplete(result) {
			head.Kept = count(head.GetKept(), result)
		}
		return tx.PutOutcome(store.Outcome{Position: position, Record: outcome})
	})
	return &pb.SetScoresResponse{}, err
}

// positionOf undoes cell.runID.
func (p *plan) positionOf(runID string) (position int, ok bool) {
	var sample, variant, epoch int
	if _, err := fmt.Sscanf(strings.TrimPrefix(runID, p.suiteID), ".s%d.v%d.e%d", &sample, &variant, &epoch); err != nil {
		return 0, false
	}
	position = (sample-1)*p.runsPerSample() + (variant-1)*int(p.spec.GetEpochs()) + epoch - 1
	return position, position >= 0 && p.cell(position).runID(p.suiteID) == runID
}
