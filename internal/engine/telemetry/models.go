package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Models returns a client that reports each call made through it.
func (t *Telemetry) Models(client model.Client) model.Client {
	if t == nil {
		return client
	}
	return observedClient{client, t}
}

// Retries returns the option that logs and reports a provider's retries.
func (t *Telemetry) Retries(logger *slog.Logger) model.Option {
	return model.OnRetry(func(ctx context.Context, retry model.Retry) {
		level := slog.LevelWarn
		if retry.Routine() {
			level = slog.LevelDebug
		}
		logger.Log(ctx, level, "a model call will be tried again", "run", model.IdentityOf(ctx).Run, "provider", retry.Provider,
			"model", retry.Model, "attempt", retry.Attempt, "cause", retry.Cause, "wait", retry.Wait.Round(time.Millisecond).String())
		if t == nil {
			return
		}
		if t.metrics != nil {
			t.metrics.retries.with(retry.Provider, retry.Model, retry.Cause).Inc()
		}
		trace.SpanFromContext(ctx).AddEvent("retry", trace.WithAttributes(attribute.Int("lineval.attempt", retry.Attempt),
			attribute.String("error.type", retry.Cause), attribute.Float64("lineval.wait_seconds", retry.Wait.Seconds())))
	})
}

type observedClient struct {
	model.Client
	telemetry *Telemetry
}

func (o observedClient) Complete(ctx context.Context, request model.Request) (reply model.Reply, err error) {
	m := request.Model
	id, provider := model.IdentityOf(ctx), cmp.Or(m.GetProvider(), model.DefaultProvider)
	if tracer := o.telemetry.tracer; tracer != nil {
		var span trace.Span
		ctx, span = tracer.Start(ctx, "chat "+m.GetName(), trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(requestAttributes(id, provider, o.Describe(m).Format, m)...))
		defer func() { endCall(span, reply, err, callOutcome(ctx, reply, err)) }()
	}
	if metrics := o.telemetry.metrics; metrics != nil {
		start := time.Now()
		metrics.callsActive.with(provider).Inc()
		defer func() {
			metrics.callsActive.with(provider).Dec()
			metrics.calls.with(provider, m.GetName(), id.Purpose, callOutcome(ctx, reply, err)).Inc()
			metrics.callSeconds.with(provider, m.GetName()).Observe(time.Since(start).Seconds())
			metrics.addUsage(provider, m.GetName(), reply.Usage)
		}()
	}
	return o.Client.Complete(ctx, request)
}

func callOutcome(ctx context.Context, reply model.Reply, err error) string {
	switch {
	case err != nil && ctx.Err() != nil:
		return "CANCELLED"
	case err != nil:
		return fault.Of(err).Reason
	case reply.NoAnswer != "":
		return "NO_ANSWER"
	}
	return "OK"
}

func (m *metrics) addUsage(provider, name string, usage *pb.Usage) {
	if usage == nil {
		return
	}
	// A counter panics if it is lowered, and these figures come from the provider.
	m.modelTokens.with(provider, name, "input").Add(float64(max(usage.GetInputTokens(), 0)))
	m.modelTokens.with(provider, name, "cached_input").Add(float64(max(usage.GetCachedInputTokens(), 0)))
	m.modelTokens.with(provider, name, "output").Add(float64(max(usage.GetOutputTokens(), 0)))
	if usage.CostUsd != nil {
		m.cost.with(provider, name).Add(max(usage.GetCostUsd(), 0))
	}
}

// requestAttributes follow OpenTelemetry's conventions for generative AI, in
// which the provider's name stands for the API that is spoken.
func requestAttributes(id model.Identity, provider string, format chat.Format, m *pb.ModelEval) []attribute.KeyValue {
	api := "openai"
	if format == chat.Anthropic {
		api = "anthropic"
	}
	attributes := []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "chat"),
		attribute.String("gen_ai.provider.name", api),
		attribute.String("gen_ai.request.model", m.GetName()),
		attribute.String("lineval.provider", provider),
		attribute.String("lineval.purpose", id.Purpose),
	}
	if id.Run != "" {
		attributes = append(attributes, attribute.String("gen_ai.conversation.id", id.Run), attribute.Int("lineval.step", int(id.Step)))
	}
	if m != nil && m.Temperature != nil {
		attributes = append(attributes, attribute.Float64("gen_ai.request.temperature", m.GetTemperature()))
	}
	if m != nil && m.Seed != nil {
		attributes = append(attributes, attribute.Int("gen_ai.request.seed", int(m.GetSeed())))
	}
	if m.GetMaxOutputTokens() > 0 {
		attributes = append(attributes, attribute.Int("gen_ai.request.max_tokens", int(m.GetMaxOutputTokens())))
	}
	return attributes
}

func endCall(span trace.Span, reply model.Reply, err error, outcome string) {
	defer span.End()
	if usage := reply.Usage; usage != nil {
		span.SetAttributes(
			attribute.Int64("gen_ai.usage.input_tokens", usage.GetInputTokens()),
			attribute.Int64("gen_ai.usage.output_tokens", usage.GetOutputTokens()),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", usage.GetCachedInputTokens()),
			attribute.Int64("gen_ai.usage.cache_creation.input_tokens", usage.GetCacheWriteTokens()))
		if usage.CostUsd != nil {
			span.SetAttributes(attribute.Float64("lineval.cost_usd", usage.GetCostUsd()))
		}
	}
	if reply.Model != "" {
		span.SetAttributes(attribute.String("gen_ai.response.model", reply.Model))
	}
	if reply.FinishReason != "" {
		span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{reply.FinishReason}))
	}
	if err != nil {
		setFailed(span, outcome)
	}
}
