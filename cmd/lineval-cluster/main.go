// Command lineval-cluster serves lineval from many machines, on PostgreSQL and Temporal.
package main

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"github.com/lineval/lineval/internal/engine/cluster"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/frontend/cli"
)

func main() {
	os.Exit(cli.ClusterMain(os.Args[1:], &backend{cluster.Options{TurnsPerActivity: cluster.DefaultTurnsPerActivity}}))
}

// backend is a cli.Cluster.
type backend struct{ options cluster.Options }

func (b *backend) AddFlags(flags *pflag.FlagSet, worker bool) {
	flags.StringVar(&b.options.Temporal, "temporal", os.Getenv("TEMPORAL_ADDRESS"), "Temporal's `address`, or $TEMPORAL_ADDRESS")
	flags.DurationVar(&b.options.Failover, "failover", cluster.DefaultFailover, "how long a worker may be silent before another takes over its runs")
	flags.StringVar(&b.options.Workspaces, "workspaces", "", "keep workspaces in this `folder`, which all servers and workers share")
	if worker {
		flags.IntVar(&b.options.TurnsPerActivity, "turns-per-activity", cluster.DefaultTurnsPerActivity,
			"a run takes this many turns, or 10 seconds' worth, before it queues for a slot again")
	}
}

func (*backend) UseStore(ctx context.Context, parts *setup.Server, database string) error {
	_, err := cluster.UseStore(ctx, parts, database)
	return err
}

func (b *backend) UseAPI(ctx context.Context, parts *setup.Server, database string) error {
	b.options.Database = database
	_, err := cluster.Use(ctx, parts, b.options)
	return err
}

func (b *backend) UseWorker(ctx context.Context, parts *setup.Server, database string) (cli.Worker, error) {
	b.options.Database = database
	return cluster.UseWorker(ctx, parts, b.options)
}
