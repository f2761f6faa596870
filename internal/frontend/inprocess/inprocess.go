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

// Open owns the parts from now on: closing the client closes them.
func Open(parts *setup.Server) (*client.Client, error) {
	const bufferBytes = 64 << 10
	listener := bufconn.Listen(bufferBytes)
	engine := server.New(parts)
	served := make(chan struct{})
	go func() {
		defer close(served)
		// Serve's only error here is that the server was stopped.
		_ = engine.Serve(listener)
	}()
	stop := func() error {
		engine.Close()
		<-served
		return parts.Close()
	}
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	c, err := client.Dial("passthrough:///embedded",
		client.WithDialOptions(grpc.WithContextDialer(dial)), client.WithPatience(0), client.OnClose(stop))
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	return c, nil
}
