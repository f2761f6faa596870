package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// responses is the codec of the input items of OpenAI's Responses API.
type responses struct{}

func (responses) shows(message gjson.Result) bool {
	// Anthropic's replies have a type and a role too, and callers may append them whole.
	if message.Get("type").Str != "" && !message.Get("role").Exists() {
		return true
	}
	return hasBlock(message, func(kind string, _ gjson.Result) bool {
		return slices.Contains([]string{"input_text", "output_text", "input_image", "input_file"}, kind)
	})
}

func (c responses) read(item gjson.Result) (Message, error) {
	all := fieldsOf(item)
	kind, callID := all.get("type").Str, all.get("call_id").Str
	whole := Part{Kind: Unknown, raw: item.Raw}
	switch {
	case kind == "" || kind == "message":
		return c.readMessage(all)
	case kind == "reasoning":
		whole.Kind = Reasoning
		for _, text := range item.Get("summary.#.text").ForEach {
			whole.Text += text.Str
		}
		return Message{Role: Assistant, Parts: []Part{whole}}, nil
	case strings.HasSuffix(kind, "_output") && (callID != "" || kind == "function_call_output"):
		return c.readResult(all, callID)
	case strings.HasSuffix(kind, "_call") && (callID != "" || kind == "function_call"):
		// A built-in tool, such as a shell, has no name but its type.
		name := cmp.Or(all.get("name").Str, strings.TrimSuffix(kind, "_call"))
		call := Part{Kind: ToolCall, ID: callID, Name: name, Text: firstOf(item, "arguments", "input", "action", "actions", "operation").String()}
		return Message{Role: Assistant, Parts: []Part{call}, fields: all.except("type", "id", "status")}, nil
	case strings.HasSuffix(kind, "_call"), strings.HasSuffix(kind, "_output"), kind == "mcp_approval_request":
		return Message{Role: Assistant, Parts: []Part{whole}}, nil
	case kind == "mcp_approval_response":
		return Message{Role: ToolRole, Parts: []Part{whole}}, nil
	}
	return Message{Role: System, Parts: []Part{whole}}, nil
}

func (responses) readMessage(all fields) (Message, error) {
	if all.get("tool_calls").Type != gjson.Null {
		return Message{}, mixedFormats("tool_calls", OpenAI, Responses)
	}
	role, err := readRole(all.get("role").Str, "system", "developer", "user", "assistant")
	if err != nil {
		return Message{}, err
	}
	parts, err := readContent(all.get("content"), "content", nil)
	return Message{Role: role, Parts: parts, fields: all.except("type", "id", "status", "role", "content")}, err
}

func (responses) readResult(all fields, callID string) (Message, error) {
	result := Part{Kind: ToolResult, ID: callID, IsError: all.get("status").Str == "failed", path: "output"}
	var err error
	switch output := all.get("output"); {
	case output.IsObject():
		// A screenshot that answers a computer call can't be replaced by text.
		result.Parts, result.path = []Part{{Kind: Unknown, raw: output.Raw}}, ""
	case all.get("type").Str == "shell_call_output" && output.IsArray():
		result.Parts, result.path = readShellOutput(output), ""
	default:
		result.Parts, err = readContent(output, "output", nil)
	}
	return Message{Role: ToolRole, Parts: []Part{result}, fields: all.except("type", "id", "status", "output")}, err
}

func readShellOutput(commands gjson.Result) []Part {
	var parts []Part
	for index, command := range commands.ForEach {
		for _, f := range fieldsOf(command) {
			part := Part{Kind: Unknown, raw: f.value.Raw}
			if (f.name == "stdout" || f.name == "stderr") && f.value.Type == gjson.String {
				part = Part{Kind: Text, Text: f.value.Str, path: "output." + index.String() + "." + f.name}
			}
			parts = append(parts, part)
		}
	}
	return parts
}

func (c responses) write(messages []Message) []string {
	var written []string
	for _, t := range turnsOf(messages) {
		for _, result := range t.results {
			output := writeContent(result.Parts, c.textPart, c.mediaPart)
			written = append(written, object("type", `"function_call_output"`, "call_id", quote(result.ID), "output", output))
		}
		if content := writeContent(t.content, c.textPart, c.mediaPart); len(t.content) > 0 && (content != `""` || len(t.calls) == 0) {
			written = append(written, object("role", quote(string(t.role)), "content", content))
		}
		for _, call := range t.calls {
			written = append(written, object("type", `"function_call"`, "call_id", quote(call.ID), "name", quote(call.Name), "arguments", quote(call.Text)))
		}
	}
	return written
}

func (responses) textPart(text string) string {
	return object("type", `"input_text"`, "text", quote(text))
}

func (responses) mediaPart(f *File) string {
	if f.Kind == Document {
		return object("type", `"input_file"`, "filename", `"file.pdf"`, "file_data", quote(f.url()))
	}
	return object("type", `"input_image"`, "image_url", quote(f.url()), "detail", `"auto"`)
}

// writeTool turns strict off, since here it is on by default and refuses optional properties.
func (responses) writeTool(t Tool) string {
	return object(slices.Concat([]string{"type", `"function"`}, toolFields(t, "parameters"), []string{"strict", "false"})...)
}
