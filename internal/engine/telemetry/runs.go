package telemetry

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Run follows a run for as long as this process drives it without a pause. It
// is for one goroutine at a time.
type Run struct {
	telemetry *Telemetry
	id        string
	span      trace.Span // nil if traces are off
	step      trace.Span // nil between steps
	number    int32
}

// StartRun opens a run's span, as a child of any in ctx.
func (t *Telemetry) StartRun(ctx context.Context, run *pb.Run) *Run {
	if t == nil {
		return nil
	}
	r := &Run{telemetry: t, id: run.GetId()}
	if t.metrics != nil {
		t.metrics.runsActive.Inc()
	}
	if t.tracer != nil {
		_, r.span = t.tracer.Start(ctx, "run", trace.WithAttributes(attribute.String("lineval.run.id", r.id)))
	}
	return r
}

// InStep returns ctx inside the span of a step, which it opens if need be. Step 0 is the run's own.
func (r *Run) InStep(ctx context.Context, number int32) context.Context {
	if r == nil || r.span == nil {
		return ctx
	}
	ctx = trace.ContextWithSpan(ctx, r.span)
	if number == 0 {
		return ctx
	}
	if r.step == nil || r.number != number {
		r.endStep()
		r.number = number
		_, r.step = r.telemetry.tracer.Start(ctx, "step", trace.WithAttributes(
			attribute.String("lineval.run.id", r.id), attribute.Int("lineval.step", int(number))))
	}
	return trace.ContextWithSpan(ctx, r.step)
}

// StepStored reports a finished step, which is on disk. run is nil for one that a caller's answer finished.
func (t *Telemetry) StepStored(run *Run, step *pb.Step) {
	if t == nil {
		return
	}
	if m := t.metrics; m != nil {
		m.steps.Inc()
		m.promptTokens.Observe(float64(step.GetPromptTokens()))
		if step.GetCompacted() {
			m.compactions.Inc()
		}
	}
	if run != nil && run.step != nil && run.number == step.GetNumber() {
		run.step.SetAttributes(attribute.Int("lineval.prompt_tokens", int(step.GetPromptTokens())),
			attribute.Bool("lineval.compacted", step.GetCompacted()), attribute.Int("lineval.warnings", len(step.GetWarnings())))
		run.endStep()
	}
}

func (r *Run) endStep() {
	if r.step != nil {
		r.step.End()
		r.step = nil
	}
}

// Stop ends the spans, with the state in which the run is left.
func (r *Run) Stop(run *pb.Run) {
	if r == nil {
		return
	}
	if m := r.telemetry.metrics; m != nil {
		m.runsActive.Dec()
	}
	if r.span == nil {
		return
	}
	state, reason := outcomeOf(run)
	r.span.SetAttributes(attribute.String("lineval.run.state", state), attribute.Int("lineval.run.steps", int(run.GetStepCount())))
	switch run.GetState() {
	case pb.RunState_RUN_STATE_FINISHED:
		r.span.SetAttributes(attribute.String("lineval.run.stop_reason", reason))
	case pb.RunState_RUN_STATE_FAILED:
		setFailed(r.span, reason)
		if r.step != nil {
			setFailed(r.step, reason)
		}
	}
	r.endStep()
	r.span.End()
}

// RunEnded counts a run that has finished, failed or been cancelled.
func (t *Telemetry) RunEnded(run *pb.Run) {
	if t != nil && t.metrics != nil {
		state, reason := outcomeOf(run)
		t.metrics.runsEnded.with(state, reason).Inc()
	}
}

func outcomeOf(run *pb.Run) (state, reason string) {
	switch run.GetState() {
	case pb.RunState_RUN_STATE_FINISHED:
		reason = strings.TrimPrefix(run.GetStopReason().String(), "STOP_REASON_")
	case pb.RunState_RUN_STATE_FAILED:
		reason = run.GetErrorReason()
	}
	return strings.TrimPrefix(run.GetState().String(), "RUN_STATE_"), reason
}

func setFailed(span trace.Span, reason string) {
	span.SetAttributes(attribute.String("error.type", reason))
	span.SetStatus(codes.Error, reason)
}
