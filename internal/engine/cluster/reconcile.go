package cluster

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	pageSize     = 1000
	startTimeout = 10 * time.Second
	// failoversPerReconcile is the time between reconcile rounds, in failover periods.
	failoversPerReconcile = 2
)

// startReconciling does nothing if the workflow is there.
func (w *Worker) startReconciling(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	start, j := w.describe(reconcileWork, "")
	_, err := w.temporal.ExecuteWorkflow(ctx, start, reconcileWork, j)
	return err
}

// keepReconciling is for a Temporal that has lost its data, or an operator who
// terminated every workflow.
func (w *Worker) keepReconciling() {
	ticker := time.NewTicker(failoversPerReconcile * w.options.Failover)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = w.startReconciling(w.draining) // The pollers report an outage.
		case <-w.draining.Done():
			return
		}
	}
}

// reconcile starts the workflow of each running run and suite that lacks one.
func (w *Worker) reconcile(ctx context.Context, _ string) (progress, error) {
	open, err := w.openWorkflows(ctx)
	if err != nil && ctx.Err() == nil {
		// Waking an open workflow is harmless, but wasted work.
		w.logger.Warn("Temporal can't list workflows, so all are woken", "error", err)
	}
	ensure := func(work, id string) error {
		if open[w.workflowID(work, id)] {
			return nil
		}
		return w.wake(ctx, work, id)
	}
	if err = w.ensureRuns(ctx, ensure); err == nil {
		err = w.ensureSuites(ctx, ensure)
	}
	switch {
	case ctx.Err() != nil:
		return progress{More: true}, nil //nolint:nilerr // the worker is stopping, and another goes on
	case err != nil:
		return progress{}, err
	}
	return progress{More: true, Pause: failoversPerReconcile * w.options.Failover}, nil
}

// openWorkflows may be a little out of date, which the next round makes up for.
func (w *Worker) openWorkflows(ctx context.Context) (map[string]bool, error) {
	open := map[string]bool{}
	request := &workflowservice.ListWorkflowExecutionsRequest{
		Query: fmt.Sprintf("TaskQueue = '%s' AND ExecutionStatus = 'Running'", w.queue()), PageSize: pageSize,
	}
	for {
		page, err := w.temporal.ListWorkflow(ctx, request)
		for _, found := range page.GetExecutions() {
			open[found.GetExecution().GetWorkflowId()] = true
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return open, err
		}
	}
}

func (w *Worker) ensureRuns(ctx context.Context, ensure func(work, id string) error) error {
	filter := store.RunFilter{State: pb.RunState_RUN_STATE_RUNNING, Limit: pageSize}
	for {
		runs, err := w.store.ListRuns(ctx, filter)
		if err != nil || len(runs) == 0 {
			return err
		}
		for _, run := range runs {
			if err := ensure(runWork, run.Head.GetRun().GetId()); err != nil {
				return err
			}
			filter.BeforeKey = run.Key
		}
	}
}

func (w *Worker) ensureSuites(ctx context.Context, ensure func(work, id string) error) error {
	suites, err := w.store.ListSuites(ctx, store.SuiteFilter{State: pb.SuiteState_SUITE_STATE_RUNNING})
	for _, suite := range suites {
		if err == nil {
			err = ensure(suiteWork, suite.Head.GetSuite().GetId())
		}
	}
	return err
}
