package wirecheck

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type item struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Role      string          `json:"role"`
	Content   content         `json:"content"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments any             `json:"arguments"`
	Output    json.RawMessage `json:"output"`
	Summary   []any           `json:"summary"`
}

// clientCalls are the calls that the client answers, with an item of the same type plus "_output".
var clientCalls = []string{"function_call", "custom_tool_call", "computer_call", "shell_call", "apply_patch_call"}

func (it item) isMessage() bool { return it.Type == "message" || it.Type == "" }

// followsReasoning reports whether the model can emit the item after its reasoning.
func (it item) followsReasoning() bool {
	return it.isMessage() && it.Role == "assistant" || strings.HasSuffix(it.Type, "_call")
}

func checkResponses(data []byte) error {
	items, err := decodeList[item]("input", data)
	if err != nil {
		return err
	}
	var unanswered []int
	ids := map[string]bool{}
	for i, it := range items {
		if err := it.check(); err != nil {
			return fmt.Errorf("input.%d: %w", i, err)
		}
		if it.ID != "" && ids[it.ID] {
			return fmt.Errorf("input.%d: duplicate item found with id %s", i, it.ID)
		}
		ids[it.ID] = true
		call, isOutput := strings.CutSuffix(it.Type, "_output")
		switch {
		case it.Type == "reasoning":
			if i+1 == len(items) || items[i+1].Type != "reasoning" && !items[i+1].followsReasoning() {
				return fmt.Errorf("input.%d: item '%s' of type 'reasoning' was provided without its required following item", i, it.ID)
			}
		case !slices.Contains(clientCalls, call):
		case !isOutput:
			unanswered = append(unanswered, i)
		default:
			at := slices.IndexFunc(unanswered, func(j int) bool { return items[j].CallID == it.CallID && items[j].Type == call })
			if at < 0 {
				return fmt.Errorf("input.%d: no tool call found for function call output with call_id %s", i, it.CallID)
			}
			unanswered = slices.Delete(unanswered, at, at+1)
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("input.%d: no tool output found for function call %s", unanswered[0], items[unanswered[0]].CallID)
	}
	return nil
}

func (it item) check() error {
	switch {
	case it.isMessage():
		return it.checkMessage()
	case it.Type == "reasoning" && it.Summary == nil:
		return errors.New("summary is required")
	case slices.Contains(clientCalls, strings.TrimSuffix(it.Type, "_output")) && it.CallID == "":
		return errors.New("call_id is required")
	case it.Type == "function_call":
		if _, isString := it.Arguments.(string); !isString {
			return errors.New("arguments: expected a string")
		}
		return CheckFunctionName(it.Name)
	case it.Type == "function_call_output":
		var output content
		if json.Unmarshal(it.Output, &output) != nil || output == nil {
			return errors.New("output: expected a string or an array")
		}
		return output.checkTextType("input_text")
	}
	return nil
}

func (it item) checkMessage() error {
	switch it.Role {
	case "assistant":
		return it.Content.checkTextType("output_text")
	case "system", "developer", "user":
		return it.Content.checkTextType("input_text")
	}
	return fmt.Errorf("invalid role %q", it.Role)
}

// checkTextType refuses a text part of any type but want, which depends on who wrote it.
func (c content) checkTextType(want string) error {
	for i, part := range c {
		if strings.HasSuffix(part.Type, "text") && part.Type != want && !part.wasString {
			return fmt.Errorf("content.%d: invalid type %q, expected %q", i, part.Type, want)
		}
	}
	return c.checkParts()
}

// ReasoningLinks maps the id of a Responses message or call to the id of the reasoning item
// that the model emitted with it. A list alone can't show that such an item is missing.
type ReasoningLinks map[string]string

// Learn adds the links in items: a reply's output, or a history before it was edited.
func (l ReasoningLinks) Learn(items []byte) error {
	list, err := decodeList[item]("input", items)
	reasoning := ""
	for _, it := range list {
		switch {
		case it.Type == "reasoning":
			reasoning = it.ID
		case !it.followsReasoning():
			reasoning = ""
		case reasoning != "" && it.ID != "":
			l[it.ID] = reasoning
		}
	}
	return err
}

// Check refuses an item that keeps its id without its reasoning item, and a reasoning item
// that is followed by another reply's item.
func (l ReasoningLinks) Check(items []byte) error {
	list, err := decodeList[item]("input", items)
	sent := map[string]bool{}
	for i, it := range list {
		sent[it.ID] = true
		reasoning, linked := l[it.ID]
		if linked && !sent[reasoning] {
			return fmt.Errorf("input.%d: item '%s' of type '%s' was provided without its required 'reasoning' item: '%s'", i, it.ID, it.Type, reasoning)
		}
		if linked && list[i-1].Type == "reasoning" && list[i-1].ID != reasoning {
			return fmt.Errorf("input.%d: item '%s' of type 'reasoning' was provided without its required following item", i-1, list[i-1].ID)
		}
	}
	return err
}
