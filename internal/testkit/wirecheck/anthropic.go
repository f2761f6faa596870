package wirecheck

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// MaxBreakpoints is how many blocks of an Anthropic request can have cache_control.
const MaxBreakpoints = 4

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

type anthropicMessage struct {
	Role    string  `json:"role"`
	Content content `json:"content"`

	index int
}

func checkAnthropic(data []byte) error {
	messages, err := decodeList[anthropicMessage]("messages", data)
	if err != nil {
		return err
	}
	// The API merges neighbours of one role into a turn.
	var turns []anthropicMessage
	breakpoints := 0
	for i, message := range messages {
		if err := message.check(i == len(messages)-1); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
		if breakpoints += message.Content.breakpoints(); breakpoints > MaxBreakpoints {
			return fmt.Errorf("messages.%d: a maximum of %d blocks with cache_control may be provided", i, MaxBreakpoints)
		}
		if last := len(turns) - 1; last >= 0 && turns[last].Role == message.Role {
			turns[last].Content = append(turns[last].Content, message.Content...)
		} else {
			message.index = i
			turns = append(turns, message)
		}
	}
	if turns[0].Role != "user" {
		return errors.New(`messages.0: the first message must use the "user" role`)
	}
	used := map[string]bool{}
	for i, turn := range turns {
		var next anthropicMessage
		if i+1 < len(turns) {
			next = turns[i+1]
		}
		if i == 0 {
			if err := checkResults(anthropicMessage{}, turn); err != nil {
				return err
			}
		}
		for _, id := range turn.Content.ids("tool_use") {
			if used[id] {
				return fmt.Errorf("messages.%d: `tool_use` ids must be unique: %s", turn.index, id)
			}
			used[id] = true
		}
		if err := checkResults(turn, next); err != nil {
			return err
		}
	}
	return nil
}

// checkResults pairs the calls of one turn with the results that open the next.
func checkResults(turn, next anthropicMessage) error {
	unanswered := turn.Content.ids("tool_use")
	answered, onlyResults := 0, true
	for _, b := range next.Content {
		if b.Type != "tool_result" {
			onlyResults = false
			continue
		}
		at := slices.Index(unanswered, b.ToolUseID)
		if at < 0 {
			return fmt.Errorf("messages.%d: unexpected `tool_use_id` found in `tool_result` blocks: %s. Each `tool_result` block must have a corresponding `tool_use` block in the previous message", next.index, b.ToolUseID)
		}
		if onlyResults {
			unanswered = slices.Delete(unanswered, at, at+1)
			answered++
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after: %s", turn.index, strings.Join(unanswered, ", "))
	}
	if answered > 0 && !onlyResults && turn.Content.awaitsServerTool() {
		return fmt.Errorf("messages.%d: only `tool_result` blocks may follow while a server tool is pending", next.index)
	}
	return nil
}

func (m anthropicMessage) check(isLast bool) error {
	if !slices.Contains([]string{"user", "assistant", "system"}, m.Role) {
		return fmt.Errorf("unexpected role %q", m.Role)
	}
	if len(m.Content) == 0 || m.Content[0].wasString && *m.Content[0].Text == "" {
		if isLast && m.Role == "assistant" {
			return nil
		}
		return errors.New("all messages must have non-empty content except for the optional final assistant message")
	}
	for i, b := range m.Content {
		if err := b.checkAnthropic(m.Role); err != nil {
			return fmt.Errorf("content.%d: %w", i, err)
		}
	}
	return nil
}

var onlyFrom = map[string]string{"tool_use": "assistant", "thinking": "assistant", "redacted_thinking": "assistant", "tool_result": "user"}

func (b block) checkAnthropic(role string) error {
	if want := onlyFrom[b.Type]; want != "" && role != want {
		return fmt.Errorf("`%s` blocks can only be in `%s` messages", b.Type, want)
	}
	switch b.Type {
	case "", "input_text", "output_text", "image_url", "input_image":
		return fmt.Errorf("invalid type %q", b.Type)
	case "text":
		if b.Text == nil || strings.TrimSpace(*b.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
	case "thinking", "redacted_thinking":
		if b.Type == "thinking" && b.Signature == "" {
			return errors.New("thinking.signature: field required")
		}
		if b.CacheControl != nil {
			return errors.New("cache_control: extra inputs are not permitted")
		}
	case "tool_use":
		if !toolUseID.MatchString(b.ID) || b.Name == "" {
			return fmt.Errorf("tool_use needs a name, and an id that matches %s", toolUseID)
		}
		if len(b.Input) == 0 || b.Input[0] != '{' {
			return errors.New("tool_use.input: input should be a valid dictionary")
		}
	case "tool_result":
		return b.checkResultContent()
	}
	return nil
}

func (b block) checkResultContent() error {
	inner, err := b.resultContent()
	if err != nil {
		return fmt.Errorf("tool_result.content: %w", err)
	}
	for i, part := range inner {
		// A result may be an empty string, but not an empty block.
		if err := part.checkAnthropic("tool"); err != nil && !part.wasString {
			return fmt.Errorf("tool_result.content.%d: %w", i, err)
		}
	}
	return nil
}

func (b block) resultContent() (inner content, err error) {
	if b.Type == "tool_result" && b.Content != nil {
		err = json.Unmarshal(b.Content, &inner)
	}
	return inner, err
}

func (c content) ids(blockType string) (ids []string) {
	for _, b := range c {
		if b.Type == blockType {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func (c content) awaitsServerTool() bool {
	return slices.ContainsFunc(c.ids("server_tool_use"), func(id string) bool {
		return !slices.ContainsFunc(c, func(b block) bool { return b.ToolUseID == id })
	})
}

func (c content) breakpoints() (count int) {
	for _, b := range c {
		if b.CacheControl != nil {
			count++
		}
		inner, _ := b.resultContent()
		count += inner.breakpoints()
	}
	return count
}
