package expr

import (
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"

	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Values are what expressions and templates see.
type Values struct {
	Input    string
	Previous string
	Context  string
	// MakeContext, if set, gives the context, and only if something asks for it.
	MakeContext func() string
	// Transcript is built only if something asks for it. Nil means empty.
	Transcript func() string
	Step       int32
	Vars       map[string]string

	Output string
	Answer string

	Feedback  string
	ExitCode  *int32
	ToolCalls []*pb.ToolCall

	// Args are a tool's.
	Args map[string]any

	Target     string
	StopReason string
	// Targets are all the right answers, even where there is one.
	Targets []string
	// History is set by SetHistory.
	History []chat.Message
	// GivenMessages counts those of History that the run started from.
	GivenMessages int
}

// Text returns a variable as a template shows it.
func (v *Values) Text(name string) string {
	switch value, _ := v.lookup(name); value := value.(type) {
	case string:
		return value
	case int64:
		return strconv.FormatInt(value, 10)
	default:
		return ""
	}
}

func (v *Values) lookup(name string) (any, bool) {
	switch name {
	case "input":
		return v.Input, true
	case "previous":
		return v.Previous, true
	case "context":
		if v.MakeContext != nil {
			return v.MakeContext(), true
		}
		return v.Context, true
	case "args":
		return v.Args, true
	case "tool_calls":
		return CallList(v.ToolCalls), true
	case "transcript":
		if v.Transcript == nil {
			return "", true
		}
		return v.Transcript(), true
	case "step":
		return int64(v.Step), true
	case "vars":
		return v.Vars, true
	case "output":
		return v.Output, true
	case "answer":
		return v.Answer, true
	case "feedback":
		return v.Feedback, true
	case "exit_code":
		if v.ExitCode == nil {
			return types.NullValue, true
		}
		return int64(*v.ExitCode), true
	case "target":
		return v.Target, true
	case "targets":
		return v.Targets, true
	case "messages":
		return messageList(v.History), true
	case "stop_reason":
		return v.StopReason, true
	}
	return nil, false
}

type activation struct{ *Values }

func (a activation) ResolveName(name string) (any, bool) { return a.lookup(name) }
func (activation) Parent() interpreter.Activation        { return nil }
