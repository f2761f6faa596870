// Package predicate decides whether a run should stop. It does no I/O: where a
// judge is needed, it returns the question, and is tested again with the answer.
package predicate

import (
	"fmt"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/judge"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// StepData is what is known when a step is tested.
type StepData struct {
	Values           *expr.Values
	Output, Feedback Subject
	// Judgements answer the questions that earlier tests of this step returned.
	Judgements []*pb.Judgement
}

// Subject is a step's output or feedback, and what came before it in that role.
type Subject struct {
	Exists    bool
	Text      string
	HasBefore bool
	Before    string
	// Repeated says that an earlier step had the same text.
	Repeated bool
}

// Outcome is either a question for a judge or a decision.
type Outcome struct {
	Question *judge.Question
	Holds    bool
	// Detail says in words what held.
	Detail string
}

// Predicate is a compiled predicate.
type Predicate struct {
	root test
	// UsesCycle says that Subject.Repeated is read.
	UsesCycle bool
	// UsesFeedback is the path of the first part that tests feedback, if any does.
	UsesFeedback string
	// UsesCalls is the same for tool calls.
	UsesCalls string
}

// Test evaluates the predicate.
func (p *Predicate) Test(facts StepData) (Outcome, error) {
	t := &evaluation{StepData: facts}
	found := p.root(t)
	if t.err != nil || t.question != nil {
		return Outcome{Question: t.question}, t.err
	}
	return Outcome{Holds: found.truth == yes, Detail: found.detail}, nil
}

// truth has a third value, so that negating an unreadable verdict stops nothing.
type truth int

const (
	no truth = iota - 1
	unknown
	yes
)

type testResult struct {
	truth  truth
	detail string
}

type test func(*evaluation) testResult

// evaluation is one evaluation. It is cut short by a question or an error.
type evaluation struct {
	StepData
	question *judge.Question
	err      error
}

func (t *evaluation) subject(inFeedback bool) Subject {
	if inFeedback {
		return t.Feedback
	}
	return t.Output
}

func resultOf(holds bool, detail string) testResult {
	if holds {
		return testResult{yes, detail}
	}
	return testResult{no, detail}
}

// combine tests parts in order until one gives the decisive value.
func combine(parts []test, decisive truth) test {
	return func(t *evaluation) testResult {
		result := -decisive
		details := make([]string, 0, len(parts))
		for _, part := range parts {
			f := part(t)
			if f.truth == decisive || t.question != nil || t.err != nil {
				return f
			}
			if f.truth == unknown {
				result = unknown
			}
			details = append(details, f.detail)
		}
		if decisive == yes {
			return testResult{result, strings.Join(details, " or ")}
		}
		return testResult{result, strings.Join(details, " and ")}
	}
}

func negate(part test) test {
	return func(t *evaluation) testResult {
		f := part(t)
		return testResult{-f.truth, "not (" + f.detail + ")"}
	}
}

func expression(e *expr.Expression, source, path string) test {
	detail := fmt.Sprintf("%.200s", source)
	return func(t *evaluation) testResult {
		holds, err := e.Holds(t.Values)
		if err != nil {
			cause := fault.Of(err)
			t.err = fault.New(cause.Kind, cause.Reason, "%s: %w", path, err)
		}
		return resultOf(holds, detail)
	}
}

func judgeTest(j *judge.Judge, inFeedback bool) test {
	return func(t *evaluation) testResult {
		if !t.subject(inFeedback).Exists {
			return testResult{truth: unknown}
		}
		if len(t.Judgements) == 0 {
			t.question = j.Question(t.Values, inFeedback)
			return testResult{truth: unknown}
		}
		answer := t.Judgements[0]
		t.Judgements = t.Judgements[1:]
		if answer.Verdict == nil {
			return testResult{truth: unknown}
		}
		return resultOf(answer.GetVerdict(), j.Detail)
	}
}
