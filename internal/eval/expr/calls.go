package expr

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// toolScope is for expressions alone: no template has it.
const toolScope template.Scope = -1

// CompileTool is Compile for a tool, which sees `args`, `input`, `step` and `vars`.
func CompileTool(source string) (*Expression, error) { return Compile(source, toolScope) }

// ParseArguments reads a call's arguments. A whole number becomes an int64, so
// that `args.n + 1` works, and a long id keeps its digits.
func ParseArguments(arguments string) (map[string]any, error) {
	var value any
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the first value")
	}
	object, ok := withNumbers(value).(map[string]any)
	if !ok {
		return nil, errors.New("it is another kind of value")
	}
	return object, nil
}

func withNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		if fraction, err := value.Float64(); err == nil {
			return fraction
		}
		return value.String()
	case []any:
		for i := range value {
			value[i] = withNumbers(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = withNumbers(value[key])
		}
	}
	return value
}

// CallList returns calls as expressions and command scorers see them.
func CallList(calls []*pb.ToolCall) []any {
	list := make([]any, len(calls))
	for i, call := range calls {
		// Malformed arguments count as none.
		args, _ := ParseArguments(call.GetArguments())
		list[i] = map[string]any{
			"name": call.GetName(), "args": args, "result": call.GetResult().GetText(), "is_error": call.GetResult().GetIsError(),
		}
	}
	return list
}
