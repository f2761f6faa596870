package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/server"
)

// Cluster is what lineval-cluster adds. It is passed in, so that lineval links
// neither PostgreSQL's client nor Temporal's.
type Cluster interface {
	AddFlags(flags *pflag.FlagSet, worker bool)
	// UseStore sets only the store.
	UseStore(ctx context.Context, parts *setup.Server, database string) error
	// UseAPI and UseWorker set the store and the driver.
	UseAPI(ctx context.Context, parts *setup.Server, database string) error
	UseWorker(ctx context.Context, parts *setup.Server, database string) (Worker, error)
}

// Worker takes turns from Start until its server shuts down, or it fails.
type Worker interface {
	Start(ctx context.Context, slots int) (failed <-chan error, err error)
}

// ClusterMain runs lineval-cluster's command line and returns its exit code.
func ClusterMain(args []string, cluster Cluster) int {
	app := &app{}
	root := newRoot(app, "lineval-cluster", "Serve lineval from many machines, on PostgreSQL and Temporal")
	var flags serveFlags
	serve := &cobra.Command{
		Use:   "serve",
		Short: "Serve the gRPC API, and leave the steps to workers",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(app, cmd, func(ctx context.Context, parts *setup.Server) error {
				return cluster.UseAPI(ctx, parts, app.databaseURL())
			})
		},
	}
	worker := &cobra.Command{
		Use:   "worker",
		Short: "Take runs' steps and drive suites",
		Long: "Take runs' steps and drive suites. Give every worker and server the same providers and allowed commands.\n" +
			"On SIGTERM or Ctrl-C it lets calls in flight finish, and hands its runs to the other workers.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.work(app, cmd, cluster) },
	}
	flags.addServeFlags(app, serve, "max-runs")
	flags.addServeFlags(app, worker, "listen", "http", "allow-host", "tls-cert", "tls-key")
	cluster.AddFlags(serve.Flags(), false)
	cluster.AddFlags(worker.Flags(), true)
	root.AddCommand(serve, worker, newClusterProxyCommand(app, cluster))
	return execute(app, root, args)
}

func newClusterProxyCommand(app *app, cluster Cluster) *cobra.Command {
	flags := &proxyFlags{}
	cmd := flags.command(app, func(ctx context.Context, parts *setup.Server) error {
		return cluster.UseStore(ctx, parts, app.databaseURL())
	})
	cmd.Long += "\n\nProxies on one database with the same budget, context and labels can each serve any\nturn of a conversation. They need no Temporal."
	cmd.Example = ""
	flags.http.addHostFlag(cmd)
	lender := &cobra.Command{}
	app.addFlags(lender)
	for _, name := range []string{"db", "config", "token-file"} {
		cmd.Flags().AddFlag(lender.PersistentFlags().Lookup(name))
	}
	cmd.Flags().Lookup("db").Usage = "PostgreSQL `URL` (default $LINEVAL_DB)"
	return cmd
}

func (a *app) databaseURL() string { return cmp.Or(a.db, os.Getenv("LINEVAL_DB")) }

// addServeFlags gives a command the flags of lineval serve, except those that don't apply.
func (f *serveFlags) addServeFlags(app *app, to *cobra.Command, except ...string) {
	lender := &cobra.Command{}
	f.addFlags(lender)
	app.addFlags(lender)
	except = append(except, "server", "json")
	lender.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(except, flag.Name) {
			to.Flags().AddFlag(flag)
		}
	})
	to.Flags().Lookup("db").Usage = "PostgreSQL `URL` (default $LINEVAL_DB)"
}

func (f *serveFlags) work(app *app, cmd *cobra.Command, cluster Cluster) (err error) {
	ctx, stop := interruptible(cmd)
	defer stop()
	parts := &setup.Server{Served: true, Metrics: f.metricsListen != ""}
	defer func() { err = errors.Join(err, parts.Close()) }()
	if err := f.configure(app, cmd, parts); err != nil {
		return err
	}
	metricsAddress, err := serveMetrics(f.metricsListen, parts)
	if err != nil {
		return err
	}
	worker, err := cluster.UseWorker(ctx, parts, app.databaseURL())
	if err != nil {
		return err
	}
	s := server.New(parts)
	failed, err := worker.Start(ctx, f.maxRuns)
	if err != nil {
		s.Close()
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "working on up to %d runs at once\n", f.maxRuns)
	if metricsAddress != "" {
		parts.Logger.Info("serving metrics", "address", metricsAddress)
	}
	return f.runUntilStopped(ctx, s, parts, failed)
}
