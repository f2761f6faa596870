// Package setup builds a server's dependencies from its settings.
package setup

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/suites"
	"github.com/lineval/lineval/internal/engine/telemetry"
	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/provider/mcp"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/provider/workspace"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlite"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// TokenVariable may hold the bearer token, for a server and for its clients.
const TokenVariable = "LINEVAL_TOKEN"

// Server holds a server's dependencies. Close it after the server has stopped.
type Server struct {
	Store     store.Store
	NewDriver func(*runs.Engine) runs.Driver
	Models    model.Client
	Commands  command.Policy
	Budgeting []texts.Option
	// McpServers are those that specs may reach by name.
	McpServers map[string]mcp.Endpoint
	Workspaces workspace.Root
	// Cost prices the calls that clients make themselves.
	Cost func(model string, used *pb.Usage) *float64
	// Budgeter, if set, does the runs' paging and distilling in another process.
	Budgeter texts.Budgeter
	// SuiteLauncher, if set, has suites driven elsewhere. Otherwise this process
	// drives them, and needs Presence.
	SuiteLauncher suites.Launcher
	Presence      store.Presence
	// OnReady, if set, is given what a worker needs to drive runs and suites.
	OnReady func(*runs.Engine, *suites.Service)
	// Served makes the server resume, after a crash, the runs that it started.
	Served bool
	// Token, if set, must come with every request but a health check.
	Token     string
	TLS       *tls.Config
	Logger    *slog.Logger
	Heartbeat time.Duration
	// Metrics asks UseProviders for a Telemetry that keeps them.
	Metrics   bool
	Telemetry *telemetry.Telemetry

	closers []func() error
}

// OnClose adds to what Close does.
func (s *Server) OnClose(closer func() error) { s.closers = append(s.closers, closer) }

// Close releases the parts, the newest first.
func (s *Server) Close() error {
	var errs []error
	for i := len(s.closers) - 1; i >= 0; i-- {
		errs = append(errs, s.closers[i]())
	}
	s.closers = nil
	return errors.Join(errs...)
}

// UseProviders sets the models from a config file, or with no path from the
// environment, and keeps their keys from commands. It also starts the telemetry,
// which reports their retries.
func (s *Server) UseProviders(path string, options ...model.Option) error {
	providers, err := model.LoadConfig(path)
	if err != nil {
		return err
	}
	logger := cmp.Or(s.Logger, slog.New(slog.DiscardHandler))
	if s.Telemetry, err = telemetry.New(context.Background(), telemetry.Options{Metrics: s.Metrics, Logger: logger}); err != nil {
		return err
	}
	models := model.New(providers, append(options, s.Telemetry.Retries(logger))...)
	s.Models, s.Cost = models, providers.Cost
	s.McpServers = map[string]mcp.Endpoint{}
	for name, server := range providers.McpServers {
		key := strings.TrimSpace(os.Getenv(server.GetApiKeyEnv()))
		s.McpServers[name] = mcp.Endpoint{URL: server.GetUrl(), Key: key, Headers: server.GetHeaders()}
	}
	s.Commands.SecretVariables = append(providers.KeyVariables(), TokenVariable)
	s.OnClose(func() error {
		models.Close()
		s.Telemetry.Close()
		return nil
	})
	return nil
}

// UseSQLite stores runs in a file, and drives at most maxRuns at once in this
// process. An empty path is DefaultDatabase. Their workspaces are beside the file.
func (s *Server) UseSQLite(ctx context.Context, path string, maxRuns int) error {
	if path == "" {
		var err error
		if path, err = DefaultDatabase(); err != nil {
			return err
		}
	}
	db, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	s.Store, s.Presence, s.NewDriver = db, db, runs.NewLocal(db, maxRuns)
	s.OnClose(db.Close)
	folder, err := filepath.Abs(path + ".workspaces")
	s.Workspaces = workspace.Root(folder)
	return err
}

// DefaultDatabase is LINEVAL_DB, or else a file in the user's data directory.
func DefaultDatabase() (string, error) {
	if path := os.Getenv("LINEVAL_DB"); path != "" {
		return path, nil
	}
	dir, err := dataDirectory()
	if err != nil {
		return "", fmt.Errorf("there is no data directory for the database (%w); give --db or set LINEVAL_DB", err)
	}
	return filepath.Join(dir, "lineval", "lineval.db"), nil
}

func dataDirectory() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "darwin":
		return os.UserConfigDir()
	case "windows":
		// This is LocalAppData. A roaming folder would be copied while it is open.
		return os.UserCacheDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}
