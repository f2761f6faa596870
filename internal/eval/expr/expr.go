// Package expr compiles and evaluates the CEL expressions of a spec.
package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/compiled"
	"github.com/lineval/lineval/internal/text/template"
)

// MaxCost bounds one evaluation, in CEL's units: about one for an operation or
// for ten characters read. It allows a few passes over the largest output.
const MaxCost = 10_000_000

// Expression is a compiled expression. It is safe for concurrent use.
type Expression struct {
	program cel.Program
	checked *ast.AST
	result  *cel.Type
}

var environments sync.Map // template.Scope → func() (*cel.Env, error)

func environment(scope template.Scope) (*cel.Env, error) {
	build, _ := environments.LoadOrStore(scope, sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(variables(scope),
			cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(),
			ext.Strings(), ext.Math(), ext.Lists(), ext.Regex(), ext.Bindings(), ext.Encoders())...)
	}))
	return build.(func() (*cel.Env, error))()
}

func variables(scope template.Scope) []cel.EnvOption {
	options := []cel.EnvOption{
		cel.Variable("step", cel.IntType),
		cel.Variable("vars", cel.MapType(cel.StringType, cel.StringType)),
	}
	if scope == toolScope {
		return append(options, cel.Variable("input", cel.StringType), cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)))
	}
	texts := []string{"input", "previous", "context", "transcript"}
	if scope >= template.Feedback {
		texts = append(texts, "output", "answer")
	}
	if scope >= template.Predicate {
		texts = append(texts, "feedback")
		options = append(options, cel.Variable("exit_code", cel.NullableType(cel.IntType)),
			cel.Variable("tool_calls", cel.ListType(cel.MapType(cel.StringType, cel.DynType))))
	}
	if scope >= template.Scorer {
		texts = append(texts, "target", "stop_reason")
		options = append(options, cel.Variable("targets", cel.ListType(cel.StringType)), cel.Variable("messages", cel.ListType(cel.DynType)))
	}
	for _, name := range texts {
		options = append(options, cel.Variable(name, cel.StringType))
	}
	return options
}

var expressions = compiled.NewCache[*Expression]()

// Compile checks an expression against the variables of a scope.
func Compile(source string, scope template.Scope) (*Expression, error) {
	return expressions.Get(fmt.Sprintf("%d %s", scope, source), func() (*Expression, error) { return compile(source, scope) })
}

func compile(source string, scope template.Scope) (*Expression, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the expression is empty")
	}
	env, err := environment(scope)
	if err != nil {
		return nil, fault.Of(err)
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("the expression doesn't compile: %s, at %d:%d of it",
			strings.TrimSuffix(first.Message, " (in container '')"),
			max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1)
	}
	program, err := env.Program(checked, cel.CostLimit(MaxCost), cel.CostTrackerOptions(jsonCosts()...),
		cel.OptimizeRegex(interpreter.MatchesRegexOptimization))
	if err != nil {
		return nil, fmt.Errorf("the expression doesn't compile: %w", err)
	}
	return &Expression{program: program, checked: checked.NativeRep(), result: checked.OutputType()}, nil
}

// jsonCosts charge for JSON by its length. CEL's own cost for it has no bound.
func jsonCosts() []cost.TrackerOption {
	length := func(text ref.Val) *uint64 {
		s, _ := text.(types.String)
		return new(uint64(len(s)/2 + 1))
	}
	return []cost.TrackerOption{
		cost.OverloadTracker("json_parse_string", func(args []ref.Val, _ ref.Val) *uint64 { return length(args[0]) }),
		cost.OverloadTracker("json_encode_dyn", func(_ []ref.Val, result ref.Val) *uint64 { return length(result) }),
	}
}

// CompileTest is Compile for an expression that must give true or false.
func CompileTest(source string, scope template.Scope) (*Expression, error) {
	e, err := Compile(source, scope)
	if err != nil {
		return nil, err
	}
	if kind := e.result.Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("the expression must give true or false, not %s", e.result)
	}
	return e, nil
}

// CompileScore is Compile for a scorer, which must give true, false or a number.
func CompileScore(source string) (*Expression, error) {
	e, err := Compile(source, template.Scorer)
	if err != nil {
		return nil, err
	}
	switch e.result.Kind() {
	case types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind, types.DynKind:
		return e, nil
	}
	return nil, fmt.Errorf("the expression must give true, false or a number, not %s", e.result)
}

// Value evaluates to a Go value, such as a bool, an int64, a float64 or a string.
func (e *Expression) Value(values *Values) (any, error) {
	value, err := e.evaluate(values)
	if err != nil {
		return nil, err
	}
	return value.Value(), nil
}

// Holds evaluates a test.
func (e *Expression) Holds(values *Values) (bool, error) {
	value, err := e.evaluate(values)
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, failed("it gave %s, not true or false", value.Type().TypeName())
	}
	return bool(holds), nil
}

// Text evaluates to text: a string as it is, and any other value as JSON.
func (e *Expression) Text(values *Values) (string, error) {
	value, err := e.evaluate(values)
	if err != nil {
		return "", err
	}
	switch value := value.(type) {
	case types.String:
		return string(value), nil
	case types.Bytes:
		return strings.ToValidUTF8(string(value), "\uFFFD"), nil
	case types.Int:
		return strconv.FormatInt(int64(value), 10), nil
	case types.Uint:
		return strconv.FormatUint(uint64(value), 10), nil
	}
	text, err := stableJSON(value)
	if err != nil {
		return "", failed("its value has no text form: %v", err)
	}
	return text, nil
}

// stableJSON sorts keys and leaves < and > alone, so that a value always gives
// the same, readable text.
func stableJSON(value ref.Val) (string, error) {
	unordered, err := ext.JSONEncode(value)
	if err != nil {
		return "", err
	}
	decoder := json.NewDecoder(strings.NewReader(unordered))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return "", err
	}
	return chat.EncodeJSON(plain)
}

func (e *Expression) evaluate(values *Values) (ref.Val, error) {
	value, _, err := e.program.Eval(activation{values})
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
		return nil, fault.New(fault.Exhausted, "EXPRESSION_TOO_COSTLY",
			"the expression passed the cost limit of %d; use a command or a client for heavy work", MaxCost)
	}
	if err != nil {
		return nil, failed("%.500s", err.Error())
	}
	return value, nil
}

func failed(format string, args ...any) error {
	return fault.New(fault.Precondition, "EXPRESSION_FAILED", "the expression failed: "+format, args...)
}
