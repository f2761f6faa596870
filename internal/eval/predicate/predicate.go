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

// Facts are what is known when a step is tested.
type Facts struct {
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
	Ask   *judge.Question
	Holds bool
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
}

// Test evaluates the predicate.
func (p *Predicate) Test(facts Facts) (Outcome, error) {
	t := &trial{Facts: facts}
	found := p.root(t)
	if t.err != nil || t.ask != nil {
		return Outcome{Ask: t.ask}, t.err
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

type finding struct {
	truth  truth
	detail string
}

type test func(*trial) finding

// trial is one evaluation. It is cut short by a question or an error.
type trial struct {
	Facts
	ask *judge.Question
	err error
}

func (t *trial) subject(inFeedback bool) Subject {
	if inFeedback {
		return t.Feedback
	}
	return t.Output
}

func found(holds bool, detail string) finding {
	if holds {
		return finding{yes, detail}
	}
	return finding{no, detail}
}

// combine tests parts in order until one gives the decisive value.
func combine(parts []test, decisive truth) test {
	return func(t *trial) finding {
		result := -decisive
		details := make([]string, 0, len(parts))
		for _, part := range parts {
			f := part(t)
			if f.truth == decisive || t.ask != nil || t.err != nil {
				return f
			}
			if f.truth == unknown {
				result = unknown
			}
			details = append(details, f.detail)
		}
		if decisive == yes {
			return finding{result, strings.Join(details, " or ")}
		}
		return finding{result, strings.Join(details, " and ")}
	}
}

func negate(part test) test {
	return func(t *trial) finding {
		f := part(t)
		return finding{-f.truth, "not (" + f.detail + ")"}
	}
}

func expression(e *expr.Expression, source, path string) test {
	detail := fmt.Sprintf("%.200s", source)
	return func(t *trial) finding {
		holds, err := e.Holds(t.Values)
		if err != nil {
			cause := fault.Of(err)
			t.err = fault.New(cause.Kind, cause.Reason, "%s: %w", path, err)
		}
		return found(holds, detail)
	}
}

func judged(j *judge.Judge, inFeedback bool) test {
	return func(t *trial) finding {
		if !t.subject(inFeedback).Exists {
			return finding{truth: unknown}
		}
		if len(t.Judgements) == 0 {
			t.ask = j.Question(t.Values, inFeedback)
			return finding{truth: unknown}
		}
		answer := t.Judgements[0]
		t.Judgements = t.Judgements[1:]
		if answer.Verdict == nil {
			return finding{truth: unknown}
		}
		return found(answer.GetVerdict(), j.Detail)
	}
}
