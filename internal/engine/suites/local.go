package suites

import (
	"context"
	"sync"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/store"
)

// Local is a Service that drives its suites in goroutines. Of the processes
// that share a database, one at a time drives each suite.
type Local struct {
	*Service
	presence store.Presence
	served   bool
	drivers  sync.WaitGroup

	mu sync.Mutex
	// again has a key for each suite with a goroutine, and says whether it has
	// been launched since its drive began.
	again map[string]bool
}

// NewLocal returns a service. served says that this process is a server, whose
// suites the next server resumes.
func NewLocal(st store.Store, engine Engine, models model.Client, commands command.Policy, presence store.Presence, served bool) *Local {
	l := &Local{presence: presence, served: served, again: map[string]bool{}}
	l.Service = New(st, engine, models, commands, l)
	return l
}

// Recover resumes the suites that a server was driving when it stopped.
func (l *Local) Recover(ctx context.Context) error {
	suites, err := l.store.ListSuites(ctx, store.SuiteFilter{State: running})
	for _, suite := range suites {
		if err == nil && suite.Head.GetServed() {
			err = l.Launch(ctx, suite.Head.GetSuite().GetId())
		}
	}
	return err
}

// Launch implements Launcher.
func (l *Local) Launch(ctx context.Context, id string) error {
	// Claiming now lets the next server resume the suite, however soon this one dies.
	if _, err := l.claim(ctx, id); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.alive.Err() != nil {
		return errClosing()
	}
	_, busy := l.again[id]
	l.again[id] = true
	if !busy {
		l.drivers.Go(func() {
			for l.takeLaunch(id) {
				l.drive(id)
			}
		})
	}
	return nil
}

func (l *Local) takeLaunch(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.again[id] || l.alive.Err() != nil {
		delete(l.again, id)
		return false
	}
	l.again[id] = false
	return true
}

func (l *Local) drive(id string) {
	l.withRetries(l.alive, id, func() error {
		if err := l.awaitTurn(id); err != nil {
			return err
		}
		return l.Drive(l.alive, id)
	})
}

// awaitTurn waits while another live process drives the suite.
func (l *Local) awaitTurn(id string) error {
	return l.follow(l.alive, id, func(suite store.Suite) (bool, error) {
		if suite.Head.GetSuite().GetState() != running {
			return true, nil
		}
		return l.claim(l.alive, id)
	})
}

func (l *Local) claim(ctx context.Context, id string) (mine bool, err error) {
	suite, err := l.store.GetSuite(ctx, id)
	if err != nil {
		return false, err
	}
	owner := suite.Head.GetOwner()
	if owner != l.presence.Self() && (owner == "" || !l.presence.Alive(owner)) {
		suite, err = l.store.UpdateSuite(ctx, suite.Key, func(head *record.SuiteHead, _ store.SuiteTx) error {
			if head.GetOwner() == owner && head.GetSuite().GetState() == running {
				head.Owner, head.Served = l.presence.Self(), l.served
			}
			return nil
		})
	}
	return err == nil && suite.Head.GetOwner() == l.presence.Self(), err
}

// Close stops driving, and leaves every suite as it is.
func (l *Local) Close() {
	l.mu.Lock()
	l.Service.Close()
	l.mu.Unlock()
	l.drivers.Wait()
}
