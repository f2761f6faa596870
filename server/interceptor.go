package server

import (
	"context"
	"log/slog"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/engine/access"
)

// interceptor wraps every handler: it checks the token, recovers from a panic, and
// turns an error into a status.
type interceptor struct {
	token  access.Token
	logger *slog.Logger
}

func (g interceptor) unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (resp any, err error) {
	err = g.intercept(ctx, info.FullMethod, func() (err error) {
		if resp, err = handle(ctx, req); err != nil {
			return err
		}
		if size := proto.Size(resp.(proto.Message)); size > limit.MaxReplyBytes {
			return fault.New(fault.Exhausted, "REPLY_TOO_LARGE",
				"the reply would be %d bytes, and clients accept 4 MiB; split the request's list over several calls", size)
		}
		return nil
	})
	return resp, err
}

func (g interceptor) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return g.intercept(stream.Context(), info.FullMethod, func() error { return handle(service, stream) })
}

func (g interceptor) intercept(ctx context.Context, method string, handle func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			g.logger.Error("panic in a handler", "method", method, "stack", string(debug.Stack()))
			err = fault.New(fault.Internal, "PANIC", "a fault in lineval stopped the request: %v", cause)
		}
		if err != nil {
			err = g.status(ctx, method, err)
		}
	}()
	if err := g.authenticate(ctx, method); err != nil {
		return err
	}
	return handle()
}

func (g interceptor) authenticate(ctx context.Context, method string) error {
	if strings.HasPrefix(method, "/grpc.health.v1.Health/") {
		return nil
	}
	return g.token.CheckBearer(metadata.ValueFromIncomingContext(ctx, "authorization"))
}
