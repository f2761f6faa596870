//go:build cluster

package enginetest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/engine/cluster"
	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/engine/suites"
	"github.com/lineval/lineval/internal/testkit/clustertest"
)

// newBackend makes an empty PostgreSQL database, and returns what makes a server
// an API server and a Temporal worker on it.
func newBackend(t testing.TB) func(*setup.Server) {
	options := cluster.Options{
		Database: clustertest.NewDatabase(t), Temporal: clustertest.Address(t, clustertest.Temporal),
		Failover: clustertest.Failover, TurnsPerActivity: 20, Workspaces: t.TempDir(),
	}
	return func(parts *setup.Server) {
		worker, err := cluster.UseWorker(context.Background(), parts, options)
		require.NoError(t, err)
		ready := parts.OnReady
		parts.OnReady = func(engine *runs.Engine, service *suites.Service) {
			ready(engine, service)
			_, err := worker.Start(context.Background(), runs.DefaultMaxRuns)
			require.NoError(t, err)
		}
	}
}

// NewClusterCLI runs the built lineval-cluster on a database of its own. Its Serve starts an API server.
func NewClusterCLI(t testing.TB, env ...string) *CLI {
	t.Helper()
	return &CLI{
		t: t, DB: clustertest.NewDatabase(t), Dir: Root(t), Binary: Build(t, "lineval-cluster", "./cmd/lineval-cluster"),
		Env: append(env, "TEMPORAL_ADDRESS="+clustertest.Address(t, clustertest.Temporal)),
	}
}

// Work starts a worker, and waits until it is ready.
func (c *CLI) Work(args ...string) *Process {
	c.t.Helper()
	p, _ := c.start("working ", append([]string{"worker"}, args...))
	return p
}
