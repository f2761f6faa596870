// Package score gives a finished run its scores.
package score

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/judge"
	"github.com/lineval/lineval/internal/eval/spec"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The reasons of scores that have no value.
const (
	// ReasonUnreadable is for a judge's reply with no verdict or grade.
	ReasonUnreadable = "VERDICT_UNREADABLE"
	// ReasonAwaitingClient is for a client's score that hasn't come yet.
	ReasonAwaitingClient = "AWAITING_CLIENT"
)

// Scorer is a compiled scorer. It is safe for concurrent use.
type Scorer struct {
	Spec *pb.Scorer
	// Digest is the same for scorers that differ only in name, pass_at or gate.
	Digest     []byte
	expression *expr.Expression
}

// Compile checks what doesn't depend on a sample. Its errors' paths are relative to the scorer.
func Compile(spec *pb.Scorer) (*Scorer, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.Scorer{Kind: spec.GetKind()})
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(encoded)
	s := &Scorer{Spec: spec, Digest: digest[:16]}
	switch kind := spec.GetKind().(type) {
	case nil:
		return nil, fault.Field("", "set one of exact, includes, numeric, expression, judge, command or client")
	case *pb.Scorer_Numeric:
		if tolerance := kind.Numeric.GetTolerance(); !(tolerance >= 0) || math.IsInf(tolerance, 0) {
			return nil, fault.Field("numeric.tolerance", "must be zero or more, not %v", tolerance)
		}
	case *pb.Scorer_Expression:
		if s.expression, err = expr.CompileScore(kind.Expression); err != nil {
			return nil, fault.Under("expression", err)
		}
	case *pb.Scorer_Command:
		if err := checkCommand(kind.Command); err != nil {
			return nil, fault.Under("command", err)
		}
	}
	if math.IsNaN(spec.GetPassAt()) {
		return nil, fault.Field("pass_at", "must be a number")
	}
	if lowest, highest := Range(spec); spec.GetJudge() != nil && spec.PassAt != nil && lowest < highest && spec.GetPassAt() > highest {
		return nil, fault.Field("pass_at", "no run could pass, since the judge's scores go from %g to %g", lowest, highest)
	}
	return s, nil
}

// CheckJudge checks a judge, if this is one, for a run with these vars.
func (s *Scorer) CheckJudge(check func(*pb.ModelEval) error, vars map[string]string) error {
	spec := s.Spec.GetJudge()
	if spec == nil {
		return nil
	}
	if _, err := judge.Compile(spec, template.Scorer, vars); err != nil {
		return fault.Under("judge", err)
	}
	return fault.Under("judge.model", check(spec.GetModel()))
}

// Run is a finished run as scorers see it.
type Run struct {
	*expr.Values
	// Extractor picks the answers of earlier turns.
	Extractor spec.Extractor
}

// Calls are what a scorer needs from outside.
type Calls struct {
	// Complete asks a judge's model.
	Complete func(model *pb.ModelEval, messages []*pb.ChatMessage) (Reply, error)
	// Command returns a program's output, or an error unless it succeeded.
	Command func(command *pb.CommandEval, stdin string) (string, error)
}

// Score scores a run. A score that can't be given has an error in place of a
// value. The usage is that of a judge's calls, even those that failed.
func (s *Scorer) Score(run Run, calls Calls) (*pb.SampleScore, *pb.Usage) {
	score := &pb.SampleScore{Scorer: s.Spec.GetName()}
	var used *pb.Usage
	var result any
	var err error
	anyTarget := func(matches func(answer, target string, ignoreCase bool) bool, ignoreCase bool) bool {
		// A list as a whole is right too, for a task whose answer is the list.
		return matches(run.Answer, run.Target, ignoreCase) ||
			slices.ContainsFunc(run.Targets, func(target string) bool { return matches(run.Answer, target, ignoreCase) })
	}
	switch kind := s.Spec.GetKind().(type) {
	case *pb.Scorer_Exact:
		result = anyTarget(exact, kind.Exact.GetIgnoreCase())
	case *pb.Scorer_Includes:
		result = anyTarget(includes, kind.Includes.GetIgnoreCase())
	case *pb.Scorer_Numeric:
		result, score.Detail, err = numeric(run.Answer, run.Targets, kind.Numeric.GetTolerance())
	case *pb.Scorer_Expression:
		result, err = s.expression.Value(run.Values)
	case *pb.Scorer_Judge:
		result, used, err = judged(kind.Judge, run, calls, score)
	case *pb.Scorer_Command:
		result, score.Detail, err = runCommand(kind.Command, run, calls)
	case *pb.Scorer_Client:
		err = fault.New(fault.Precondition, ReasonAwaitingClient, "no client has given this score yet")
	}
	s.setValue(score, result, err)
	return score, used
}

// Accept checks the score that a client gives.
func (s *Scorer) Accept(given *pb.SampleScore) *pb.SampleScore {
	score := &pb.SampleScore{Scorer: s.Spec.GetName(), Detail: given.GetDetail()}
	var err error
	if given.Value == nil || given.GetError() != "" {
		err = fault.New(fault.Precondition, "SCORER_FAILED", "%s", cmp.Or(given.GetError(), "the client gave no value"))
	}
	s.setValue(score, given.GetValue(), err)
	return score
}

func (s *Scorer) setValue(score *pb.SampleScore, result any, err error) {
	if err == nil {
		if score.Value = asNumber(result); score.Value == nil {
			reason := "SCORE_UNREADABLE"
			if s.expression != nil {
				reason = "EXPRESSION_FAILED"
			}
			err = fault.New(fault.Precondition, reason, "the scorer gave %.100s, not true, false or a finite number", fmt.Sprint(result))
		}
	}
	if err != nil {
		score.Error, score.ErrorReason = err.Error(), fault.Of(err).Reason
	}
}

// maxScore keeps sums of squares finite.
const maxScore = 1e100

func asNumber(result any) *float64 {
	switch result := result.(type) {
	case bool:
		if result {
			return new(1.0)
		}
		return new(0.0)
	case int64:
		return new(float64(result))
	case uint64:
		return new(float64(result))
	case float64:
		if math.Abs(result) <= maxScore {
			return &result
		}
	}
	return nil
}

// TargetCheck returns a test of whether these scorers can use a target, or nil
// if none of them looks at it.
func TargetCheck(scorers []*pb.Scorer) func(target string) error {
	var check func(string) error
	for _, s := range scorers {
		switch {
		case s.GetNumeric() != nil:
			return func(target string) error {
				_, err := targetNumber(target)
				return err
			}
		case s.GetExact() != nil, s.GetIncludes() != nil, usesTarget(s):
			check = func(string) error { return nil }
		}
	}
	return check
}

// Uses reports whether a scorer's expression or templates name a variable.
func (s *Scorer) Uses(name string) bool {
	if s.expression != nil {
		return s.expression.Uses(name)
	}
	j := s.Spec.GetJudge()
	return slices.ContainsFunc([]string{j.GetQuestion(), j.GetModel().GetSystem(), j.GetModel().GetPrompt()}, func(text string) bool {
		return template.Mentions(text, name)
	})
}

// ExpressionVars returns the vars that a scorer's expression takes for granted.
func (s *Scorer) ExpressionVars() []string {
	if s.expression == nil {
		return nil
	}
	return s.expression.Vars()
}

// ReadsHistory reports whether a scorer needs more of a run than its last step.
func (s *Scorer) ReadsHistory() bool {
	return s.Spec.GetJudge() != nil || s.Spec.GetCommand() != nil || slices.ContainsFunc([]string{"transcript", "previous", "messages"}, s.Uses)
}

// usesTarget is false for a scorer that doesn't compile, which is refused elsewhere.
func usesTarget(spec *pb.Scorer) bool {
	s, err := Compile(spec)
	return err == nil && (s.Uses("target") || s.Uses("targets"))
}
