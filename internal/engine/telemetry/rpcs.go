package telemetry

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// ServerOptions report each RPC. Put them before other interceptors, so that they
// see the final status. otelgrpc would copy a status's message into its span.
func (t *Telemetry) ServerOptions() []grpc.ServerOption {
	if t == nil {
		return nil
	}
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			ctx, end := t.startRPC(ctx, info.FullMethod)
			reply, err := handle(ctx, request)
			end(status.Code(err))
			return reply, err
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			ctx, end := t.startRPC(stream.Context(), info.FullMethod)
			err := handle(server, contextStream{stream, ctx})
			end(status.Code(err))
			return err
		}),
	}
}

type contextStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s contextStream) Context() context.Context { return s.ctx }

func (t *Telemetry) startRPC(ctx context.Context, fullMethod string) (context.Context, func(codes.Code)) {
	name := strings.TrimPrefix(fullMethod, "/")
	service, method, _ := strings.Cut(name, "/")
	var span trace.Span
	if t.tracer != nil && !strings.HasPrefix(service, "grpc.") { // health checks and reflection are noise
		ctx, span = t.tracer.Start(withCallersSpan(ctx), name, trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("rpc.system.name", "grpc"), attribute.String("rpc.method", name)))
	}
	start := time.Now()
	return ctx, func(code codes.Code) {
		if t.metrics != nil {
			t.metrics.rpcs.with(service, method, code.String()).Inc()
			t.metrics.rpcSeconds.with(service, method).Observe(time.Since(start).Seconds())
		}
		if span == nil {
			return
		}
		span.SetAttributes(attribute.Int("rpc.grpc.status_code", int(code)))
		switch code {
		case codes.Unknown, codes.DeadlineExceeded, codes.Unimplemented, codes.Internal, codes.Unavailable, codes.DataLoss:
			setFailed(span, code.String())
		}
		span.End()
	}
}

func withCallersSpan(ctx context.Context) context.Context {
	carrier := propagation.MapCarrier{}
	for _, name := range (propagation.TraceContext{}).Fields() {
		if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
			carrier[name] = values[0]
		}
	}
	return propagation.TraceContext{}.Extract(ctx, carrier)
}
