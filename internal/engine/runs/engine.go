package runs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/engine/telemetry"
	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/provider/mcp"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/provider/workspace"
	"github.com/lineval/lineval/internal/store"
)

// Driver schedules the turns of running runs.
type Driver interface {
	// Owner names this process in the runs that it drives. It is empty where
	// no one process owns a run.
	Owner() string
	// Drive is called after a run was stored as running, and whenever a caller
	// joins one. It returns at once, and is harmless if the run is being driven.
	Drive(ctx context.Context, run store.Run) error
	// Close stops driving. Calls in flight may finish until ctx ends. It cancels no run.
	Close(ctx context.Context)
}

// Parts are an Engine's dependencies.
type Parts struct {
	Store     store.Store
	Models    model.Client
	Budgeter  texts.Budgeter
	Commands  command.Policy
	Logger    *slog.Logger
	Telemetry *telemetry.Telemetry
	// McpServers are those that specs may reach by name.
	McpServers map[string]mcp.Endpoint
	Workspaces workspace.Root
	// NewDriver is given the engine whose sessions it will open.
	NewDriver func(*Engine) Driver
	// Served marks runs as a server's, to be resumed after a crash.
	Served bool
	// Heartbeat is how long WatchRun stays silent at most. Default: 10 seconds.
	Heartbeat time.Duration
}

// Engine serves the RPCs about runs.
type Engine struct {
	parts    Parts
	driver   Driver
	callers  callers
	programs programCache
	previews previews

	histories *historyCache
	// storedItems are the handles of items that GetPrompt has lately stored.
	storedItems *lru.Cache[string, struct{}]
	// refusesReasoning has the key of each model that has refused signed reasoning.
	refusesReasoning sync.Map

	// closing is closed when Close begins, and closed when the driver has stopped.
	closing, closed chan struct{}
	closeOnce       sync.Once
}

// New returns an engine. Close it before its store.
func New(parts Parts) *Engine {
	if parts.Heartbeat == 0 {
		parts.Heartbeat = 10 * time.Second
	}
	if parts.Logger == nil {
		parts.Logger = slog.New(slog.DiscardHandler)
	}
	e := &Engine{parts: parts, closing: make(chan struct{}), closed: make(chan struct{})}
	const mostStoredItems = 1 << 14
	e.histories = newHistoryCache()
	// Only a size below 1 is an error.
	e.storedItems, _ = lru.New[string, struct{}](mostStoredItems)
	e.driver = parts.NewDriver(e)
	return e
}

// Close lets calls in flight finish until ctx ends, then fails the requests
// that still wait. It cancels no run.
func (e *Engine) Close(ctx context.Context) {
	e.closeOnce.Do(func() {
		close(e.closing)
		e.driver.Close(ctx)
		close(e.closed)
	})
}

func (e *Engine) isClosing() bool {
	select {
	case <-e.closing:
		return true
	default:
		return false
	}
}

func errShuttingDown() error {
	return fault.New(fault.Unavailable, "SHUTTING_DOWN",
		"the server is shutting down; its runs go on when it is back, so send the same request again")
}

// getRun reads the run that a request names.
func (e *Engine) getRun(ctx context.Context, id string) (store.Run, error) {
	if id == "" {
		return store.Run{}, fault.Field("run_id", "is required")
	}
	if err := limit.CheckID(id); err != nil {
		return store.Run{}, fault.Under("run_id", err)
	}
	return e.parts.Store.GetRun(ctx, id)
}
