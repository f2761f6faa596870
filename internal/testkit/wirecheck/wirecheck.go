// Package wirecheck refuses the message lists that real providers refuse.
//
// It checks the codecs of package chat, so it must share no code with them.
package wirecheck

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
)

// The formats that Check knows.
const (
	OpenAI    = "openai"
	Responses = "responses"
	Anthropic = "anthropic"
)

// Check reports the first structural fault in messages, the JSON array of a request's
// messages or input items. The error names the message by its index from 0.
func Check(format string, messages []byte) error {
	switch format {
	case OpenAI:
		return checkChat(messages)
	case Responses:
		return checkResponses(messages)
	case Anthropic:
		return checkAnthropic(messages)
	}
	return fmt.Errorf("wirecheck: unknown format %q", format)
}

var functionName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// CheckFunctionName applies OpenAI's rule for the name of a function.
func CheckFunctionName(name string) error {
	if !functionName.MatchString(name) {
		return fmt.Errorf("function name %q does not match the pattern %s", name, functionName)
	}
	return nil
}

// decodeList decodes a non-empty array. field is the array's name in a request.
func decodeList[T any](field string, data []byte) ([]T, error) {
	var raw []json.RawMessage
	if err := json.Unmarshal(data, &raw); err != nil {
		return nil, fmt.Errorf("%s: expected an array: %w", field, err)
	}
	if len(raw) == 0 {
		return nil, fmt.Errorf("%s: at least one message is required", field)
	}
	list := make([]T, len(raw))
	for i := range raw {
		if err := json.Unmarshal(raw[i], &list[i]); err != nil {
			return nil, fmt.Errorf("%s.%d: %w", field, i, err)
		}
	}
	return list, nil
}

// content is a string or a list of blocks. A string decodes as one text block,
// and null as a nil list.
type content []block

// block has the fields that the rules read, in any format.
type block struct {
	Type         string          `json:"type"`
	Text         *string         `json:"text"`
	ID           string          `json:"id"`
	Name         string          `json:"name"`
	Input        json.RawMessage `json:"input"`
	ToolUseID    string          `json:"tool_use_id"`
	Content      json.RawMessage `json:"content"`
	Signature    string          `json:"signature"`
	CacheControl any             `json:"cache_control"`

	wasString bool
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{Type: "text", Text: new(string), wasString: true}}
	return json.Unmarshal(data, (*c)[0].Text)
}

// checkParts holds what both of OpenAI's formats ask of a list of parts.
func (c content) checkParts() error {
	if c == nil {
		return errors.New("content: expected a string or an array, got null")
	}
	for i, part := range c {
		switch part.Type {
		case "":
			return fmt.Errorf("content.%d: type is required", i)
		case "text", "input_text", "output_text":
			if part.Text == nil {
				return fmt.Errorf("content.%d: text is required", i)
			}
		case "tool_use", "tool_result":
			return fmt.Errorf("content.%d: invalid type %q", i, part.Type)
		}
	}
	return nil
}
