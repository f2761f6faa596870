// Package spec fills in the defaults of a run's spec, and applies overrides to it.
package spec

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

const (
	defaultMaxSteps       = 100
	defaultCommandTimeout = time.Minute
)

// WithDefaults returns a copy with every default filled in. Runs store this
// form, so a later change of a default leaves them as they were.
func WithDefaults(submitted *pb.RunSpec) *pb.RunSpec {
	s := proto.CloneOf(submitted)
	s.Input = new(s.GetInput())
	s.CheckInput = new(s.GetCheckInput())
	s.Context = strategies.WithDefaults(s.GetContext())
	if s.Limits == nil {
		s.Limits = &pb.Limits{}
	}
	if s.Limits.GetMaxSteps() == 0 {
		s.Limits.MaxSteps = defaultMaxSteps
	}
	for _, eval := range []*pb.Eval{s.GetEval(), s.GetFeedback()} {
		if c := eval.GetCommand(); c != nil && c.GetTimeout().AsDuration() == 0 {
			c.Timeout = durationpb.New(defaultCommandTimeout)
		}
	}
	return s
}
