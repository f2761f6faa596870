package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// ScoreFunc is a local scorer. It is given a whole result, and returns the score
// and its reasons. An error or a panic leaves the run unscored.
type ScoreFunc func(ctx context.Context, run *pb.SampleResult) (score float64, detail string, err error)

// SuiteOptions are optional.
type SuiteOptions struct {
	// ID names the suite. The same suite under it again goes on where it stopped.
	// Default: a new id.
	ID     string
	Labels map[string]string
	// Concurrency and RetryFailed are as in StartSuiteRequest.
	Concurrency int32
	RetryFailed bool
	// Rescore scores the stored runs of the suite ID again, as the spec now says.
	Rescore bool
	// Eval, Feedback and Tools are as in RunOptions. Several runs call them at once.
	Eval, Feedback Func
	Tools          []Tool
	// Scorers answer, one run at a time, for the `client` scorers of these names,
	// which are added to a spec that lacks them.
	Scorers map[string]ScoreFunc
	// Warn is told of likely mistakes, before anything runs.
	Warn func(*pb.SuiteWarning)
}

// EvaluateSuite stores a suite, runs it to its end and returns its figures. It
// reads dataset.path and what workspaces copy, relative to the working directory.
// If Eval or Feedback fails, so does this, and the suite can be resumed.
func (c *Client) EvaluateSuite(ctx context.Context, spec *pb.SuiteSpec, options *SuiteOptions) (*pb.GetSuiteResponse, error) {
	if options == nil {
		options = &SuiteOptions{}
	}
	spec, err := withLocalParts(spec, options)
	if err != nil {
		return nil, err
	}
	id := options.ID
	if !options.Rescore {
		if id, err = c.storeSuite(ctx, spec, options); err != nil {
			return nil, err
		}
	}
	spec.Dataset = nil
	if options.Rescore {
		_, err = withReconnect(ctx, c, c.ScoreSuite, &pb.ScoreSuiteRequest{SuiteId: id, Scoring: spec})
	} else {
		err = c.runAndAnswer(ctx, id, options)
	}
	if err == nil && len(options.Scorers) > 0 {
		err = c.giveScores(ctx, id, options.Scorers)
	}
	if err != nil {
		return nil, fmt.Errorf("suite %s: %w", id, err)
	}
	return withReconnect(ctx, c, c.GetSuite, &pb.GetSuiteRequest{SuiteId: id})
}

func withLocalParts(given *pb.SuiteSpec, options *SuiteOptions) (*pb.SuiteSpec, error) {
	spec := &pb.SuiteSpec{Run: &pb.RunSpec{}}
	proto.Merge(spec, given)
	if err := useLocal(&spec.Run.Eval, options.Eval, "run.eval"); err != nil {
		return nil, err
	}
	if err := useLocal(&spec.Run.Feedback, options.Feedback, "run.feedback"); err != nil {
		return nil, err
	}
	if err := cmp.Or(useTools(spec.GetRun(), options.Tools), CopyFiles(spec.GetRun().GetWorkspace(), ".")); err != nil {
		return nil, err
	}
	for _, variant := range spec.GetVariants() {
		if err := CopyFiles(variant.GetOverrides().GetWorkspace(), "."); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(options.Scorers)) {
		if !slices.ContainsFunc(spec.GetScorers(), func(s *pb.Scorer) bool { return s.GetName() == name && s.GetClient() != nil }) {
			spec.Scorers = append(spec.Scorers, &pb.Scorer{Name: name, Kind: &pb.Scorer_Client{Client: &pb.ClientScorer{}}})
		}
	}
	return spec, nil
}

func (c *Client) storeSuite(ctx context.Context, spec *pb.SuiteSpec, options *SuiteOptions) (id string, err error) {
	if d := spec.GetDataset(); d.GetPath() != "" && len(d.GetContent()) == 0 {
		if d.Content, err = os.ReadFile(d.GetPath()); err != nil {
			return "", err
		}
	}
	suite, err := c.UploadSuite(ctx, &pb.CreateSuiteRequest{Spec: spec, SuiteId: options.ID, Labels: options.Labels})
	if err != nil || options.Warn == nil {
		return suite.GetId(), err
	}
	checked, err := withReconnect(ctx, c, c.CheckSuite, &pb.CheckSuiteRequest{SuiteId: suite.GetId()})
	for _, warning := range checked.GetWarnings() {
		options.Warn(warning)
	}
	return suite.GetId(), err
}

// runAndAnswer runs a suite, and meanwhile answers its runs that wait.
func (c *Client) runAndAnswer(ctx context.Context, id string, options *SuiteOptions) error {
	const pollInterval = 50 * time.Millisecond
	group, ctx := errgroup.WithContext(ctx)
	ended := make(chan struct{})
	group.Go(func() error {
		defer close(ended)
		_, err := c.RunSuite(ctx, &pb.StartSuiteRequest{SuiteId: id, Concurrency: options.Concurrency, RetryFailed: options.RetryFailed})
		return err
	})
	group.Go(func() error {
		var answering sync.Map
		waiting := &pb.ListRunsRequest{State: pb.RunState_RUN_STATE_WAITING, Labels: map[string]string{"lineval.suite": id}}
		for options.Eval != nil || options.Feedback != nil || len(options.Tools) > 0 {
			for run, err := range c.Runs(ctx, waiting) {
				if err != nil {
					return err
				}
				if _, taken := answering.LoadOrStore(run.GetId(), true); !taken && run.GetParentRunId() == "" {
					group.Go(func() error {
						defer answering.Delete(run.GetId())
						return c.answer(ctx, run.GetId(), &RunOptions{Eval: options.Eval, Feedback: options.Feedback, Tools: options.Tools})
					})
				}
			}
			select {
			case <-ended:
				return nil
			case <-time.After(pollInterval):
			}
		}
		return nil
	})
	return group.Wait()
}

// answer reads the run afresh, since a list has no prompts and may be out of date.
func (c *Client) answer(ctx context.Context, runID string, options *RunOptions) error {
	reply, err := withReconnect(ctx, c, c.GetRun, &pb.GetRunRequest{RunId: runID})
	if err == nil {
		_, err = c.Continue(ctx, reply.GetRun(), options)
	}
	return err
}

func (c *Client) giveScores(ctx context.Context, id string, scorers map[string]ScoreFunc) error {
	for run, err := range c.export(ctx, &pb.ExportSuiteRequest{SuiteId: id, AwaitingClient: true}) {
		if err != nil {
			return err
		}
		req := &pb.SetScoresRequest{SuiteId: id, RunId: run.GetRunId()}
		for _, score := range run.GetScores() {
			if local := scorers[score.GetScorer()]; local != nil && score.GetErrorReason() == "AWAITING_CLIENT" {
				req.Scores = append(req.Scores, local.score(ctx, score.GetScorer(), run))
			}
		}
		if _, err := withReconnect(ctx, c, c.SetScores, req); err != nil {
			return err
		}
	}
	return nil
}

func (f ScoreFunc) score(ctx context.Context, name string, run *pb.SampleResult) (given *pb.SampleScore) {
	given = &pb.SampleScore{Scorer: name}
	defer func() {
		if cause := recover(); cause != nil {
			given.Error = fmt.Sprint("panic: ", cause)
		}
		given.Error, given.Detail = strings.ToValidUTF8(given.GetError(), "\uFFFD"), strings.ToValidUTF8(given.GetDetail(), "\uFFFD")
	}()
	value, detail, err := f(ctx, proto.CloneOf(run))
	if given.Detail = detail; err != nil {
		given.Error = err.Error()
	} else {
		given.Value = &value
	}
	return given
}
