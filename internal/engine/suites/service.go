package suites

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Engine runs a suite's runs.
type Engine interface {
	// Check refuses what Evaluate would, and stores nothing.
	Check(spec *pb.RunSpec) error
	Evaluate(ctx context.Context, req *pb.EvaluateRequest) (*pb.EvaluateResponse, error)
	ResumeRun(ctx context.Context, req *pb.ResumeRunRequest) (*pb.ResumeRunResponse, error)
	CancelRun(ctx context.Context, req *pb.CancelRunRequest) (*pb.CancelRunResponse, error)
	DeleteRun(ctx context.Context, req *pb.DeleteRunRequest) (*pb.DeleteRunResponse, error)
	// LastValues returns what a predicate saw at a run's last step. `context` is left
	// empty unless withPrompt is set.
	LastValues(ctx context.Context, run store.Run, withPrompt bool) (*expr.Values, error)
	// AddHistory gives those values the run's raw history, whatever its steps were shown of it.
	AddHistory(ctx context.Context, run store.Run, values *expr.Values) error
}

// Launcher schedules the calls of Drive.
type Launcher interface {
	// Launch makes sure that Drive is called for the suite, after this call has
	// begun, and again until it returns nil. It doesn't wait for that.
	Launch(ctx context.Context, suiteID string) error
}

// Service has a method for each RPC of SuiteService.
type Service struct {
	store    store.Store
	engine   Engine
	models   model.Client
	commands command.Policy
	launcher Launcher

	// alive ends when the service closes.
	alive context.Context
	stop  context.CancelFunc

	mu sync.Mutex
	// changed is closed and replaced when this process changes a suite's state.
	changed chan struct{}
	// callers counts those who wait for each suite in the foreground.
	callers map[string]int
	// stalled has the cause for each suite that has failed where the store couldn't record that.
	stalled map[string]error
}

// New returns a service. models and commands serve the scorers.
func New(st store.Store, engine Engine, models model.Client, commands command.Policy, launcher Launcher) *Service {
	s := &Service{
		store: st, engine: engine, models: models, commands: commands, launcher: launcher,
		changed: make(chan struct{}), callers: map[string]int{}, stalled: map[string]error{},
	}
	s.alive, s.stop = context.WithCancel(context.Background())
	return s
}

// Close ends the calls that wait for a suite, and cancels no suite.
func (s *Service) Close() { s.stop() }

const (
	created   = pb.SuiteState_SUITE_STATE_CREATED
	running   = pb.SuiteState_SUITE_STATE_RUNNING
	finished  = pb.SuiteState_SUITE_STATE_FINISHED
	failed    = pb.SuiteState_SUITE_STATE_FAILED
	cancelled = pb.SuiteState_SUITE_STATE_CANCELLED
)

// pollInterval is how soon progress, and a change made by another process, is seen.
const pollInterval = 200 * time.Millisecond

// follow polls the suite and passes it to see, until see is done or fails.
func (s *Service) follow(ctx context.Context, id string, see func(store.Suite) (done bool, err error)) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		s.mu.Lock()
		changed := s.changed
		s.mu.Unlock()
		suite, err := s.store.GetSuite(ctx, id)
		if err != nil {
			return err
		}
		if done, err := see(suite); done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.alive.Done():
			return errClosing()
		}
	}
}

// changeState is an update that those who follow the suite hear of at once.
func (s *Service) changeState(ctx context.Context, key int64, change func(*record.SuiteHead, store.SuiteTx) error) (store.Suite, error) {
	suite, err := s.store.UpdateSuite(ctx, key, change)
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
	return suite, err
}

// Fail ends a running suite that a launcher has given up driving.
func (s *Service) Fail(ctx context.Context, id string, cause error) error {
	suite, err := s.store.GetSuite(ctx, id)
	if err != nil {
		return err
	}
	_, err = s.changeState(ctx, suite.Key, func(head *record.SuiteHead, _ store.SuiteTx) error {
		if head.GetSuite().GetState() == running {
			end(head, failed)
			head.Suite.Error, _ = cut(cause.Error())
		}
		return nil
	})
	return err
}

func end(head *record.SuiteHead, state pb.SuiteState) {
	head.Suite.State, head.Suite.EndTime = state, timestamppb.Now()
	head.Owner = "" // Whoever starts it next drives it.
}

// load returns a suite and its plan.
func (s *Service) load(ctx context.Context, id string) (store.Suite, *plan, error) {
	if id == "" {
		return store.Suite{}, nil, errNoID()
	}
	suite, spec, err := s.store.SuiteSpec(ctx, id)
	if err != nil {
		return store.Suite{}, nil, err
	}
	p, err := newPlan(id, spec)
	return suite, p, err
}

// get is load without the plan.
func (s *Service) get(ctx context.Context, id string) (store.Suite, error) {
	if id == "" {
		return store.Suite{}, errNoID()
	}
	return s.store.GetSuite(ctx, id)
}

func errNoID() error { return fault.Field("suite_id", "name a suite") }

func errClosing() error {
	return fault.New(fault.Unavailable, "SHUTTING_DOWN", "the server is shutting down; the suite goes on when it is back")
}
