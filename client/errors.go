package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// Error is a request that was wrong or couldn't be served. A run that fails is
// no error: its state says so.
type Error struct {
	Code codes.Code
	// Reason is a stable name, such as RUN_NOT_FOUND or SERVER_UNREACHABLE.
	Reason string
	// Field is the path of the request's field at fault, if one is.
	Field   string
	Message string

	status *status.Status
}

func (e *Error) Error() string { return e.Message }

// GRPCStatus lets package status read the error.
func (e *Error) GRPCStatus() *status.Status {
	if e.status == nil {
		return status.New(e.Code, e.Message)
	}
	return e.status
}

// Is matches context.Canceled and context.DeadlineExceeded by their codes.
func (e *Error) Is(target error) bool {
	return e.Code == codes.Canceled && target == context.Canceled ||
		e.Code == codes.DeadlineExceeded && target == context.DeadlineExceeded
}

func (c *Client) toError(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	s := status.Convert(err)
	typed := &Error{Code: s.Code(), Message: s.Message(), status: s}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			typed.Reason, typed.Field = info.GetReason(), info.GetMetadata()["field"]
		}
	}
	if typed.Code == codes.Unavailable && typed.Reason == "" {
		cause := strings.Trim(s.Message()[strings.LastIndex(s.Message(), ": ")+1:], ` "`)
		typed.Reason = "SERVER_UNREACHABLE"
		typed.Message = fmt.Sprintf("can't reach lineval at %s (%s); start it with `lineval serve`, or check the address and TLS",
			c.address, cause)
	}
	return typed
}

func (c *Client) interceptUnary(ctx context.Context, method string, req, resp any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if c.reached.Load() {
		return c.toError(invoke(ctx, method, req, resp, conn, options...))
	}
	var server peer.Peer
	err := invoke(ctx, method, req, resp, conn, append(options[:len(options):len(options)], grpc.Peer(&server))...)
	if server.Addr != nil {
		c.reached.Store(true)
	}
	return c.toError(err)
}

func (c *Client) interceptStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, c.toError(err)
	}
	c.reached.Store(true)
	return errorStream{stream, c}, nil
}

type errorStream struct {
	grpc.ClientStream
	client *Client
}

func (s errorStream) RecvMsg(message any) error {
	return s.client.toError(s.ClientStream.RecvMsg(message))
}

// outage is a time during which the server is away.
type outage struct{ since time.Time }

// shouldRetry pauses and reports true if the call that gave err should be made again.
func (o *outage) shouldRetry(ctx context.Context, c *Client, err error) bool {
	if status.Code(err) != codes.Unavailable || !c.reached.Load() {
		return false
	}
	if o.since.IsZero() {
		o.since = time.Now()
	}
	if time.Since(o.since) >= c.patience {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(100 * time.Millisecond):
		return true
	}
}

// withReconnect makes a call that is safe to repeat, across a restart of the server.
func withReconnect[Req, Resp any](ctx context.Context, c *Client,
	call func(context.Context, Req, ...grpc.CallOption) (Resp, error), req Req,
) (Resp, error) {
	var away outage
	for {
		began := time.Now()
		resp, err := call(ctx, req)
		// A call that lasted longer than connecting can was served, so this outage is a new one.
		if time.Since(began) > 15*time.Second {
			away = outage{}
		}
		if !away.shouldRetry(ctx, c, err) {
			return resp, err
		}
	}
}
