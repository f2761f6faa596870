package cluster

import (
	"context"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
)

// wakeTimeout is how long a request waits for Temporal before it goes on without.
const wakeTimeout = 3 * time.Second

// Cluster starts workflows. It is a runs.Driver and a suites.Launcher.
type Cluster struct {
	temporal client.Client
	options  Options
	logger   *slog.Logger
	// database keeps apart the clusters that share a namespace.
	database string
}

// connect succeeds even while Temporal is down.
func connect(options Options, database string, logger *slog.Logger) (*Cluster, error) {
	settings, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: true})
	if err != nil {
		return nil, fault.New(fault.Invalid, "BAD_USAGE", "the TEMPORAL_* variables: %w", err)
	}
	settings.HostPort = options.Temporal
	settings.Logger = log.NewStructuredLogger(slog.New(quietHandler{logger.Handler()}))
	temporal, err := client.NewLazyClient(settings)
	if err != nil {
		return nil, fault.New(fault.Invalid, "BAD_USAGE", "--temporal: %w", err)
	}
	return &Cluster{temporal: temporal, options: options, logger: logger, database: database}, nil
}

// quietHandler keeps the SDK's routine messages out of the log, except at level debug.
type quietHandler struct{ slog.Handler }

func (h quietHandler) Enabled(ctx context.Context, level slog.Level) bool {
	if level == slog.LevelInfo {
		level = slog.LevelDebug
	}
	return h.Handler.Enabled(ctx, level)
}

func (h quietHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return quietHandler{h.Handler.WithAttrs(attrs)}
}

// queue is for the workflows, and the activities that only coordinate.
func (c *Cluster) queue() string { return "lineval-" + c.database }

// turnQueue is separate, so that suites can't fill the slots that their runs need.
func (c *Cluster) turnQueue() string { return c.queue() + "-turns" }

func (c *Cluster) workflowID(work, id string) string {
	return work + "/" + c.database + "/" + id
}

// wake starts a workflow, or makes the one that is there look again before it ends.
func (c *Cluster) wake(ctx context.Context, work, id string) error {
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	start, j := c.describe(work, id)
	_, err := c.temporal.SignalWithStartWorkflow(ctx, start.ID, wakeSignal, nil, start, work, j)
	return err
}

func (c *Cluster) describe(work, id string) (client.StartWorkflowOptions, workflowInput) {
	j := workflowInput{ID: id, Queue: c.queue(), Failover: c.options.Failover}
	if work == runWork {
		j.Queue = c.turnQueue()
	}
	return client.StartWorkflowOptions{
		ID: c.workflowID(work, id), TaskQueue: c.queue(), WorkflowTaskTimeout: min(c.options.Failover, 10*time.Second),
	}, j
}

// tryWake doesn't fail: the work is stored as running, so reconcile will find it.
func (c *Cluster) tryWake(ctx context.Context, work, id string) error {
	if err := c.wake(ctx, work, id); err != nil && ctx.Err() == nil {
		c.logger.Warn("Temporal didn't answer; this starts once it does", "workflow", c.workflowID(work, id), "error", err)
	}
	return nil
}

// Owner is empty, as any worker may take any turn.
func (*Cluster) Owner() string { return "" }

// Drive implements runs.Driver.
func (c *Cluster) Drive(ctx context.Context, run store.Run) error {
	return c.tryWake(ctx, runWork, run.Head.GetRun().GetId())
}

// Close has nothing to stop, since an API server drives nothing itself.
func (*Cluster) Close(context.Context) {}

// Launch implements suites.Launcher.
func (c *Cluster) Launch(ctx context.Context, suiteID string) error {
	return c.tryWake(ctx, suiteWork, suiteID)
}
