package loop

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/predicate"
	specs "github.com/lineval/lineval/internal/eval/spec"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// MaxSteps is the most steps that a run may have.
const MaxSteps = 1_000_000

// Program is a checked spec. It is safe to share among loops.
type Program struct {
	spec           *pb.RunSpec
	eval, feedback *evaluator
	stop           *predicate.Predicate
	answer         specs.Extractor
}

// evaluator is a compiled `eval` or `feedback`.
type evaluator struct {
	*pb.Eval
	role       pb.Role
	name       string
	expression *expr.Expression
	script     []string
	stdin      *template.Template
}

// Compile checks a spec that has its defaults, but for its context strategy,
// which Restore checks. An error names the field.
func Compile(spec *pb.RunSpec) (*Program, error) {
	p := &Program{spec: spec}
	var err error
	if p.eval, err = compileEval(spec.GetEval(), pb.Role_ROLE_OUTPUT, spec.GetVars()); err != nil {
		return nil, fault.Under("eval", err)
	}
	if spec.GetFeedback() != nil {
		if p.feedback, err = compileEval(spec.GetFeedback(), pb.Role_ROLE_FEEDBACK, spec.GetVars()); err != nil {
			return nil, fault.Under("feedback", err)
		}
	}
	if spec.GetStop() != nil {
		if p.stop, err = predicate.Compile(spec.GetStop(), "stop", spec.GetVars()); err != nil {
			return nil, err
		}
		if p.stop.UsesFeedback != "" && p.feedback == nil {
			return nil, fault.Field(p.stop.UsesFeedback, "the spec has no feedback to test")
		}
	}
	if p.answer, err = specs.NewExtractor(spec); err != nil {
		return nil, err
	}
	return p, fault.Under("limits", CheckLimits(spec.GetLimits()))
}

// Answer returns the part of an output that answer_pattern picks.
func (p *Program) Answer(output string) string { return p.answer.Answer(output) }

// CheckLimits refuses limits that are out of range.
func CheckLimits(limits *pb.Limits) error {
	switch cost := limits.GetMaxCostUsd(); {
	case limits.GetMaxSteps() < 0 || limits.GetMaxSteps() > MaxSteps:
		return fault.Field("max_steps", "must be from 1 to 1,000,000, not %d", limits.GetMaxSteps())
	case limits.GetMaxTokens() < 0:
		return fault.Field("max_tokens", "can't be negative")
	case cost < 0 || math.IsNaN(cost):
		return fault.Field("max_cost_usd", "must be a number, and not negative")
	case limits.GetTimeout().AsDuration() < 0:
		return fault.Field("timeout", "can't be negative")
	}
	return nil
}

func compileEval(eval *pb.Eval, role pb.Role, vars map[string]string) (*evaluator, error) {
	e := &evaluator{Eval: eval, role: role, name: "eval"}
	scope := template.Eval
	if role == pb.Role_ROLE_FEEDBACK {
		e.name, scope = "feedback", template.Feedback
	}
	var err error
	switch kind := eval.GetKind().(type) {
	case nil:
		return nil, fault.New(fault.Invalid, "INVALID_FIELD", "set one of model, expression, script, command or client")
	case *pb.Eval_Expression:
		e.expression, err = expr.Compile(kind.Expression, scope)
		err = fault.Under("expression", err)
	case *pb.Eval_Script:
		e.script, err = scriptTexts(kind.Script, vars)
		err = fault.Under("script", err)
	case *pb.Eval_Command:
		e.stdin, err = compileCommand(kind.Command, scope, vars)
		err = fault.Under("command", err)
	}
	return e, err
}

func scriptTexts(script *pb.ScriptEval, vars map[string]string) ([]string, error) {
	name := script.GetOutputsVar()
	if name == "" {
		return script.GetOutputs(), nil
	}
	if len(script.GetOutputs()) > 0 {
		return nil, fault.Field("outputs_var", "can't be set together with outputs")
	}
	value, ok := vars[name]
	if !ok {
		return nil, fault.Field("outputs_var", "there is no var named %q", name)
	}
	var elements []json.RawMessage
	if err := json.Unmarshal([]byte(value), &elements); err != nil || elements == nil {
		return nil, fault.Field("outputs_var", "the var %q must hold a JSON array", name)
	}
	texts := make([]string, len(elements))
	for i, element := range elements {
		// An element that is no string stands for its own JSON, digit for digit.
		if element[0] != '"' || json.Unmarshal(element, &texts[i]) != nil {
			texts[i] = string(element)
		}
	}
	return texts, nil
}

func compileCommand(command *pb.CommandEval, scope template.Scope, vars map[string]string) (*template.Template, error) {
	if len(command.GetArgv()) == 0 || command.GetArgv()[0] == "" {
		return nil, fault.Field("argv", "give the program and its arguments")
	}
	for i, word := range command.GetArgv() {
		if strings.ContainsRune(word, 0) {
			return nil, fault.Field(fmt.Sprintf("argv[%d]", i), "can't hold a NUL character")
		}
	}
	if command.GetTimeout().AsDuration() < 0 {
		return nil, fault.Field("timeout", "can't be negative")
	}
	stdin, err := template.Parse(command.GetStdin(), scope, vars)
	return stdin, fault.Under("stdin", err)
}
