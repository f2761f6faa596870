package loop

import (
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// scriptReply is what a script gives at one step.
type scriptReply struct {
	text  string
	calls []*pb.ToolCall
}

func compileScript(script *pb.ScriptEval, role pb.Role, vars map[string]string) ([]scriptReply, error) {
	var set []string
	for i, isSet := range []bool{len(script.GetOutputs()) > 0, script.GetOutputsVar() != "", len(script.GetReplies()) > 0, script.GetRepliesVar() != ""} {
		if isSet {
			set = append(set, []string{"outputs", "outputs_var", "replies", "replies_var"}[i])
		}
	}
	switch {
	case len(set) > 1:
		return nil, fault.Field(set[1], "can't be set together with %s", set[0])
	case len(script.GetReplies()) == 0 && script.GetRepliesVar() == "":
		texts, err := scriptTexts(script, vars)
		return textReplies(texts), err
	case role == pb.Role_ROLE_FEEDBACK:
		return nil, fault.Field(set[0], "only the eval can call tools; give feedback `outputs`")
	case script.GetRepliesVar() == "":
		return compileReplies(script.GetReplies())
	}
	name, given := script.GetRepliesVar(), &pb.ScriptEval{}
	if _, err := arrayIn(vars, name); err != nil {
		return nil, fault.Under("replies_var", err)
	}
	_, err := specfile.Decode([]byte(`{"replies": `+vars[name]+`}`), "vars."+name, given)
	var replies []scriptReply
	if err == nil {
		replies, err = compileReplies(given.GetReplies())
	}
	if err != nil {
		return nil, fault.Field("replies_var", "%v", err)
	}
	return replies, nil
}

func textReplies(texts []string) []scriptReply {
	replies := make([]scriptReply, len(texts))
	for i, text := range texts {
		replies[i].text = text
	}
	return replies
}

func compileReplies(given []*pb.ScriptReply) ([]scriptReply, error) {
	replies := make([]scriptReply, len(given))
	for i, reply := range given {
		replies[i].text = reply.GetText()
		for j, call := range reply.GetToolCalls() {
			path := fmt.Sprintf("replies[%d].tool_calls[%d]", i, j)
			if call.GetName() == "" {
				return nil, fault.Field(path+".name", "is required")
			}
			arguments, err := argumentsText(call.GetArguments())
			if err != nil {
				return nil, fault.Under(path+".arguments", err)
			}
			replies[i].calls = append(replies[i].calls, &pb.ToolCall{Name: call.GetName(), Arguments: arguments})
		}
	}
	return replies, nil
}

func argumentsText(value *structpb.Value) (string, error) {
	switch plain := value.AsInterface().(type) {
	case nil:
		return "", nil
	case string:
		return plain, nil
	default:
		return chat.EncodeJSON(plain)
	}
}

func scriptTexts(script *pb.ScriptEval, vars map[string]string) ([]string, error) {
	if script.GetOutputsVar() == "" {
		return script.GetOutputs(), nil
	}
	elements, err := arrayIn(vars, script.GetOutputsVar())
	texts := make([]string, len(elements))
	for i, element := range elements {
		// An element that is no string stands for its own JSON, digit for digit.
		if element[0] != '"' || json.Unmarshal(element, &texts[i]) != nil {
			texts[i] = string(element)
		}
	}
	return texts, fault.Under("outputs_var", err)
}

func arrayIn(vars map[string]string, name string) (elements []json.RawMessage, err error) {
	value, ok := vars[name]
	if !ok {
		return nil, fmt.Errorf("there is no var named %q", name)
	}
	if err := json.Unmarshal([]byte(value), &elements); err != nil || elements == nil {
		return nil, fmt.Errorf("the var %q must hold a JSON array", name)
	}
	return elements, nil
}
