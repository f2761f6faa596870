package cluster

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/engine/suites"
	"github.com/lineval/lineval/internal/provider/workspace"
	"github.com/lineval/lineval/internal/store/postgres"
)

// The defaults of Options.
const (
	DefaultFailover         = 15 * time.Second
	DefaultTurnsPerActivity = 100
)

// Options say where a cluster is. Temporal's namespace, TLS and API key come from
// its usual TEMPORAL_* variables.
type Options struct {
	// Database is a postgres:// URL, and Temporal a host and port.
	Database, Temporal string
	// Failover is how long a worker may be silent before another takes over.
	Failover time.Duration
	// TurnsPerActivity is the most that a run takes before it queues for a slot again.
	TurnsPerActivity int
	// Workspaces is a folder that every server and worker has at the same path.
	Workspaces string
}

func (o Options) check() error {
	var problem string
	switch {
	case !postgres.IsURL(o.Database):
		return errNoURL()
	case o.Temporal == "":
		problem = "--temporal, or TEMPORAL_ADDRESS, must give Temporal's host and port"
	case o.Failover < time.Second:
		problem = "--failover is 1s or more"
	case o.TurnsPerActivity < 1:
		problem = "--turns-per-activity is 1 or more"
	default:
		return nil
	}
	return fault.New(fault.Invalid, "BAD_USAGE", "%s", problem)
}

func errNoURL() error {
	return fault.New(fault.Invalid, "BAD_USAGE", "--db, or LINEVAL_DB, must be a URL such as postgres://USER@HOST/DATABASE")
}

// UseStore gives a process PostgreSQL as its store, and returns that database's id.
func UseStore(ctx context.Context, parts *setup.Server, database string) (id string, err error) {
	if !postgres.IsURL(database) {
		return "", errNoURL()
	}
	db, err := postgres.Open(ctx, database)
	if err != nil {
		return "", err
	}
	parts.Store = db
	parts.OnClose(db.Close)
	return db.ID(), nil
}

// Use gives a server PostgreSQL as its store, and has its runs and suites driven by workers.
func Use(ctx context.Context, parts *setup.Server, options Options) (*Cluster, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	if parts.Commands.AllowWorkspace && !filepath.IsAbs(options.Workspaces) {
		return nil, fault.New(fault.Invalid, "BAD_USAGE", "--allow-workspace needs --workspaces: the absolute path of a folder that all servers and workers share")
	}
	id, err := UseStore(ctx, parts, options.Database)
	if err != nil {
		return nil, err
	}
	c, err := connect(options, id, cmp.Or(parts.Logger, slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	parts.OnClose(func() error {
		c.temporal.Close()
		return nil
	})
	if parts.SuiteLauncher = c; options.Workspaces != "" {
		// Garbage collection frees the folders that its own database doesn't name.
		parts.Workspaces = workspace.Root(filepath.Join(options.Workspaces, id))
	}
	parts.NewDriver = func(*runs.Engine) runs.Driver { return c }
	parts.Commands.SecretVariables = append(parts.Commands.SecretVariables,
		"LINEVAL_DB", "PGPASSWORD", "PGSSLPASSWORD", "TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA", "TEMPORAL_CODEC_AUTH")
	return c, nil
}

// UseWorker is Use for a server that is a worker too. Start the worker once the
// server is made. It stops with the server.
func UseWorker(ctx context.Context, parts *setup.Server, options Options) (*Worker, error) {
	c, err := Use(ctx, parts, options)
	if err != nil {
		return nil, err
	}
	w := newWorker(c, parts.Store)
	parts.NewDriver = func(*runs.Engine) runs.Driver { return w }
	parts.OnReady = func(runs *runs.Engine, suites *suites.Service) { w.runs, w.suites = runs, suites }
	return w, nil
}
