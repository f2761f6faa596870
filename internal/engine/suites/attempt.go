package suites

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/eval/dataset"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// attempt runs and scores one cell, as far as its old outcome leaves that to do.
// An error is the engine's or the store's, and says nothing of the sample.
func (p *pass) attempt(ctx context.Context, c cell, sample *pb.Sample, old *record.Outcome) (*record.Outcome, error) {
	retry := retryDue(p.suite.Head, old)
	outcome := &record.Outcome{Result: proto.CloneOf(old.GetResult()), Scorings: p.suite.Head.GetScorings(), Retries: p.suite.Head.GetRetries()}
	if old == nil || retry && hasFailed(old.GetResult()) {
		var err error
		if outcome.Result, err = p.runCell(ctx, c, sample, retry); err != nil {
			return nil, err
		}
	}
	if hasFailed(outcome.GetResult()) {
		return outcome, nil
	}
	return outcome, p.scoreRun(ctx, c, sample, outcome, old)
}

func (p *pass) runCell(ctx context.Context, c cell, sample *pb.Sample, retry bool) (*pb.SampleResult, error) {
	result := &pb.SampleResult{SampleId: sample.GetId(), Variant: p.spec.GetVariants()[c.variant].GetName(), Epoch: int32(c.epoch)}
	excerpt(result, &result.Input, dataset.Opening(sample))
	excerpt(result, &result.Target, sample.GetTarget())
	stored, err := p.endRun(ctx, c, sample, retry)
	if isRunError(err) {
		result.State, result.ErrorReason = pb.RunState_RUN_STATE_FAILED, fault.Of(err).Reason
		result.Error, _ = cut(err.Error())
		return result, nil
	}
	if err != nil {
		return nil, err
	}
	run := stored.Head.GetRun()
	result.RunId, result.State, result.StopReason = run.GetId(), run.GetState(), run.GetStopReason()
	result.Steps, result.Usage = run.GetStepCount(), run.GetUsage()
	result.Seconds = time.Duration(stored.Head.GetElapsedNanos()).Seconds()
	promptTokens, last, err := p.readSteps(ctx, stored)
	result.PromptTokens = promptTokens
	switch reason := run.GetStopReason(); {
	case hasFailed(result):
		result.Error, _ = cut(cmp.Or(run.GetError(), "the run was cancelled"))
		result.ErrorReason = cmp.Or(run.GetErrorReason(), "RUN_CANCELLED")
	case last == nil:
		// With no step, a run's output is its input, which may well hold the target.
		result.NoAnswer = reason != pb.StopReason_STOP_REASON_PREDICATE && run.GetOutputHandle() == stored.Head.GetInputHandle()
	default:
		// Where the last step ends the run, it is the feedback that gave no answer.
		result.NoAnswer = reason == pb.StopReason_STOP_REASON_NO_ANSWER && last.GetEnds() != reason
	}
	return result, err
}

// isRunError reports whether the fault is in this one run, rather than in the server.
func isRunError(err error) bool {
	return err != nil && slices.Contains([]fault.Kind{fault.Invalid, fault.AlreadyExists}, fault.Of(err).Kind)
}

// endRun brings a cell's run to an end. It looks first, because Evaluate would
// resume a run that failed, and only a retry may do that.
func (p *pass) endRun(ctx context.Context, c cell, sample *pb.Sample, retry bool) (store.Run, error) {
	id := c.runID(p.suiteID)
	for ; ctx.Err() == nil; retry = false {
		stored, err := p.store.GetRun(ctx, id)
		run := stored.Head.GetRun()
		switch state := run.GetState(); {
		case err != nil && !fault.Is(err, store.ReasonRunNotFound):
		case err == nil && run.GetLabels()[LabelSuite] != p.suiteID:
			err = fault.New(fault.AlreadyExists, store.ReasonRunExists, "the id %q is taken by a run that isn't this suite's", id)
		case err != nil, state == pb.RunState_RUN_STATE_RUNNING, state == pb.RunState_RUN_STATE_CANCELLED && stored.Head.GetAbandoned():
			err = p.evaluate(ctx, c, sample, err == nil)
		case state == pb.RunState_RUN_STATE_WAITING:
			err = p.awaitClient(ctx, stored)
		case retry && state != pb.RunState_RUN_STATE_FINISHED:
			_, err = p.engine.ResumeRun(ctx, &pb.ResumeRunRequest{RunId: id})
		default:
			return stored, nil
		}
		if err != nil {
			return store.Run{}, err
		}
	}
	return store.Run{}, ctx.Err()
}

// evaluate starts a cell's run, or joins it.
func (p *pass) evaluate(ctx context.Context, c cell, sample *pb.Sample, begun bool) error {
	spec, err := p.runSpec(c, sample)
	if err != nil {
		return err
	}
	_, err = p.engine.Evaluate(ctx, &pb.EvaluateRequest{RunId: c.runID(p.suiteID), Spec: spec})
	if begun && fault.Is(err, store.ReasonRunExists) { // It began before the suite's answer_pattern was changed.
		_, err = p.engine.ResumeRun(ctx, &pb.ResumeRunRequest{RunId: c.runID(p.suiteID)})
	}
	return err
}

// readSteps returns the size of all of a run's prompts, and its last step.
func (p *pass) readSteps(ctx context.Context, run store.Run) (promptTokens int64, last *record.Step, err error) {
	count := run.Head.GetRun().GetStepCount()
	for first := int32(1); first <= count; first += batchSize {
		steps, err := p.store.Steps(ctx, run, store.StepSpan{First: first, Last: min(first+batchSize-1, count), NoTexts: true})
		if err != nil {
			return 0, nil, err
		}
		for _, step := range steps {
			last = step.Record
			promptTokens += int64(last.GetStep().GetPromptTokens())
		}
	}
	return promptTokens, last, nil
}

func reasonName(reason pb.StopReason) string {
	return strings.TrimPrefix(reason.String(), "STOP_REASON_")
}

func excerpt(result *pb.SampleResult, field *string, text string) {
	var wasCut bool
	*field, wasCut = cut(text)
	result.Truncated = result.GetTruncated() || wasCut
}

// cut keeps a result small. The run has each text whole.
func cut(text string) (start string, wasCut bool) {
	const most = 2000
	return limit.Prefix(text, most), len(text) > most
}
