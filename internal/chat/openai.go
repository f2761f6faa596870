package chat

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
)

// openai is the codec of OpenAI's Chat Completions, which many others speak too.
type openai struct{}

func (openai) shows(message gjson.Result) bool {
	for _, f := range fieldsOf(message) {
		switch {
		case f.value.Type == gjson.Null:
		case f.name == "tool_calls", f.name == "reasoning_content", f.name == "role" && (f.value.Str == "tool" || f.value.Str == "function"):
			return true
		}
	}
	return hasBlock(message, func(kind string, _ gjson.Result) bool { return kind == "image_url" || kind == "file" })
}

func (openai) read(message gjson.Result) (Message, error) {
	all := fieldsOf(message)
	if kind := all.get("type").Str; kind != "" && !all.get("role").Exists() {
		return Message{}, mixedFormats("type", Responses, OpenAI)
	}
	role, err := readRole(all.get("role").Str, "system", "developer", "user", "assistant", "tool", "function")
	if err != nil {
		return Message{}, err
	}
	m := Message{Role: role, fields: all.except("role", "content", "thinking_blocks")}
	m.Parts, err = readContent(all.get("content"), "content", func(block fields, path string) (Part, bool, error) {
		if kind := block.get("type").Str; kind == "tool_use" || kind == "tool_result" {
			return Part{}, false, mixedFormats(path, Anthropic, OpenAI)
		}
		return Part{}, false, nil
	})
	if err != nil {
		return m, err
	}
	if all.get("role").Str == "tool" {
		m.Parts = []Part{{Kind: ToolResult, ID: all.get("tool_call_id").String(), Parts: m.Parts, path: "content"}}
	}
	// Gateways carry Claude's signed thinking in this field.
	if blocks := all.get("thinking_blocks"); blocks.Type != gjson.Null {
		m.Parts = append(m.Parts, Part{Kind: Reasoning, raw: blocks.Raw, path: "thinking_blocks"})
	}
	calls := all.get("tool_calls")
	if calls.Type == gjson.Null || role != Assistant {
		return m, nil
	}
	if !calls.IsArray() {
		return m, fault.Field("tool_calls", "must be a list")
	}
	for i, call := range calls.Array() {
		if !call.IsObject() {
			return m, fault.Field(fmt.Sprintf("tool_calls[%d]", i), "must be an object")
		}
		tool := fieldsOf(firstOf(call, "function", "custom"))
		arguments := cmp.Or(tool.get("arguments").String(), tool.get("input").String())
		m.Parts = append(m.Parts, Part{Kind: ToolCall, ID: call.Get("id").String(), Name: tool.get("name").Str, Text: arguments})
	}
	return m, nil
}

// firstOf returns the first of these paths that has a value.
func firstOf(value gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if found := value.Get(path); found.Type != gjson.Null {
			return found
		}
	}
	return gjson.Result{}
}

func (c openai) write(messages []Message) []string {
	var written []string
	for _, t := range turnsOf(messages) {
		// A tool's message holds only text, so its media follows as the user's.
		var media []Part
		for _, result := range t.results {
			written = append(written, object("role", `"tool"`, "tool_call_id", quote(result.ID), "content", quote(JoinText(result.Parts))))
			media = append(media, PartsOf(Media, Message{Parts: result.Parts})...)
		}
		content := slices.Concat(media, t.content)
		fields := []string{"role", quote(string(t.role)), "content", writeContent(content, c.textPart, c.mediaPart)}
		switch {
		case len(t.calls) > 0:
			if JoinText(content) == "" {
				fields[3] = "null"
			}
			written = append(written, object(append(fields, "tool_calls", c.writeCalls(t.calls))...))
		case len(content) > 0:
			written = append(written, object(fields...))
		}
	}
	return written
}

func (openai) writeCalls(calls []Part) string {
	written := make([]string, len(calls))
	for i, call := range calls {
		function := object("name", quote(call.Name), "arguments", quote(call.Text))
		written[i] = object("id", quote(call.ID), "type", `"function"`, "function", function)
	}
	return array(written)
}

func (openai) textPart(text string) string { return object("type", `"text"`, "text", quote(text)) }

func (openai) mediaPart(f *File) string {
	if f.Kind == Document {
		return object("type", `"file"`, "file", object("filename", `"file.pdf"`, "file_data", quote(f.url())))
	}
	return object("type", `"image_url"`, "image_url", object("url", quote(f.url())))
}

func (openai) writeTool(t Tool) string {
	return object("type", `"function"`, "function", object(toolFields(t, "parameters")...))
}
