package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
)

// interceptor wraps every handler: it checks the token, recovers from a panic, and
// turns an error into a status.
type interceptor struct {
	// tokenDigest is nil if there is no token. Digests compare in constant time
	// whatever the lengths.
	tokenDigest []byte
	logger      *slog.Logger
}

func newInterceptor(token string, logger *slog.Logger) interceptor {
	g := interceptor{logger: logger}
	if token != "" {
		sum := sha256.Sum256([]byte(token))
		g.tokenDigest = sum[:]
	}
	return g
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
	if g.tokenDigest == nil || strings.HasPrefix(method, "/grpc.health.v1.Health/") {
		return nil
	}
	headers := metadata.ValueFromIncomingContext(ctx, "authorization")
	if len(headers) == 0 {
		return fault.New(fault.Unauthenticated, "TOKEN_MISSING",
			`the server needs its token: set LINEVAL_TOKEN, or send "authorization: Bearer TOKEN"`)
	}
	scheme, token, _ := strings.Cut(headers[0], " ")
	sum := sha256.Sum256([]byte(strings.TrimSpace(token)))
	if subtle.ConstantTimeCompare(sum[:], g.tokenDigest) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return fault.New(fault.Unauthenticated, "TOKEN_WRONG",
			"the server refused the token; use the one that it was started with (--token-file or LINEVAL_TOKEN)")
	}
	return nil
}
