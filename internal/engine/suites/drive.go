package suites

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Drive does what a running suite has left to do, and returns nil once the suite
// isn't running or is gone. After an error the suite is still running, and Drive
// can be called again. Any number of calls may overlap, in any processes.
func (s *Service) Drive(ctx context.Context, suiteID string) error {
	for {
		suite, p, err := s.load(ctx, suiteID)
		if err == nil {
			if suite.Head.GetSuite().GetState() != running {
				return nil
			}
			err = (&pass{Service: s, plan: p, suite: suite}).run(ctx)
		}
		if fault.Is(err, store.ReasonSuiteNotFound) {
			return nil
		}
		if err != nil && !errors.Is(err, errSuiteChanged) {
			return err
		}
	}
}

// A pass goes once through a suite's runs. It ends with errSuiteChanged if the suite
// stops, or is asked to retry or to score again.
type pass struct {
	*Service
	*plan
	// suite is as it stood when the pass began.
	suite store.Suite
}

func (p *pass) isCurrent(head *record.SuiteHead) bool {
	return head.GetScorings() == p.suite.Head.GetScorings() && head.GetRetries() == p.suite.Head.GetRetries()
}

func (p *pass) run(ctx context.Context) error {
	watched, stop := context.WithCancelCause(ctx)
	watching := make(chan struct{})
	go func() {
		defer close(watching)
		stop(p.follow(watched, p.suiteID, func(now store.Suite) (bool, error) {
			if now.Key != p.suite.Key || now.Head.GetSuite().GetState() != running || !p.isCurrent(now.Head) {
				return true, errSuiteChanged
			}
			return false, nil
		}))
	}()
	stop(p.finalizeAll(watched))
	<-watching
	if err := context.Cause(watched); !errors.Is(err, context.Canceled) || ctx.Err() != nil {
		return err
	}
	_, err := p.changeState(ctx, p.suite.Key, p.finish)
	return err
}

func (p *pass) finish(head *record.SuiteHead, _ store.SuiteTx) error {
	if head.GetSuite().GetState() != running || !p.isCurrent(head) {
		return errSuiteChanged
	}
	if progress := head.GetSuite().GetProgress(); progress.GetDone() != progress.GetTotal() {
		return fmt.Errorf("every run was tried, and yet %d of %d are done", progress.GetDone(), progress.GetTotal())
	}
	end(head, finished)
	return nil
}

func (p *pass) finalizeAll(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(int(p.suite.Head.GetConcurrency()) + 1) // And one to hand out the work.
	group.Go(func() error {
		outcomes := outcomeCursor{store: p.store, key: p.suite.Key}
		return p.eachSample(ctx, p.suite, 0, int(p.suite.Head.GetSuite().GetSampleCount()), func(index int, sample *pb.Sample) error {
			for i := range p.runsPerSample() {
				c := p.cell(index*p.runsPerSample() + i)
				old, err := outcomes.at(ctx, c.position)
				if err != nil {
					return err
				}
				if !isFinal(p.suite.Head, old) {
					group.Go(func() error { return p.finalize(ctx, c, sample, old) })
				}
			}
			return ctx.Err()
		})
	})
	return group.Wait()
}

// isFinal reports whether an outcome, which may be nil, needs no more work.
func isFinal(head *record.SuiteHead, outcome *record.Outcome) bool {
	return outcome != nil && outcome.GetScorings() == head.GetScorings() && !retryDue(head, outcome)
}

func retryDue(head *record.SuiteHead, outcome *record.Outcome) bool {
	return outcome != nil && outcome.GetRetries() < head.GetRetries() && incomplete(outcome.GetResult())
}

// incomplete reports whether a run failed or lacks a score.
func incomplete(result *pb.SampleResult) bool {
	return hasFailed(result) || slices.ContainsFunc(result.GetScores(), func(s *pb.SampleScore) bool { return s.Value == nil })
}

func hasFailed(result *pb.SampleResult) bool {
	return result.GetState() != pb.RunState_RUN_STATE_FINISHED
}

func (p *pass) finalize(ctx context.Context, c cell, sample *pb.Sample, old *record.Outcome) error {
	outcome, err := p.attempt(ctx, c, sample, old)
	// An interrupted attempt isn't recorded as a failure.
	if ctx.Err() != nil && (err != nil || incomplete(outcome.GetResult())) {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	// A judge's answer has been paid for, so it is stored even if the pass is ending.
	_, err = p.store.UpdateSuite(context.WithoutCancel(ctx), p.suite.Key, func(head *record.SuiteHead, tx store.SuiteTx) error {
		if !p.isCurrent(head) {
			return errSuiteChanged
		}
		if stored, err := tx.Outcome(c.position); err != nil || isFinal(head, stored) {
			return err
		}
		head.Suite.Progress = count(head.Suite.GetProgress(), outcome.GetResult())
		if !incomplete(outcome.GetResult()) {
			head.Kept = count(head.GetKept(), outcome.GetResult())
		}
		return tx.PutOutcome(store.Outcome{Position: c.position, Record: outcome})
	})
	return err
}

func count(progress *pb.SuiteProgress, result *pb.SampleResult) *pb.SuiteProgress {
	if progress == nil {
		progress = &pb.SuiteProgress{}
	}
	progress.Done++
	if hasFailed(result) {
		progress.Failed++
	}
	progress.Usage = usage.Add(usage.Add(progress.GetUsage(), result.GetUsage()), result.GetScoringUsage())
	return progress
}

// An outcomeCursor reads the outcomes at rising positions, a batch at a time.
type outcomeCursor struct {
	store store.Suites
	key   int64
	batch []store.Outcome
	ended bool
}

// at must be asked for every position in turn. It returns nil where there is no outcome.
func (c *outcomeCursor) at(ctx context.Context, position int) (*record.Outcome, error) {
	if len(c.batch) == 0 && !c.ended {
		var err error
		if c.batch, err = c.store.Outcomes(ctx, c.key, position, batchSize); err != nil {
			return nil, err
		}
		c.ended = len(c.batch) < batchSize
	}
	if len(c.batch) == 0 || c.batch[0].Position != position {
		return nil, nil
	}
	found := c.batch[0].Record
	c.batch = c.batch[1:]
	return found, nil
}
