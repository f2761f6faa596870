package runs

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/engine/telemetry"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Session is one run in memory, taking turns. It is for one goroutine at a time.
type Session struct {
	engine *Engine
	run    store.Run
	// loop is nil if the run wasn't running, or once it has broken.
	loop *loop.Loop
	// uncommitted says that the last turn's result still has to be committed.
	uncommitted bool
	// panicErr is a panic that still has to be stored as the run's failure.
	panicErr  error
	lastTurn  time.Time
	stopWatch func()
	observed  *telemetry.Run

	servers     *mcpServers
	calls       *callGroup
	preview     *preview
	stopPreview func()

	mu sync.Mutex
	// ownSeq is the highest sequence number that this session may have written.
	ownSeq     int64
	stale      bool
	cancelTurn context.CancelFunc
}

// open restores a run from the store. If the run isn't running, or is gone, the
// session isn't Running. An error is the store's, and worth another try.
func (e *Engine) open(ctx context.Context, id string, servers *mcpServers) (*Session, error) {
	run, err := e.parts.Store.GetRun(ctx, id)
	s := &Session{engine: e, run: run, ownSeq: run.Seq, lastTurn: time.Now(), servers: servers, stopWatch: func() {}, stopPreview: func() {}}
	switch {
	case fault.Is(err, store.ReasonRunNotFound):
		return s, nil
	case err != nil:
		return nil, err
	case run.Head.GetRun().GetState() != pb.RunState_RUN_STATE_RUNNING:
		return s, nil
	}
	err = catchPanic(e.parts.Logger, id, func() (err error) {
		s.loop, err = e.restore(ctx, run)
		return err
	})
	if err != nil {
		if kind := fault.Of(err).Kind; ctx.Err() != nil || kind == fault.Unavailable || kind == fault.Exhausted {
			return nil, err
		}
		if err := s.fail(ctx, err); err != nil {
			return nil, err
		}
		return s, nil
	}
	s.observed = e.parts.Telemetry.StartRun(ctx, run.Head.GetRun())
	s.preview, s.stopPreview = e.previews.hold(run.Key, nil)
	s.stopWatch = e.parts.Store.Watch(run, s.changed)
	return s, nil
}

func (e *Engine) restore(ctx context.Context, run store.Run) (*loop.Loop, error) {
	program, err := e.program(ctx, run.Head.GetSpecHandle(), run.Head.GetInputHandle())
	if err != nil {
		return nil, err
	}
	if run.Seq == 1 && len(run.Head.GetAncestors()) == 0 || program.IsAgent() {
		return loop.Restore(program, run.Head, nil, nil)
	}
	var history *transcript.History
	if head := run.Head; program.IsConversation() && head.GetPreambleHandle() != "" {
		if history, err = e.takeHistory(ctx, run, historyKeyOf(run.Key, head), program.Spec(), head.GetRun().GetStepCount()); err != nil {
			return nil, err
		}
	}
	return loop.Restore(program, run.Head, e.archive(ctx, run), history)
}

func (e *Engine) archive(ctx context.Context, run store.Run) loop.Archive {
	return func(first, last int32, withTexts bool) ([]loop.Step, error) {
		return e.parts.Store.Steps(ctx, run, store.StepSpan{First: first, Last: last, NoTexts: !withTexts})
	}
}

// Running reports whether there is another turn to take.
func (s *Session) Running() bool {
	return s.loop != nil && (s.uncommitted || s.panicErr != nil || s.loop.Running())
}

// Head returns the run's state, which is nil if the run is gone. Turns change it.
func (s *Session) Head() *record.Head { return s.run.Head }

// Close releases the session. The run stays as it was last stored.
func (s *Session) Close() {
	s.stopCalls()
	s.stopWatch()
	s.stopPreview()
	if s.loop != nil && !s.uncommitted && s.panicErr == nil && !ended(s.run.Head) {
		s.engine.histories.put(historyKeyOf(s.run.Key, s.run.Head), s.loop.History())
	}
	s.observed.Stop(s.run.Head.GetRun())
}

// Turn does one effect and commits its result. After store.ReasonStale, someone
// else has changed the run: close the session and open another. After any other
// error, call Turn again: a result that couldn't be stored is still held.
func (s *Session) Turn(ctx context.Context) error {
	if !s.Running() {
		return nil
	}
	if s.panicErr != nil {
		return s.fail(ctx, s.panicErr)
	}
	if !s.uncommitted {
		err := catchPanic(s.engine.parts.Logger, s.run.Head.GetRun().GetId(), func() error { return s.step(ctx) })
		if fault.Is(err, reasonPanic) {
			return s.fail(ctx, err)
		}
		if err != nil {
			return err
		}
		if s.uncommitted = true; ended(s.run.Head) {
			// Whoever learns that the run has ended finds none of its processes left.
			s.stopCalls()
			s.servers.close()
		}
	}
	s.expectOwnCommit()
	// A result that was paid for is stored even if the turn's context has just ended.
	if err := s.engine.commit(context.WithoutCancel(ctx), &s.run, s.loop, s.observed); err != nil {
		return err
	}
	s.uncommitted = false
	return nil
}

// expectOwnCommit keeps the next commit from passing for someone else's.
func (s *Session) expectOwnCommit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ownSeq = s.run.Seq + 1
}

func (s *Session) step(ctx context.Context) error {
	if effect := s.loop.Next(); effect != nil {
		turn, cancel := s.turnContext(ctx)
		defer cancel()
		result, err := s.perform(s.observed.InStep(turn, effect.Step), effect)
		now := time.Now()
		s.loop.AddElapsed(now.Sub(s.lastTurn))
		s.lastTurn = now
		switch {
		case err == nil:
			s.loop.Apply(result)
		case s.isStale():
			return fault.New(fault.Aborted, store.ReasonStale, "the run was changed from outside")
		case ctx.Err() == nil && errors.Is(turn.Err(), context.DeadlineExceeded):
			s.loop.TimeOut()
		default:
			return err
		}
	}
	// Looking ahead lets one commit hold the result, the step's end and the run's.
	s.loop.Next()
	return nil
}

// turnContext ends at the run's timeout, or when someone else changes the run.
func (s *Session) turnContext(ctx context.Context) (context.Context, context.CancelFunc) {
	var cancel context.CancelFunc
	if left, limited := s.loop.TimeLeft(); limited {
		ctx, cancel = context.WithDeadline(ctx, s.lastTurn.Add(left))
	} else {
		ctx, cancel = context.WithCancel(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancelTurn = cancel; s.stale {
		cancel()
	}
	return ctx, cancel
}

func (s *Session) changed(change store.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change.Deleted || change.Seq > s.ownSeq {
		if s.stale = true; s.cancelTurn != nil {
			s.cancelTurn()
		}
	}
}

func (s *Session) isStale() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stale
}

// fail ends a run whose state in memory can't be trusted, from its stored head.
func (s *Session) fail(ctx context.Context, cause error) error {
	s.panicErr = cause
	run, err := s.engine.parts.Store.UpdateRun(ctx, s.run.Head.GetRun().GetId(), func(head *record.Head) bool {
		running := head.GetRun().GetState() == pb.RunState_RUN_STATE_RUNNING
		if running {
			loop.Fail(head, cause)
		}
		return running
	})
	if err != nil {
		return err
	}
	s.run, s.loop, s.panicErr = run, nil, nil
	s.engine.logEnd(run.Head)
	return nil
}

// commit stores what a loop has changed, at the run's next sequence number.
func (e *Engine) commit(ctx context.Context, run *store.Run, l *loop.Loop, observed *telemetry.Run) error {
	changes := l.Changes()
	turn := store.Turn{Steps: changes.Steps, Texts: make([]store.Text, len(changes.Texts))}
	for i, text := range changes.Texts {
		turn.Texts[i] = store.Text(text)
	}
	if run.Head.GetRun().GetState() == pb.RunState_RUN_STATE_WAITING {
		run.Head.WaitingSince = time.Now().UnixNano()
	}
	if err := e.parts.Store.Commit(ctx, *run, turn); err != nil {
		return err
	}
	run.Seq++
	l.MarkStored()
	for _, step := range changes.Steps {
		if step.GetStep().GetNumber() <= run.Head.GetRun().GetStepCount() {
			e.parts.Telemetry.StepStored(observed, step.GetStep())
		}
	}
	if ended(run.Head) {
		e.logEnd(run.Head)
	}
	return nil
}

// logEnd names the kind of an error, never its message, which can quote a text.
func (e *Engine) logEnd(head *record.Head) {
	run := head.GetRun()
	e.parts.Telemetry.RunEnded(run)
	level, reason := slog.LevelInfo, run.GetStopReason().String()
	if run.GetState() == pb.RunState_RUN_STATE_FAILED {
		level, reason = slog.LevelWarn, run.GetErrorReason()
	}
	e.parts.Logger.Log(context.Background(), level, "run ended", "run", run.GetId(),
		"state", run.GetState().String(), "reason", reason, "steps", run.GetStepCount())
}

func ended(head *record.Head) bool {
	state := head.GetRun().GetState()
	return state != pb.RunState_RUN_STATE_RUNNING && state != pb.RunState_RUN_STATE_WAITING
}

const reasonPanic = "PANIC"

// catchPanic turns a panic into an error, so that it takes down one run and no more.
func catchPanic(logger *slog.Logger, id string, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			logger.Error("panic in a run", "run", id, "stack", string(debug.Stack()))
			err = fault.New(fault.Internal, reasonPanic, "a fault in lineval stopped the run, whose steps are kept: %v", cause)
		}
	}()
	return work()
}
