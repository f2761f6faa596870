package store

import (
	"context"

	"github.com/lineval/lineval/internal/api/record"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The reasons of the faults that Suites gives.
const (
	ReasonSuiteNotFound = "SUITE_NOT_FOUND"
	ReasonSuiteExists   = "SUITE_EXISTS"
	ReasonSampleExists  = "SAMPLE_ID_TAKEN"
)

// Suites keeps suites, their samples and how each of their runs went. They name
// no texts, so collecting garbage takes nothing from them. Positions count from 0.
type Suites interface {
	// CreateSuite stores a suite with its first samples, all or nothing. Its key
	// is never used twice. A taken id is ReasonSuiteExists, and two samples with
	// one id are ReasonSampleExists.
	CreateSuite(ctx context.Context, head *record.SuiteHead, spec *pb.SuiteSpec, samples []*pb.Sample) (Suite, error)
	// UpdateSuite calls change with the stored head, and then stores that head
	// and what change wrote, all or nothing. Updates of one suite take turns.
	// change must be quick, and may be called again after being undone.
	UpdateSuite(ctx context.Context, key int64, change func(head *record.SuiteHead, tx SuiteTx) error) (Suite, error)
	// GetSuite fails with ReasonSuiteNotFound if there is no such suite.
	GetSuite(ctx context.Context, id string) (Suite, error)
	// SuiteSpec returns a suite's spec, and its head at the same moment.
	SuiteSpec(ctx context.Context, id string) (Suite, *pb.SuiteSpec, error)
	// ListSuites returns suites by falling key, which is newest first.
	ListSuites(ctx context.Context, filter SuiteFilter) ([]Suite, error)
	// Samples returns up to limit samples from a position on, in order. It may
	// stop early where they are large, but not before the first.
	Samples(ctx context.Context, key int64, from, limit int) ([]*pb.Sample, error)
	// Outcomes returns the first outcomes from a position on, up to limit, in order.
	Outcomes(ctx context.Context, key int64, from, limit int) ([]Outcome, error)
	// DeleteSuite removes a suite, if it is there. Its runs stay.
	DeleteSuite(ctx context.Context, key int64) error
}

// SuiteTx reads and writes one suite during an update.
type SuiteTx interface {
	SetSpec(spec *pb.SuiteSpec) error
	// AddSamples stores samples at free positions, from this one on.
	AddSamples(from int, samples []*pb.Sample) error
	// Outcome returns nil if the position has none.
	Outcome(position int) (*record.Outcome, error)
	// PutOutcome adds an outcome, or replaces the one at its position.
	PutOutcome(outcome Outcome) error
}

// Suite is a stored suite.
type Suite struct {
	Key  int64
	Head *record.SuiteHead
}

// Outcome is a stored outcome, and its run's position among the suite's runs.
type Outcome struct {
	Position int
	Record   *record.Outcome
}

// SuiteFilter chooses suites. A zero field chooses all.
type SuiteFilter struct {
	State     pb.SuiteState
	IDPrefix  string
	BeforeKey int64
	Limit     int
}
