package predicate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/judge"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// MaxDepth is how deep predicates may nest.
const MaxDepth = 32

// Compile checks the predicate that stands at path in a spec with these vars.
func Compile(p *pb.Predicate, path string, vars map[string]string) (*Predicate, error) {
	c := compiler{vars: vars, compiled: &Predicate{}}
	root, err := c.compile(p, location{path: path, depth: 1})
	if err != nil {
		return nil, err
	}
	c.compiled.root = root
	return c.compiled, nil
}

type compiler struct {
	vars     map[string]string
	compiled *Predicate
}

type location struct {
	path       string
	depth      int
	inFeedback bool
}

func (p location) below(field string) location {
	return location{p.path + "." + field, p.depth + 1, p.inFeedback}
}

func (c compiler) compile(p *pb.Predicate, at location) (test, error) {
	if at.depth > MaxDepth {
		return nil, fault.Field(at.path, "predicates nest at most %d deep", MaxDepth)
	}
	if p.GetInFeedback() {
		at.inFeedback = true
		if c.compiled.UsesFeedback == "" {
			c.compiled.UsesFeedback = at.path + ".in_feedback"
		}
	}
	switch kind := p.GetKind().(type) {
	case nil:
		return nil, fault.Field(at.path, "set one of contains, equals, matches, converged, cycle, "+
			"json_schema, expression, judge, tool_call, all, any or negate")
	case *pb.Predicate_All:
		return c.compileList(kind.All, at.below("all.of"), no)
	case *pb.Predicate_Any:
		return c.compileList(kind.Any, at.below("any.of"), yes)
	case *pb.Predicate_Negate:
		part, err := c.compile(kind.Negate, at.below("negate"))
		return negate(part), err
	case *pb.Predicate_Expression:
		path := at.path + ".expression"
		e, err := expr.CompileTest(kind.Expression, template.Predicate)
		return expression(e, kind.Expression, path), fault.Under(path, err)
	case *pb.Predicate_ToolCall:
		c.compiled.UsesCalls = cmp.Or(c.compiled.UsesCalls, at.path+".tool_call")
		called, err := toolCallTest(kind.ToolCall)
		return called, fault.Under(at.path+".tool_call", err)
	case *pb.Predicate_Judge:
		j, err := judge.Compile(kind.Judge, template.Predicate, c.vars)
		return judgeTest(j, at.inFeedback), fault.Under(at.path+".judge", err)
	}
	return c.compileTextTest(p, at)
}

func (c compiler) compileList(list *pb.Predicates, at location, decisive truth) (test, error) {
	if len(list.GetOf()) == 0 {
		return nil, fault.Field(at.path, "give at least one predicate")
	}
	parts := make([]test, len(list.GetOf()))
	for i, p := range list.GetOf() {
		element := at
		element.path = fmt.Sprintf("%s[%d]", at.path, i)
		var err error
		if parts[i], err = c.compile(p, element); err != nil {
			return nil, err
		}
	}
	return combine(parts, decisive), nil
}

func (c compiler) compileTextTest(p *pb.Predicate, at location) (test, error) {
	holds, detail, err := c.textTest(p)
	if err != nil {
		message := p.ProtoReflect()
		field := message.WhichOneof(message.Descriptor().Oneofs().ByName("kind"))
		return nil, fault.Under(at.path+"."+string(field.Name()), err)
	}
	if at.inFeedback {
		detail = "the feedback " + detail
	} else {
		detail = "the output " + detail
	}
	return func(t *evaluation) testResult {
		subject := t.subject(at.inFeedback)
		if !subject.Exists {
			return testResult{truth: unknown}
		}
		return resultOf(holds(subject), detail)
	}, nil
}

func (c compiler) textTest(p *pb.Predicate) (holds func(Subject) bool, detail string, err error) {
	switch kind := p.GetKind().(type) {
	case *pb.Predicate_Contains:
		return func(s Subject) bool { return strings.Contains(s.Text, kind.Contains) },
			fmt.Sprintf("contains %.200q", kind.Contains), nil
	case *pb.Predicate_Equals:
		want := strings.TrimSpace(kind.Equals)
		return func(s Subject) bool { return strings.TrimSpace(s.Text) == want },
			fmt.Sprintf("equals %.200q", want), nil
	case *pb.Predicate_Matches:
		pattern, err := regexp.Compile(kind.Matches)
		return func(s Subject) bool { return pattern.MatchString(s.Text) },
			fmt.Sprintf("matches /%.200s/", kind.Matches), err
	case *pb.Predicate_Cycle:
		c.compiled.UsesCycle = true
		return func(s Subject) bool { return s.Repeated }, "repeats an earlier one", nil
	case *pb.Predicate_Converged:
		return func(s Subject) bool { return s.HasBefore && converged(kind.Converged, s.Before, s.Text) },
			"has converged", checkConverged(kind.Converged)
	case *pb.Predicate_JsonSchema:
		accepts, err := compileSchema(kind.JsonSchema)
		return func(s Subject) bool { return accepts(s.Text) }, "fits the JSON schema", err
	}
	return nil, "", errors.New("this kind of predicate is unknown")
}
