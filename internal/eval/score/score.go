// Package score gives a finished run its scores.
package score

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/judge"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// ReasonUnreadable is the reason of a score for which a judge said neither yes nor no.
const ReasonUnreadable = "VERDICT_UNREADABLE"

// Scorer is a compiled scorer. It is safe for concurrent use.
type Scorer struct {
	Spec *pb.Scorer
	// Digest is the same for scorers that differ only in name.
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
		return nil, fault.Field("", "set one of exact, includes, numeric, expression or judge")
	case *pb.Scorer_Numeric:
		if tolerance := kind.Numeric.GetTolerance(); !(tolerance >= 0) || math.IsInf(tolerance, 0) {
			return nil, fault.Field("numeric.tolerance", "must be zero or more, not %v", tolerance)
		}
	case *pb.Scorer_Expression:
		if s.expression, err = expr.CompileScore(kind.Expression); err != nil {
			return nil, fault.Under("expression", err)
		}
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

// Reply is what a judge's model said.
type Reply struct {
	Text string
	// NoAnswer says why, if the model refused or gave no content.
	NoAnswer string
	Usage    *pb.Usage
}

// Complete makes a judge's model call.
type Complete func(model *pb.ModelEval, messages []*pb.ChatMessage) (Reply, error)

// Score scores a run's last step. A score that can't be given has an error in
// place of a value. The usage is that of a judge's call, even one that failed.
func (s *Scorer) Score(complete Complete, v *expr.Values) (*pb.SampleScore, *pb.Usage) {
	score := &pb.SampleScore{Scorer: s.Spec.GetName()}
	var used *pb.Usage
	var result any
	var err error
	switch kind := s.Spec.GetKind().(type) {
	case *pb.Scorer_Exact:
		result = exact(v.Answer, v.Target, kind.Exact.GetIgnoreCase())
	case *pb.Scorer_Includes:
		result = includes(v.Answer, v.Target, kind.Includes.GetIgnoreCase())
	case *pb.Scorer_Numeric:
		result, score.Detail, err = numeric(v.Answer, v.Target, kind.Numeric.GetTolerance())
	case *pb.Scorer_Expression:
		result, err = s.expression.Value(v)
	case *pb.Scorer_Judge:
		var reply Reply
		reply, err = callJudge(complete, kind.Judge, v)
		if used = reply.Usage; err == nil {
			score.Detail = reply.Text
			result, err = verdict(reply)
		}
	}
	if err == nil {
		score.Value, err = asNumber(result)
	}
	if err != nil {
		score.Error, score.ErrorReason = err.Error(), fault.Of(err).Reason
	}
	return score, used
}

// callJudge shows a judge all of the output. A score given for a part of it would
// pass for a score of the whole.
func callJudge(complete Complete, spec *pb.Judge, v *expr.Values) (Reply, error) {
	compiled, err := judge.Compile(spec, template.Scorer, v.Vars)
	if err != nil {
		return Reply{}, err
	}
	return complete(spec.GetModel(), compiled.Question(v, false).Messages(0))
}

func verdict(reply Reply) (bool, error) {
	judgement := judge.ReadVerdict(reply.Text)
	if judgement.Verdict == nil {
		return false, fault.New(fault.Precondition, ReasonUnreadable, "the judge said neither yes nor no: %.200q", reply.Text+reply.NoAnswer)
	}
	return judgement.GetVerdict(), nil
}

// maxScore keeps sums of squares finite.
const maxScore = 1e100

func asNumber(result any) (*float64, error) {
	switch result := result.(type) {
	case bool:
		if result {
			return new(1.0), nil
		}
		return new(0.0), nil
	case int64:
		return new(float64(result)), nil
	case uint64:
		return new(float64(result)), nil
	case float64:
		if math.Abs(result) <= maxScore {
			return &result, nil
		}
	}
	return nil, fault.New(fault.Precondition, "EXPRESSION_FAILED", "the expression gave %.100s, not true, false or a finite number", fmt.Sprint(result))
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

// usesTarget is false for a scorer that doesn't compile, which is refused elsewhere.
func usesTarget(spec *pb.Scorer) bool {
	s, err := Compile(spec)
	return err == nil && s.Uses("target")
}
