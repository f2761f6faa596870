package cluster

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// Each kind of work is a workflow and an activity of the same name.
const (
	runWork       = "lineval.run"
	suiteWork     = "lineval.suite"
	reconcileWork = "lineval.reconcile"

	// wakeSignal says that there may be more to do than the last activity saw.
	wakeSignal = "wake"

	// activitiesPerHistory keeps a history to a few hundred events.
	activitiesPerHistory = 50
	// activityTimeout is effectively unlimited: heartbeats detect a dead worker.
	activityTimeout = 365 * 24 * time.Hour
)

// workflowInput is the input of every workflow and activity.
type workflowInput struct {
	// ID names the run or suite.
	ID string `json:"id,omitempty"`
	// Queue is the activity's task queue.
	Queue string `json:"queue"`
	// Failover is how long a worker may be silent before another takes over.
	Failover time.Duration `json:"failover"`
}

// progress is the result of every activity.
type progress struct {
	// More asks for the activity again, after Pause.
	More  bool          `json:"more,omitempty"`
	Pause time.Duration `json:"pause,omitempty"`
	// Failover, if set, replaces the job's, so that a long workflow follows the workers' flag.
	Failover time.Duration `json:"failover,omitempty"`
}

// registerWorkflows is shared by workers and the replay test.
func registerWorkflows(registry interface {
	RegisterWorkflowWithOptions(any, workflow.RegisterOptions)
}) {
	for _, name := range []string{runWork, suiteWork, reconcileWork} {
		registry.RegisterWorkflowWithOptions(repeat, workflow.RegisterOptions{Name: name})
	}
}

// repeat is every workflow.
func repeat(ctx workflow.Context, j workflowInput) error {
	info := workflow.GetInfo(ctx)
	wakes := workflow.GetSignalChannel(ctx, wakeSignal)
	for range activitiesPerHistory {
		// The activity reads the store after this, so it answers every signal so far.
		for wakes.ReceiveAsync(nil) {
		}
		var made progress
		if err := workflow.ExecuteActivity(j.options(ctx), info.WorkflowType.Name, j).Get(ctx, &made); err != nil {
			return err
		}
		if !made.More && wakes.Len() == 0 {
			return nil
		}
		if made.Failover > 0 {
			j.Failover = made.Failover
		}
		if err := workflow.Sleep(ctx, made.Pause); err != nil {
			return err
		}
		if info.GetContinueAsNewSuggested() {
			break
		}
	}
	for wakes.ReceiveAsync(nil) {
	}
	return workflow.NewContinueAsNewError(ctx, info.WorkflowType.Name, j)
}

// options retry for ever: a run's own failure is stored, and is no activity's error.
func (j workflowInput) options(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:           j.Queue,
		StartToCloseTimeout: activityTimeout,
		HeartbeatTimeout:    j.Failover,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 5 * time.Second},
	})
}
