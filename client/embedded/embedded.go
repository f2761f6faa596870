// Package embedded runs the engine in this process, behind the same client that
// dials a server.
package embedded

import (
	"context"
	"errors"
	"log/slog"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/frontend/inprocess"
)

// Options are all optional.
type Options struct {
	// Database is an SQLite file, which other processes may share. Default:
	// LINEVAL_DB, or the one that the command line uses.
	Database string
	// ConfigFile names providers. Default: only the one that OPENAI_BASE_URL and
	// OPENAI_API_KEY describe.
	ConfigFile string
	// AllowedCommands are the argvs that specs may run, each in whole.
	AllowedCommands [][]string
	// AllowWorkspace lets specs have a workspace, and AllowedEnv names the variables that they may set.
	AllowWorkspace bool
	AllowedEnv     []string
	// AllowAnyCommand is for a program whose specs are all its own. It allows every workspace and variable too.
	AllowAnyCommand bool
	// Logger gets no prompt and no key. Default: none.
	Logger *slog.Logger
}

// Open starts an engine, which stops when the client is closed. Runs that still
// go on then can be resumed.
func Open(ctx context.Context, options Options) (*client.Client, error) {
	parts := &setup.Server{Logger: options.Logger}
	parts.Commands.Any, parts.Commands.Allowed = options.AllowAnyCommand, options.AllowedCommands
	parts.Commands.AllowWorkspace, parts.Commands.AllowedEnv = options.AllowWorkspace, options.AllowedEnv
	if err := parts.UseProviders(options.ConfigFile); err != nil {
		return nil, err
	}
	if err := parts.UseSQLite(ctx, options.Database, 0); err != nil {
		return nil, errors.Join(err, parts.Close())
	}
	return inprocess.Open(parts)
}
