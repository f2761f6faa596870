//go:build cluster

package enginetest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/cluster"
	"github.com/lineval/lineval/internal/cluster/clustertest"
	"github.com/lineval/lineval/internal/config"
	"github.com/lineval/lineval/internal/runner"
	"github.com/lineval/lineval/internal/suite"
)

// newBackend makes an empty PostgreSQL database, and returns what makes a server
// an API server and a Temporal worker on it.
func newBackend(t testing.TB) func(*config.Server) {
	options := cluster.Options{
		Database: clustertest.NewDatabase(t), Temporal: clustertest.Address(t, clustertest.Temporal),
		Failover: clustertest.Failover, TurnsPerActivity: 20,
	}
	return func(parts *config.Server) {
		worker, err := cluster.UseWorker(context.Background(), parts, options)
		require.NoError(t, err)
		ready := parts.OnReady
		parts.OnReady = func(runs *runner.Engine, suites *suite.Service) {
			ready(runs, suites)
			_, err := worker.Start(context.Background(), runner.DefaultMaxRuns)
			require.NoError(t, err)
		}
	}
}
