package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/lineval/lineval/internal/api/fault"
)

// providerFromEnvironment returns nil unless an endpoint or the OTLP exporter is
// named. The SDK reads the other variables: headers, sampler, batching, resource.
func providerFromEnvironment(ctx context.Context, logger *slog.Logger) (*sdktrace.TracerProvider, error) {
	if !tracesWanted() {
		return nil, nil
	}
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, fault.New(fault.Invalid, "INVALID_CONFIG", "can't export traces: %w", err)
	}
	about, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "lineval")),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		logger.Warn("part of OTEL_RESOURCE_ATTRIBUTES can't be read", "error", err)
	}
	return sdktrace.NewTracerProvider(sdktrace.WithResource(about), sdktrace.WithBatcher(loggingExporter{exporter, logger})), nil
}

func tracesWanted() bool {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return false
	}
	if exporters := os.Getenv("OTEL_TRACES_EXPORTER"); exporters != "" {
		return strings.Contains(strings.ToLower(exporters), "otlp")
	}
	return otlpSetting("ENDPOINT") != ""
}

func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch protocol := strings.ToLower(otlpSetting("PROTOCOL")); protocol {
	case "grpc":
		return otlptracegrpc.New(ctx)
	case "", "http/protobuf", "http/json":
		return otlptracehttp.New(ctx)
	default:
		return nil, fault.Field("OTEL_EXPORTER_OTLP_PROTOCOL", "must be grpc or http/protobuf, not %q", protocol)
	}
}

// loggingExporter sends an exporter's faults to our logger, in place of the SDK's global handler.
type loggingExporter struct {
	sdktrace.SpanExporter
	logger *slog.Logger
}

func (l loggingExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if err := l.SpanExporter.ExportSpans(ctx, spans); err != nil {
		l.logger.Warn("spans were lost", "count", len(spans), "error", err)
	}
	return nil
}
