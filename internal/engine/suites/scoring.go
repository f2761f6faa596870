package suites

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/eval/dataset"
	"github.com/lineval/lineval/internal/eval/score"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/provider/workspace"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	// maxDetailBytes bounds a scorer's reasons, and what a command scorer prints.
	maxDetailBytes        = 1 << 20
	maxRunWarnings        = 4
	defaultCommandTimeout = time.Minute
)

// scoreRun gives an outcome its scores. old is the run's last outcome, or nil.
func (p *pass) scoreRun(ctx context.Context, c cell, sample *pb.Sample, outcome, old *record.Outcome) error {
	result := outcome.GetResult()
	result.Scores, result.Warnings = nil, nil
	for _, scorer := range p.scorers {
		outcome.ScorerDigests = append(outcome.ScorerDigests, scorer.Digest)
	}
	if result.GetNoAnswer() {
		for _, scorer := range p.spec.GetScorers() {
			lowest, _ := score.Range(scorer)
			result.Scores = append(result.Scores, &pb.SampleScore{Scorer: scorer.GetName(), Value: &lowest, Detail: "no answer"})
		}
		return nil
	}
	stored, run, err := p.readRun(ctx, p.plan, c, sample, p.scorersRead)
	deleted := fault.Is(err, store.ReasonRunNotFound)
	if err != nil && !deleted {
		return err
	}
	if !deleted {
		noteAnswer(outcome, run)
		for _, warning := range stored.Head.GetRun().GetWarnings()[:min(len(stored.Head.GetRun().GetWarnings()), maxRunWarnings)] {
			result.Warnings = append(result.Warnings, limit.Clip(warning, 500))
		}
		identity := model.Identity{Run: result.GetRunId(), Labels: stored.Head.GetRun().GetLabels(), Step: run.Step, Purpose: "score"}
		ctx = model.WithIdentity(ctx, identity)
	}
	for _, scorer := range p.scorers {
		given := p.earlierScore(scorer, old)
		switch {
		case given != nil && (deleted || stillHolds(scorer, old, outcome)):
		case deleted:
			given = &pb.SampleScore{Scorer: scorer.Spec.GetName(), Error: "the run has been deleted", ErrorReason: store.ReasonRunNotFound}
		default:
			var used *pb.Usage
			given, used = scorer.Score(run, p.calls(ctx, run))
			result.ScoringUsage = usage.Add(result.GetScoringUsage(), used)
		}
		result.Scores = append(result.Scores, bounded(given))
	}
	return nil
}

func noteAnswer(outcome *record.Outcome, run score.Run) {
	result, digest := outcome.GetResult(), sha256.Sum256([]byte(run.Answer))
	outcome.AnswerDigest = digest[:8]
	excerpt(result, &result.Answer, run.Answer)
	if rival, found := run.Extractor.Rival(run.Output); found {
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"answer_pattern matches %.60q and later %.60q, and the first was scored; answer_match says which counts", run.Answer, rival))
	}
}

func bounded(given *pb.SampleScore) *pb.SampleScore {
	given.Detail = strings.ToValidUTF8(limit.Prefix(given.GetDetail(), maxDetailBytes), "\uFFFD")
	given.Error, _ = cut(given.GetError())
	return given
}

// earlierScore returns what the same scorer said before, unless that is being retried.
func (p *pass) earlierScore(scorer *score.Scorer, old *record.Outcome) *pb.SampleScore {
	// Scorers that differ only in name, such as two of a client's, have one digest.
	found := -1
	for i, digest := range old.GetScorerDigests() {
		if bytes.Equal(digest, scorer.Digest) && (found < 0 || old.GetResult().GetScores()[i].GetScorer() == scorer.Spec.GetName()) {
			found = i
		}
	}
	if found < 0 || retryDue(p.suite.Head, old) && old.GetResult().GetScores()[found].Value == nil {
		return nil
	}
	again := proto.CloneOf(old.GetResult().GetScores()[found])
	again.Scorer = scorer.Spec.GetName()
	return again
}

// stillHolds reports whether a scorer need not be asked again. A retry asks only
// for what is missing. Scoring again asks all but a judge whose question is the
// same, since a program or a function may have changed under the same name.
func stillHolds(scorer *score.Scorer, old, now *record.Outcome) bool {
	switch {
	case old.GetScorings() == now.GetScorings():
		return true
	case scorer.Spec.GetJudge() == nil:
		return false
	case len(old.GetAnswerDigest()) == 0: // The first release showed a judge only one step.
		return old.GetResult().GetSteps() <= 1 && old.GetResult().GetAnswer() == now.GetResult().GetAnswer()
	}
	return !scorer.Uses("answer") || bytes.Equal(old.GetAnswerDigest(), now.GetAnswerDigest())
}

// runParts are the parts of a run that take time to read.
type runParts struct{ prompt, history bool }

func partsReadBy(scorers []*score.Scorer) runParts {
	return runParts{
		prompt:  slices.ContainsFunc(scorers, func(s *score.Scorer) bool { return s.Uses("context") }),
		history: slices.ContainsFunc(scorers, (*score.Scorer).ReadsHistory),
	}
}

// readRun returns a cell's run, and what scorers see of it.
func (s *Service) readRun(ctx context.Context, p *plan, c cell, sample *pb.Sample, parts runParts) (store.Run, score.Run, error) {
	stored, err := s.store.GetRun(ctx, c.runID(p.suiteID))
	if err != nil {
		return stored, score.Run{}, err
	}
	values, err := s.engine.LastValues(ctx, stored, parts.prompt)
	if err != nil {
		return stored, score.Run{}, err
	}
	run := score.Run{Values: values, Extractor: p.extractors[c.variant], ID: c.runID(p.suiteID), Workspace: stored.Head.GetRun().GetWorkspace()}
	run.Answer, run.Vars = run.Extractor.Answer(run.Output), dataset.WithPaths(run.Vars, p.vars)
	run.Target, run.Targets = sample.GetTarget(), dataset.Targets(sample)
	run.StopReason = reasonName(stored.Head.GetRun().GetStopReason())
	if parts.history {
		err = s.engine.AddHistory(ctx, stored, values)
	}
	return stored, run, err
}

func (s *Service) calls(ctx context.Context, run score.Run) score.Calls {
	return score.Calls{
		Complete: func(judge *pb.ModelEval, messages []*pb.ChatMessage) (score.Reply, error) {
			reply, err := s.models.Complete(ctx, model.TextRequest(judge, messages))
			return score.Reply{Text: reply.Text, NoAnswer: reply.NoAnswer, Usage: reply.Usage}, err
		},
		Command: func(spec *pb.CommandEval, env []string, stdin string) (string, error) {
			// A program that found no files would take the run for wrong.
			if err := workspace.CheckPath(run.Workspace); run.Workspace != "" && err != nil {
				return "", err
			}
			return s.runScorer(ctx, spec, env, stdin)
		},
		ReadFile: func(path string, withText bool) (string, bool, error) {
			return workspace.ReadFile(run.Workspace, path, withText)
		},
	}
}

func (s *Service) runScorer(ctx context.Context, spec *pb.CommandEval, env []string, stdin string) (string, error) {
	call := command.Call{Argv: spec.GetArgv(), Env: env, Stdin: stdin, Timeout: cmp.Or(spec.GetTimeout().AsDuration(), defaultCommandTimeout), MaxBytes: maxDetailBytes}
	ran, err := s.commands.Run(ctx, call)
	switch {
	case err != nil:
		return "", err
	case ran.Overflowed:
		return "", fault.New(fault.Exhausted, "OUTPUT_TOO_LARGE", "%s printed more than 1 MiB", call.Argv[0])
	case ran.TimedOut:
		return "", fault.New(fault.Precondition, "COMMAND_TIMEOUT", "%s timed out after %s; raise the scorer's command.timeout if it needs longer", call.Argv[0], call.Timeout)
	case ran.ExitCode != 0:
		// A traceback ends with its cause, and the error is cut at its own end.
		const tail = 1500
		stderr := strings.TrimSpace(ran.Stderr)
		return "", fault.New(fault.Precondition, "COMMAND_FAILED", "%.200s exited with code %d: %s",
			call.Argv[0], ran.ExitCode, strings.ToValidUTF8(stderr[max(len(stderr)-tail, 0):], ""))
	}
	return ran.Output, nil
}
