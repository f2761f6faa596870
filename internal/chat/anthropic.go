package chat

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// anthropic is the codec of Anthropic's Messages API.
type anthropic struct{}

// Empty stands for a message with no text, where a provider needs one.
const Empty = "[… empty]"

func (anthropic) shows(message gjson.Result) bool {
	return hasBlock(message, func(kind string, block gjson.Result) bool {
		return strings.HasSuffix(kind, "tool_use") || strings.HasSuffix(kind, "tool_result") ||
			(kind == "image" || kind == "document") && block.Get("source").Exists()
	})
}

func (c anthropic) read(message gjson.Result) (Message, error) {
	all := fieldsOf(message)
	if all.get("tool_calls").Type != gjson.Null {
		return Message{}, mixedFormats("tool_calls", OpenAI, Anthropic)
	}
	role, err := readRole(all.get("role").Str, "system", "user", "assistant")
	if err != nil {
		return Message{}, err
	}
	m := Message{Role: role, fields: all.except("role", "content")}
	m.Parts, err = readContent(all.get("content"), "content", func(block fields, path string) (Part, bool, error) {
		switch block.get("type").Str {
		case "tool_use":
			return Part{Kind: ToolCall, ID: block.get("id").Str, Name: block.get("name").Str, Text: block.get("input").Raw}, true, nil
		case "tool_result":
			m.fields = append(m.fields, block.except("type", "content")...)
			parts, err := readContent(block.get("content"), path+".content", nil)
			isError := block.get("is_error").Bool()
			return Part{Kind: ToolResult, ID: block.get("tool_use_id").Str, IsError: isError, Parts: parts, path: path + ".content"}, true, err
		}
		return Part{}, false, nil
	})
	return m, err
}

func (c anthropic) write(messages []Message) []string {
	var written []string
	ids := callIDs{used: map[string]bool{}, open: map[string][]string{}}
	for _, t := range turnsOf(messages) {
		var blocks []string
		for _, result := range t.results {
			fields := []string{"type", `"tool_result"`, "tool_use_id", quote(ids.ofResult(result.ID)), "content", writeContent(result.Parts, c.textPart, c.mediaPart)}
			if result.IsError {
				fields = append(fields, "is_error", "true")
			}
			blocks = append(blocks, object(fields...))
		}
		blocks = append(blocks, writeBlocks(t.content, c.textPart, c.mediaPart)...)
		for _, call := range t.calls {
			blocks = append(blocks, object("type", `"tool_use"`, "id", quote(ids.ofCall(call.ID)), "name", quote(call.Name), "input", c.input(call.Text)))
		}
		if len(blocks) == 0 {
			blocks = []string{c.textPart(Empty)}
		}
		written = append(written, object("role", quote(string(t.role)), "content", array(blocks)))
	}
	return written
}

// callIDs gives calls the ids that Anthropic demands: of a few characters, and each used once.
type callIDs struct {
	used map[string]bool
	// open has the new ids of the calls that wait for results, by their own ids.
	open map[string][]string
}

func (ids callIDs) ofCall(own string) string {
	id := plainID(own)
	for n := len(ids.used); ids.used[id]; n++ {
		id = plainID(own) + "_" + strconv.Itoa(n)
	}
	ids.used[id], ids.open[own] = true, append(ids.open[own], id)
	return id
}

func (ids callIDs) ofResult(own string) string {
	waiting := ids.open[own]
	if len(waiting) == 0 {
		return plainID(own)
	}
	ids.open[own] = waiting[1:]
	return waiting[0]
}

func plainID(id string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z' {
			return r
		}
		return '_'
	}, id)
}

// input wraps arguments that aren't an object, since here they must be one.
func (anthropic) input(arguments string) string {
	arguments = cmp.Or(strings.TrimSpace(arguments), "{}")
	if arguments[0] == '{' && json.Valid([]byte(arguments)) {
		return arguments
	}
	return object("input", quote(arguments))
}

func (anthropic) textPart(text string) string { return openai{}.textPart(text) }

func (anthropic) mediaPart(f *File) string {
	source := object("type", `"base64"`, "media_type", quote(f.Type), "data", quote(f.Data))
	if f.Data == "" {
		source = object("type", `"url"`, "url", quote(f.URL))
	}
	return object("type", quote(string(f.Kind)), "source", source)
}

func (anthropic) writeTool(t Tool) string { return object(toolFields(t, "input_schema")...) }
