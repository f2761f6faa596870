// Package inprocess connects a client to a server in the same process. They
// still speak gRPC, over memory, so that nothing can differ from a remote server.
package inprocess

import (
	"context"
	"errors"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/server"
)

// Open starts a server, and owns the parts from now on: closing the client closes them.
func Open(parts *setup.Server) (*client.Client, error) {
	engine := server.New(parts)
	stop := func() error {
		engine.Close()
		return parts.Close()
	}
	c, err := Dial(engine, client.OnClose(stop))
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	return c, nil
}

// Dial returns a client of a server that its caller stops.
func Dial(engine *server.Server, options ...client.Option) (*client.Client, error) {
	const bufferBytes = 64 << 10
	listener := bufconn.Listen(bufferBytes)
	served := make(chan struct{})
	go func() {
		defer close(served)
		// Serve's only error here is that the listener was closed.
		_ = engine.Serve(listener)
	}()
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	return client.Dial("passthrough:///embedded", append(options,
		client.WithDialOptions(grpc.WithContextDialer(dial)), client.WithPatience(0), client.OnClose(func() error {
			err := listener.Close()
			<-served
			return err
		}))...)
}
