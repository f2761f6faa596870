package cluster

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/suites"
	"github.com/lineval/lineval/internal/store"
)

const (
	// timeSlice is how long a run keeps its slot while others may be waiting for one.
	timeSlice = 10 * time.Second
	// heartbeatsPerFailover allows for a few late or lost heartbeats.
	heartbeatsPerFailover = 4
	pollers               = 8
	// handOverTimeout keeps a Temporal that is down from holding up a shutdown.
	handOverTimeout = 10 * time.Second
)

// Worker is a Cluster that also does the work.
type Worker struct {
	*Cluster
	store   store.Store
	runs    *runs.Engine
	suites  *suites.Service
	pollers []worker.Worker
	failed  chan error
	tasks   sync.WaitGroup

	// draining ends when no new turn may begin, and calls when those in flight must stop.
	draining, calls context.Context
	drain, abort    context.CancelFunc
}

func newWorker(c *Cluster, st store.Store) *Worker {
	w := &Worker{Cluster: c, store: st, failed: make(chan error, 1)}
	w.draining, w.drain = context.WithCancel(context.Background())
	w.calls, w.abort = context.WithCancel(context.Background())
	return w
}

// Start fails if Temporal can't be reached. After it, the worker outlasts an
// outage, and failed receives an error only if it can't go on.
func (w *Worker) Start(ctx context.Context, slots int) (failed <-chan error, err error) {
	if err := w.startReconciling(ctx); err != nil {
		return nil, w.unusable(err)
	}
	options := w.pollerOptions()
	coordinator := worker.New(w.temporal, w.queue(), options)
	registerWorkflows(coordinator)
	w.register(coordinator, suiteWork, w.driveSuite)
	w.register(coordinator, reconcileWork, w.reconcile)

	options.DisableWorkflowWorker, options.MaxConcurrentActivityExecutionSize = true, slots
	turner := worker.New(w.temporal, w.turnQueue(), options)
	w.register(turner, runWork, w.takeTurns)

	for _, poller := range []worker.Worker{coordinator, turner} {
		if err := poller.Start(); err != nil {
			return nil, w.unusable(err)
		}
		w.pollers = append(w.pollers, poller)
	}
	w.tasks.Go(w.keepReconciling)
	return w.failed, nil
}

func (w *Worker) unusable(err error) error {
	return fault.New(fault.Unavailable, "TEMPORAL_UNAVAILABLE",
		"can't use Temporal at %s (%w): check --temporal, that it is running, and that the namespace exists", w.options.Temporal, err)
}

func (w *Worker) pollerOptions() worker.Options {
	return worker.Options{
		MaxConcurrentActivityTaskPollers: pollers,
		MaxConcurrentWorkflowTaskPollers: pollers,
		MaxHeartbeatThrottleInterval:     w.options.Failover / heartbeatsPerFailover,
		StickyScheduleToStartTimeout:     time.Second,
		// Close interrupts the activities when their time is up.
		WorkerStopTimeout: time.Hour,
		OnFatalError: func(err error) {
			select {
			case w.failed <- w.unusable(err):
			default:
			}
		},
	}
}

// register makes an activity that heartbeats, and whose context also ends with draining.
func (w *Worker) register(poller worker.Worker, name string, work func(ctx context.Context, id string) (progress, error)) {
	poller.RegisterActivityWithOptions(func(activityCtx context.Context, j workflowInput) (progress, error) {
		defer heartbeat(activityCtx, j.Failover/heartbeatsPerFailover)()
		ctx, cancel := context.WithCancel(w.draining)
		defer cancel()
		defer context.AfterFunc(activityCtx, cancel)()
		made, err := work(ctx, j.ID)
		made.Failover = w.options.Failover
		return made, err
	}, activity.RegisterOptions{Name: name})
}

func heartbeat(ctx context.Context, interval time.Duration) (stop func()) {
	done := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				activity.RecordHeartbeat(ctx)
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		beating.Wait()
	}
}

// takeTurns commits each turn by itself. Several to an activity save calls
// to Temporal, and restoring the run each time. If Temporal gives up on the activity, the call in
// flight still finishes: it has been paid for, and only one result can be stored.
func (w *Worker) takeTurns(ctx context.Context, id string) (progress, error) {
	turns, start := 0, time.Now()
	more := w.runs.TakeTurns(ctx, w.calls, id, func() bool {
		turns++
		return turns >= w.options.TurnsPerActivity || time.Since(start) >= timeSlice
	})
	return progress{More: more}, nil
}

func (w *Worker) driveSuite(ctx context.Context, id string) (progress, error) {
	w.suites.DriveToEnd(ctx, id)
	return progress{More: ctx.Err() != nil}, nil
}

// Close hands each run back to Temporal after its turn in flight, which it
// interrupts when ctx ends.
func (w *Worker) Close(ctx context.Context) {
	defer w.abort()
	for _, poller := range w.pollers {
		w.tasks.Go(poller.Stop)
	}
	w.drain()
	w.logger.Info("the worker begins no more turns")
	stopped := make(chan struct{})
	go func() {
		w.tasks.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-ctx.Done():
		w.abort()
		select {
		case <-stopped:
		case <-time.After(handOverTimeout):
		}
	}
}
