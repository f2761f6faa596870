package wirecheck

import (
	"errors"
	"fmt"
	"slices"
)

type chatMessage struct {
	Role         string     `json:"role"`
	Content      content    `json:"content"`
	Refusal      *string    `json:"refusal"`
	Audio        any        `json:"audio"`
	FunctionCall any        `json:"function_call"`
	ToolCalls    []chatCall `json:"tool_calls"`
	ToolCallID   string     `json:"tool_call_id"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string  `json:"name"`
		Arguments *string `json:"arguments"`
	} `json:"function"`
}

func checkChat(data []byte) error {
	messages, err := decodeList[chatMessage]("messages", data)
	if err != nil {
		return err
	}
	var unanswered []string
	caller := 0
	for i, message := range messages {
		if err := message.check(); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
		if message.Role == "tool" {
			at := slices.Index(unanswered, message.ToolCallID)
			if at < 0 {
				return fmt.Errorf("messages.%d: messages with role 'tool' must be a response to a preceding message with 'tool_calls'; %q answers none", i, message.ToolCallID)
			}
			unanswered = slices.Delete(unanswered, at, at+1)
			continue
		}
		if len(unanswered) > 0 {
			break
		}
		caller = i
		for _, call := range message.ToolCalls {
			if slices.Contains(unanswered, call.ID) {
				return fmt.Errorf("messages.%d: duplicate tool call id %q", i, call.ID)
			}
			unanswered = append(unanswered, call.ID)
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("messages.%d: an assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'; these have none: %v", caller, unanswered)
	}
	return nil
}

func (m chatMessage) check() error {
	if !slices.Contains([]string{"system", "developer", "user", "assistant", "tool", "function"}, m.Role) {
		return fmt.Errorf("invalid role %q", m.Role)
	}
	if m.ToolCalls != nil && (m.Role != "assistant" || len(m.ToolCalls) == 0) {
		return errors.New("tool_calls must be a non-empty array in an assistant message")
	}
	for i, call := range m.ToolCalls {
		if err := call.check(); err != nil {
			return fmt.Errorf("tool_calls.%d: %w", i, err)
		}
	}
	if m.Role == "assistant" && len(m.Content) == 0 && (m.ToolCalls != nil || m.FunctionCall != nil || m.Refusal != nil || m.Audio != nil) {
		return nil
	}
	if m.Content != nil && len(m.Content) == 0 {
		return errors.New("content: empty array")
	}
	return m.Content.checkParts()
}

func (c chatCall) check() error {
	switch {
	case c.ID == "":
		return errors.New("id is required")
	case c.Type == "custom":
		return nil
	case c.Type != "function":
		return fmt.Errorf("invalid type %q", c.Type)
	case c.Function.Arguments == nil:
		return errors.New("function.arguments is required")
	}
	return CheckFunctionName(c.Function.Name)
}

// CheckMistral is Check for OpenAI's Chat format, with Mistral's two further rules.
func CheckMistral(data []byte) error {
	if err := checkChat(data); err != nil {
		return err
	}
	messages, err := decodeList[chatMessage]("messages", data)
	if err != nil {
		return err
	}
	for i := 1; i < len(messages); i++ {
		if messages[i-1].Role == "tool" && messages[i].Role == "user" {
			return fmt.Errorf("messages.%d: unexpected role 'user' after role 'tool'", i)
		}
	}
	if last := len(messages) - 1; messages[last].Role == "assistant" {
		return fmt.Errorf("messages.%d: expected last role User or Tool but got assistant", last)
	}
	return nil
}
