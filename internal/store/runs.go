package store

import (
	"context"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/eval/transcript"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Runs keeps runs and their steps. No method keeps or changes the messages that
// it is given once it has returned.
type Runs interface {
	// CreateRun stores a run at sequence number 1, with the texts that its head
	// names, and returns its key. A key is never used twice. For a fork, the
	// steps of head.Ancestors are shared, never copied; if they are no longer
	// there it fails with ReasonRunNotFound. A taken id is ReasonRunExists.
	CreateRun(ctx context.Context, head *record.Head, texts []Text) (Run, error)
	// Commit stores one turn, all or nothing, if the run is still at run.Seq,
	// and moves it to run.Seq+1. Otherwise, or if the run is gone, it fails with
	// ReasonStale. Once a commit is under way, it reports its true outcome even
	// if ctx ends.
	Commit(ctx context.Context, run Run, turn Turn) error
	// UpdateRun lets change edit a run's head while nobody else can commit, so it
	// can't starve. If change returns true, that is a commit with no steps. It
	// returns the run as it then stands. change may be called again with a fresh
	// head, and must not block or use the store.
	UpdateRun(ctx context.Context, id string, change func(head *record.Head) (write bool)) (Run, error)
	// GetRun fails with ReasonRunNotFound if there is no such run.
	GetRun(ctx context.Context, id string) (Run, error)
	// ListRuns returns runs by falling key, which is newest first.
	ListRuns(ctx context.Context, filter RunFilter) ([]Run, error)
	// Steps returns the stored steps in a range, in order, those shared with
	// ancestors and the one under way included. Its cost doesn't depend on the
	// length of the run.
	Steps(ctx context.Context, run Run, span StepSpan) ([]Step, error)
	// DeleteRun removes a run if it is still at run.Seq (else ReasonStale), and
	// those of its and its ancestors' steps that no remaining run shares.
	DeleteRun(ctx context.Context, run Run) error
	// Watch calls changed after commits to a run, and after its deletion, by
	// this process or another, until stop is called. Calls may be merged, late
	// or repeated, but the newest change is never missed. changed must not block.
	Watch(run Run, changed func(Change)) (stop func())
}

// Run is a stored run.
type Run struct {
	Key  int64
	Seq  int64
	Head *record.Head
}

// Turn is what one commit stores beside the run's new head.
type Turn struct {
	// Steps are added, or replace those of the same number.
	Steps []*record.Step
	// Texts are those that Steps name for the first time.
	Texts []Text
}

// Step is a stored step with its texts.
type Step = transcript.Step

// StepSpan chooses steps by number, both ends included.
type StepSpan struct {
	First, Last int32
	// MaxBytes, if set, ends the list early, after the step with which the
	// texts and records pass this size.
	MaxBytes int
	// NoTexts leaves Output, Feedback and Texts empty.
	NoTexts bool
}

// RunFilter chooses runs. A zero field chooses all.
type RunFilter struct {
	State pb.RunState
	// Labels must all match, exactly. A run's labels never change.
	Labels    map[string]string
	BeforeKey int64
	Limit     int
}

// Change is where a run stood after a commit.
type Change struct {
	Seq     int64
	State   pb.RunState
	Deleted bool
}
