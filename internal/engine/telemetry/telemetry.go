// Package telemetry reports runs, steps, model calls and RPCs as Prometheus
// metrics and OpenTelemetry traces. It takes names, counts and faults' reasons,
// and never a text or a fault's message, which can quote one.
//
// A nil *Telemetry reports nothing, and so does a nil *Run.
package telemetry

import (
	"context"
	"log/slog"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Options say what to report.
type Options struct {
	// Metrics are kept for Handler to serve.
	Metrics bool
	// Logger gets the faults of exporting traces. Default: none.
	Logger *slog.Logger
}

// Telemetry is one process's metrics and traces.
type Telemetry struct {
	metrics  *metrics // nil if off
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer // nil if off
}

// New exports traces if the standard OTEL_* variables ask for that. It returns
// nil if there are neither traces nor metrics.
func New(ctx context.Context, options Options) (*Telemetry, error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	provider, err := providerFromEnvironment(ctx, options.Logger)
	if err != nil || provider == nil && !options.Metrics {
		return nil, err
	}
	t := &Telemetry{provider: provider}
	if provider != nil {
		t.tracer = provider.Tracer("github.com/lineval/lineval")
	}
	if options.Metrics {
		t.metrics = newMetrics()
	}
	return t, nil
}

// Close exports the spans that remain. A collector that is down holds up an exit
// only briefly, and never fails it.
func (t *Telemetry) Close() {
	if t == nil || t.provider == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	_ = t.provider.Shutdown(ctx)
}

// WithSpanOf returns ctx with the span of caller, for work that outlives the caller.
func WithSpanOf(ctx, caller context.Context) context.Context {
	if span := trace.SpanContextFromContext(caller); span.IsValid() {
		return trace.ContextWithSpanContext(ctx, span)
	}
	return ctx
}
