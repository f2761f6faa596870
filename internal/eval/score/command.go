package score

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/loop"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func checkCommand(command *pb.CommandEval) error {
	switch argv := command.GetArgv(); {
	case len(argv) == 0 || argv[0] == "":
		return fault.Field("argv", "give the program and its arguments")
	case strings.ContainsRune(strings.Join(argv, ""), 0):
		return fault.Field("argv", "can't hold a NUL character")
	case command.GetTimeout().AsDuration() < 0:
		return fault.Field("timeout", "can't be negative")
	case command.GetStdin() != "":
		return fault.Field("stdin", "a scorer always reads the run as JSON")
	}
	return nil
}

func commandEnv(command *pb.CommandEval, values *expr.Values) (env []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(command.GetEnv())) {
		value, err := fill(command.GetEnv()[name], values)
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, fault.Field("env", "%.100q is no name for a variable", name)
		}
		if err != nil {
			return nil, fault.Under("env."+name, err)
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

// runCommand returns the score that a program prints, and its reasons.
func runCommand(command *pb.CommandEval, run Run, calls Calls) (result any, detail string, err error) {
	vars := run.Vars
	if vars == nil {
		vars = map[string]string{}
	}
	stdin, err := json.Marshal(map[string]any{
		"input": run.Input, "target": run.Target, "targets": append([]string{}, run.Targets...), "vars": vars,
		"answer": run.Answer, "output": run.Output, "stop_reason": run.StopReason,
		"messages":   json.RawMessage(chat.OpenAI.Write(run.History)),
		"tool_calls": expr.CallList(run.ToolCalls), "workspace": run.Workspace,
	})
	if err != nil {
		return nil, "", err
	}
	env, err := commandEnv(command, run.Values)
	if err != nil {
		return nil, "", err
	}
	printed, err := calls.Command(command, append(env, loop.RunIDVariable+"="+run.ID, "LINEVAL_WORKSPACE="+run.Workspace), string(stdin)+"\n")
	if err != nil {
		return nil, "", err
	}
	return readPrinted(printed)
}

// readPrinted takes all of the output or none: a number picked out of a log or a
// traceback would pass for a score.
func readPrinted(printed string) (result any, detail string, err error) {
	if printed = strings.Trim(printed, " \t\r\n\uFEFF"); json.Valid([]byte(printed)) {
		value := gjson.Parse(printed)
		if value.IsObject() {
			value, detail = value.Get("score"), value.Get("detail").String()
		}
		if value.IsBool() || value.Type == gjson.Number {
			return value.Value(), detail, nil
		}
	}
	return nil, detail, fault.New(fault.Precondition, "SCORE_UNREADABLE",
		`the command printed %.200q, and not only a number or {"score": N, "detail": "why"}; logs go to standard error`, printed)
}
