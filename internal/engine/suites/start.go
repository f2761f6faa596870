package suites

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	defaultConcurrency = 16
	maxConcurrency     = 1000
)

// StartSuite serves the RPC.
func (s *Service) StartSuite(ctx context.Context, req *pb.StartSuiteRequest) (*pb.StartSuiteResponse, error) {
	return s.start(ctx, req, false)
}

// ScoreSuite serves the RPC.
func (s *Service) ScoreSuite(ctx context.Context, req *pb.ScoreSuiteRequest) (*pb.ScoreSuiteResponse, error) {
	reply, err := s.start(ctx, &pb.StartSuiteRequest{SuiteId: req.GetSuiteId(), Scorers: req.GetScorers(), Scoring: req.GetScoring(), Background: req.GetBackground()}, true)
	if err != nil {
		return nil, err
	}
	return &pb.ScoreSuiteResponse{Suite: reply.GetSuite(), Result: reply.GetResult()}, nil
}

func (s *Service) start(ctx context.Context, req *pb.StartSuiteRequest, onlyScore bool) (*pb.StartSuiteResponse, error) {
	suite, p, err := s.load(ctx, req.GetSuiteId())
	if err != nil {
		return nil, err
	}
	if onlyScore && suite.Head.GetSuite().GetState() != finished {
		return nil, fault.New(fault.Precondition, "SUITE_NOT_FINISHED", "the suite %q has not finished; StartSuite goes on with it, and takes new scorers too", req.GetSuiteId())
	}
	next, err := s.checkStart(ctx, suite, p, req)
	if err != nil {
		return nil, err
	}
	if !req.GetBackground() {
		defer s.addWaiter(ctx, suite)()
	}
	suite, err = s.launch(ctx, suite, func(head *record.SuiteHead, tx store.SuiteTx) error {
		rescore := onlyScore || next != p
		begin(head, req, rescore)
		if rescore {
			return tx.SetSpec(next.spec)
		}
		return nil
	})
	if err == nil && !req.GetBackground() {
		err = s.await(ctx, suite)
	}
	if err != nil {
		return nil, err
	}
	return s.started(ctx, suite)
}

// checkStart returns p, or a new plan if the request changes how runs are scored.
func (s *Service) checkStart(ctx context.Context, suite store.Suite, p *plan, req *pb.StartSuiteRequest) (*plan, error) {
	if n := req.GetConcurrency(); n < 0 || n > maxConcurrency {
		return nil, fault.Field("concurrency", "must be from 1 to %d, not %d", maxConcurrency, n)
	}
	samples, err := s.store.Samples(ctx, suite.Key, 0, checkedSamples)
	if err != nil {
		return nil, err
	}
	if len(samples) == 0 {
		return nil, fault.New(fault.Precondition, "SUITE_EMPTY", "the suite %q has no samples; add them with AppendSamples", p.suiteID)
	}
	next, err := p.withScoring(req)
	if err != nil {
		return nil, err
	}
	// This server may allow other commands, or know other providers, than the one that stored the suite.
	state := suite.Head.GetSuite().GetState()
	if state != finished || req.GetRetryFailed() {
		if err := cmp.Or(next.tryVariants(samples, s.runnable(next)), s.checkCommands(next)); err != nil {
			return nil, err
		}
	}
	if next == p && state != created {
		return p, nil
	}
	found, err := s.survey(ctx, suite, next)
	if err == nil && state == created {
		err = next.checkVars(found, s.runnable(next))
	}
	if err != nil {
		return nil, err
	}
	return next, cmp.Or(next.checkVars(found, s.scorable(next)), next.tryVariants(samples, s.scorable(next)), s.checkCommands(next), next.checkGroups(found))
}

// withScoring returns p itself if the request changes nothing.
func (p *plan) withScoring(req *pb.StartSuiteRequest) (*plan, error) {
	spec := proto.CloneOf(p.spec)
	if req.GetScoring() != nil {
		given, err := WithDefaults(req.GetScoring())
		if err != nil {
			return nil, err
		}
		if len(given.GetScorers()) > 0 {
			spec.Scorers = given.GetScorers()
		}
		spec.Reduce, spec.GroupBy, spec.FailedRuns = given.GetReduce(), given.GetGroupBy(), given.GetFailedRuns()
		spec.Run = withExtraction(spec.GetRun(), given.GetRun())
		for _, variant := range spec.GetVariants() {
			if i := slices.IndexFunc(given.GetVariants(), func(v *pb.Variant) bool { return v.GetName() == variant.GetName() }); i >= 0 {
				variant.Overrides = withExtraction(variant.GetOverrides(), given.GetVariants()[i].GetOverrides())
			}
		}
	}
	if len(req.GetScorers()) > 0 {
		spec.Scorers = req.GetScorers()
	}
	next, err := newPlan(p.suiteID, spec)
	if err != nil || proto.Equal(next.spec, p.spec) {
		return p, err
	}
	return next, nil
}

// withExtraction makes a run pick its answer as another does. Either may be nil.
func withExtraction(run, from *pb.RunSpec) *pb.RunSpec {
	if run == nil && from.GetAnswerPattern()+from.GetAnswerMatch() == "" {
		return nil
	}
	run = cmp.Or(run, &pb.RunSpec{})
	run.AnswerPattern, run.AnswerMatch = from.GetAnswerPattern(), from.GetAnswerMatch()
	return run
}

// begin sets a suite running, unless it has finished and nothing more is asked of it.
func begin(head *record.SuiteHead, req *pb.StartSuiteRequest, rescore bool) {
	suite := head.GetSuite()
	if suite.GetState() == finished && !rescore && !req.GetRetryFailed() {
		return
	}
	if rescore {
		head.Scorings++
		head.Kept = nil
	}
	if req.GetRetryFailed() {
		head.Retries++
	}
	if rescore || req.GetRetryFailed() {
		progress := &pb.SuiteProgress{Total: suite.GetProgress().GetTotal()}
		proto.Merge(progress, head.GetKept())
		suite.Progress = progress
	}
	head.Background = req.GetBackground() || head.GetBackground() && suite.GetState() == running
	head.Concurrency = cmp.Or(req.GetConcurrency(), head.GetConcurrency(), defaultConcurrency)
	head.Abandoned = false
	suite.State, suite.Error, suite.EndTime = running, "", nil
}

func (s *Service) launch(ctx context.Context, suite store.Suite, change func(*record.SuiteHead, store.SuiteTx) error) (store.Suite, error) {
	// A caller who leaves now must not leave a running suite with no driver.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	s.setStalled(suite.Head.GetSuite().GetId(), nil)
	suite, err := s.changeState(ctx, suite.Key, change)
	if err != nil || suite.Head.GetSuite().GetState() != running {
		return suite, err
	}
	return suite, s.launcher.Launch(ctx, suite.Head.GetSuite().GetId())
}

// await returns when a suite has ended. If it was cancelled because another
// caller left, it goes on for this one.
func (s *Service) await(ctx context.Context, suite store.Suite) error {
	return s.follow(ctx, suite.Head.GetSuite().GetId(), func(now store.Suite) (bool, error) {
		if state := now.Head.GetSuite().GetState(); state == running {
			return false, s.whyStalled(now.Head.GetSuite().GetId())
		} else if !now.Head.GetAbandoned() {
			return true, nil
		}
		_, err := s.launch(ctx, now, func(head *record.SuiteHead, _ store.SuiteTx) error {
			if head.GetAbandoned() {
				begin(head, nil, false)
			}
			return nil
		})
		return false, err
	})
}

func (s *Service) started(ctx context.Context, suite store.Suite) (*pb.StartSuiteResponse, error) {
	suite, p, err := s.load(ctx, suite.Head.GetSuite().GetId())
	if err != nil {
		return nil, err
	}
	reply := &pb.StartSuiteResponse{Suite: suite.Head.GetSuite()}
	if reply.GetSuite().GetState() != running {
		if reply.Result, err = s.result(ctx, suite, p); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// addWaiter registers a foreground caller. When the last one leaves early, the suite is
// cancelled, so that nothing is spent on a result that no one waits for.
func (s *Service) addWaiter(ctx context.Context, suite store.Suite) (leave func()) {
	id := suite.Head.GetSuite().GetId()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers[id]++
	return func() {
		s.mu.Lock()
		s.callers[id]--
		last := s.callers[id] == 0
		if last {
			delete(s.callers, id)
		}
		s.mu.Unlock()
		if !last || ctx.Err() == nil || s.alive.Err() != nil {
			return
		}
		// If this fails the suite goes on, and the caller who would be told has left.
		_, _ = s.changeState(s.alive, suite.Key, func(head *record.SuiteHead, _ store.SuiteTx) error {
			if head.GetSuite().GetState() == running && !head.GetBackground() {
				end(head, cancelled)
				head.Abandoned = true
			}
			return nil
		})
	}
}

// CancelSuite serves the RPC.
func (s *Service) CancelSuite(ctx context.Context, req *pb.CancelSuiteRequest) (*pb.CancelSuiteResponse, error) {
	suite, err := s.get(ctx, req.GetSuiteId())
	if err != nil {
		return nil, err
	}
	suite, err = s.changeState(ctx, suite.Key, func(head *record.SuiteHead, _ store.SuiteTx) error {
		if head.GetSuite().GetState() == running {
			end(head, cancelled)
		}
		head.Abandoned = false
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &pb.CancelSuiteResponse{Suite: suite.Head.GetSuite()}, nil
}
