// Package enginetest gives tests the real engine: a server on loopback with a
// real database, or the built binary.
package enginetest

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/server"
)

// Option changes a server's parts before it starts, and again at each restart.
type Option func(*setup.Server)

// WithModel makes a fake model the default provider.
func WithModel(fake *modeltest.Server) Option { return WithProviders(fake.Config()) }

// WithProviders sets every provider.
func WithProviders(providers model.Config) Option {
	return func(parts *setup.Server) {
		models := model.New(providers)
		parts.Models = models
		parts.OnClose(func() error {
			models.Close()
			return nil
		})
	}
}

// WithAnyCommand lets specs run every command.
func WithAnyCommand(parts *setup.Server) { parts.Commands.Any = true }

// Engine is a server and a client of it, which both end with the test.
type Engine struct {
	*client.Client
	Address string

	t        testing.TB
	useStore func(*setup.Server)
	stop     func(grace time.Duration)
}

// New starts a server on a new database.
func New(t testing.TB, options ...Option) *Engine {
	t.Helper()
	e := &Engine{t: t, Address: "127.0.0.1:0", useStore: newBackend(t)}
	e.start(options)
	t.Cleanup(func() { e.stop(0) })
	var err error
	e.Client, err = client.Dial(e.Address)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

func (e *Engine) start(options []Option) {
	parts := &setup.Server{Served: true}
	WithProviders(model.Config{})(parts)
	e.useStore(parts)
	for _, option := range options {
		option(parts)
	}
	listener, err := net.Listen("tcp", e.Address)
	require.NoError(e.t, err)
	e.Address = listener.Addr().String()
	s := server.New(parts)
	served := make(chan struct{})
	go func() {
		defer close(served)
		// Its only error says that it was stopped.
		_ = s.Serve(listener)
	}()
	e.stop = func(grace time.Duration) {
		ctx, cancel := context.WithTimeout(context.Background(), grace)
		defer cancel()
		s.Shutdown(ctx)
		<-served
		require.NoError(e.t, parts.Close())
	}
}

// Restart interrupts the calls in flight, and starts a server with these options
// on the same database and address. It returns once the client has reconnected.
func (e *Engine) Restart(options ...Option) {
	e.t.Helper()
	e.stop(0)
	e.start(options)
	Eventually(e.t, func() bool {
		_, err := e.CutPages(e.t.Context(), &pb.CutPagesRequest{Budget: 1})
		return err == nil
	})
}

// Spec parses a spec in YAML.
func Spec(t testing.TB, yaml string) *pb.RunSpec {
	t.Helper()
	spec, err := client.ParseSpec([]byte(yaml))
	require.NoError(t, err)
	return spec
}

// Eventually waits for a condition, long enough for a loaded machine.
func Eventually(t testing.TB, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition never held")
	}
}
