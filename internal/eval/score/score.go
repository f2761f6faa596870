// Package score gives a finished run its scores.
package score

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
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
		return nil, fault.Field("", "set one of exact, includes, numeric, expression, judge, command, client, trajectory or file")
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
	case *pb.Scorer_Trajectory:
		if err := checkTrajectory(kind.Trajectory); err != nil {
			return nil, fault.Under("trajectory", err)
		}
	case *pb.Scorer_File:
		if err := checkFile(kind.File); err != nil {
			return nil, fault.Under("file", err)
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

// CheckFor checks a scorer against one of a suite's runs, and its judge's model with checkModel.
func (s *Scorer) CheckFor(run *pb.RunSpec, checkModel func(*pb.ModelEval) error) error {
	// Only the vars are known so far. A name that fills a path stands for whatever will.
	values := &expr.Values{Vars: run.GetVars(), Input: "input", Output: "output", Answer: "answer", Target: "target"}
	switch kind := s.Spec.GetKind().(type) {
	case *pb.Scorer_Judge:
		if _, err := judge.Compile(kind.Judge, template.Scorer, run.GetVars()); err != nil {
			return fault.Under("judge", err)
		}
		return fault.Under("judge.model", checkModel(kind.Judge.GetModel()))
	case *pb.Scorer_Command:
		_, err := commandEnv(kind.Command, values)
		return fault.Under("command", err)
	case *pb.Scorer_Trajectory:
		if !spec.IsConversation(run) {
			return fault.Field("trajectory", "the run has no tools to call")
		}
		_, err := expectations(kind.Trajectory, values)
		return fault.Under("trajectory", err)
	case *pb.Scorer_File:
		if run.GetWorkspace() == nil {
			return fault.Field("file", "the run has no workspace; give it one, if only as `workspace: {}`")
		}
		_, _, err := fileTexts(kind.File, values)
		return fault.Under("file", err)
	}
	return nil
}

// Run is a finished run as scorers see it.
type Run struct {
	*expr.Values
	// Extractor picks the answers of earlier turns.
	Extractor spec.Extractor
	// Workspace is the path of its folder, if it has one.
	ID, Workspace string
}

// Calls are what a scorer needs from outside.
type Calls struct {
	// Complete asks a judge's model.
	Complete func(model *pb.ModelEval, messages []*pb.ChatMessage) (Reply, error)
	// Command returns a program's output, or an error unless it succeeded. env holds NAME=value.
	Command func(command *pb.CommandEval, env []string, stdin string) (string, error)
	// ReadFile looks in the run's workspace. Without withText, a folder is found too.
	ReadFile func(path string, withText bool) (text string, found bool, err error)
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
	case *pb.Scorer_Trajectory:
		result, score.Detail, err = trajectory(kind.Trajectory, run)
	case *pb.Scorer_File:
		result, score.Detail, err = file(kind.File, run, calls)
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
		case s.GetTrajectory().GetFromTarget():
			return func(target string) error {
				_, err := targetCalls(target)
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
	j, f := s.Spec.GetJudge(), s.Spec.GetFile()
	texts := []string{j.GetQuestion(), j.GetModel().GetSystem(), j.GetModel().GetPrompt(), f.GetPath(), f.GetEquals(), f.GetContains(), f.GetJson()}
	for _, call := range s.Spec.GetTrajectory().GetCalls() {
		texts = append(texts, fmt.Sprint(call.GetArguments().AsMap()))
	}
	texts = slices.AppendSeq(texts, maps.Values(s.Spec.GetCommand().GetEnv()))
	return slices.ContainsFunc(texts, func(text string) bool { return template.Mentions(text, name) })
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
	return s.Spec.GetJudge() != nil || s.Spec.GetCommand() != nil || s.Spec.GetTrajectory() != nil ||
		slices.ContainsFunc([]string{"transcript", "previous", "messages", "tool_calls"}, s.Uses)
}

// usesTarget is false for a scorer that doesn't compile, which is refused elsewhere.
func usesTarget(spec *pb.Scorer) bool {
	s, err := Compile(spec)
	return err == nil && (s.Uses("target") || s.Uses("targets"))
}
