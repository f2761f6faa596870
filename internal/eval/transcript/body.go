package transcript

import (
	"slices"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/lineval/lineval/internal/chat"
)

// Body writes the preamble and the messages after it as a request in a format.
// What is already in that format stays byte for byte.
func (p Preamble) Body(format chat.Format, model string, later []chat.Message) []byte {
	// Setting a plain key can't fail.
	body := []byte("{}")
	setRaw := func(key, value string) { body, _ = sjson.SetRawBytes(body, key, []byte(value)) }
	setText := func(key, text string) { body, _ = sjson.SetBytes(body, key, text) }
	systemKey, listKey := "system", "messages"
	if format == chat.Responses {
		systemKey, listKey = "instructions", "input"
	}
	if model != "" {
		setText("model", model)
	}
	messages, tools := slices.Concat(p.Messages, later), p.Tools
	if format != p.Format {
		messages, tools = slices.Concat(p.SystemMessages(), messages), nil
		for _, raw := range p.Tools {
			tools = append(tools, format.WriteTool(ReadTool(raw)))
		}
	} else if p.System != "" {
		setRaw(systemKey, p.System)
	}
	if format == chat.Anthropic && (format != p.Format || p.System == "") {
		var texts []string
		for ; len(messages) > 0 && messages[0].Role == chat.System; messages = messages[1:] {
			texts = append(texts, messages[0].Text())
		}
		if len(texts) > 0 {
			setText(systemKey, strings.Join(texts, "\n\n"))
		}
	}
	if len(tools) > 0 {
		setRaw("tools", "["+strings.Join(tools, ",")+"]")
	}
	setRaw(listKey, string(format.Write(messages)))
	return body
}
