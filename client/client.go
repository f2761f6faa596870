// Package client calls a lineval server. Package embedded returns the same
// Client for an engine in this process.
//
// A Client has every RPC as a method, and helpers on top of them: Run drives a
// run with local functions, Watch reconnects, lists page by themselves, and
// text that was cut to fit a reply is fetched whole. Errors are of type *Error.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Client is a connection to lineval. It is safe for concurrent use.
type Client struct {
	pb.EvalServiceClient
	pb.SuiteServiceClient
	pb.ViewServiceClient
	conn     *grpc.ClientConn
	address  string
	patience time.Duration
	// reached is set once the server has answered. Only then are outages waited out.
	reached atomic.Bool
	close   func() error
}

// Option changes how Dial connects.
type Option func(*settings)

type settings struct {
	transport credentials.TransportCredentials
	dial      []grpc.DialOption
	closers   []func() error
	patience  time.Duration
}

// WithToken sends a bearer token with every request. An empty one sends none.
func WithToken(token string) Option {
	return func(s *settings) {
		if token != "" {
			s.dial = append(s.dial, grpc.WithPerRPCCredentials(bearer(token)))
		}
	}
}

// WithTLS connects with TLS. A nil config trusts the system's roots.
func WithTLS(config *tls.Config) Option {
	return func(s *settings) { s.transport = credentials.NewTLS(config) }
}

// WithPatience sets how long the helpers wait for a server that has gone away
// to come back. Default: 30 seconds. A server never reached is an error at once.
func WithPatience(patience time.Duration) Option {
	return func(s *settings) { s.patience = patience }
}

// WithDialOptions passes options on to gRPC.
func WithDialOptions(options ...grpc.DialOption) Option {
	return func(s *settings) { s.dial = append(s.dial, options...) }
}

// OnClose has Close call a function, once the connection is closed.
func OnClose(closer func() error) Option {
	return func(s *settings) { s.closers = append(s.closers, closer) }
}

// Dial returns a client of the server at "host:port". It connects at the first call.
func Dial(address string, options ...Option) (*Client, error) {
	s := settings{transport: insecure.NewCredentials(), patience: 30 * time.Second}
	for _, option := range options {
		option(&s)
	}
	c := &Client{address: address, patience: s.patience}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 50*time.Millisecond, time.Second
	conn, err := grpc.NewClient(address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(s.transport),
		grpc.WithChainUnaryInterceptor(c.interceptUnary),
		grpc.WithChainStreamInterceptor(c.interceptStream),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second}),
		// Looking for a service config in DNS can stall the first call for seconds.
		grpc.WithDisableServiceConfig(),
	}, s.dial...)...)
	if err != nil {
		return nil, err
	}
	c.conn, c.EvalServiceClient, c.SuiteServiceClient = conn, pb.NewEvalServiceClient(conn), pb.NewSuiteServiceClient(conn)
	c.ViewServiceClient = pb.NewViewServiceClient(conn)
	c.close = sync.OnceValue(func() error {
		errs := []error{conn.Close()}
		for _, closer := range s.closers {
			errs = append(errs, closer())
		}
		return errors.Join(errs...)
	})
	return c, nil
}

// Conn returns the connection, for other services such as health.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// Close ends the connection. Foreground runs that still go on are cancelled,
// and can be resumed.
func (c *Client) Close() error { return c.close() }

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
