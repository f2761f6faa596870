package chat

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// cacheMark is the field by which Anthropic's callers place a cache breakpoint.
const cacheMark = "cache_control"

// set and remove can fail only for a path that this package didn't read.
func set(raw, path, value string) string {
	patched, _ := sjson.SetRaw(raw, path, value)
	return patched
}

func remove(raw, path string) string {
	patched, _ := sjson.Delete(raw, path)
	return patched
}

// WithTexts returns the message with other texts in place of some of its texts
// and media. The keys are parts that [Message.All] has yielded.
func (m Message) WithTexts(texts map[*Part]string) Message {
	raw := m.Raw
	for p := range m.All() {
		switch text, replaced := texts[p]; {
		case !replaced:
		case p.Kind == Text:
			raw = set(raw, p.path, quote(text))
		case p.Kind == Media:
			block := m.Format.codec().textPart(text)
			if mark := gjson.Get(p.raw, cacheMark); mark.Exists() {
				block = set(block, cacheMark, mark.Raw)
			}
			raw = set(raw, p.path, block)
		}
	}
	return m.Format.reread(raw)
}

// CanAddText reports whether [Message.WithTextAdded] has a place for a text.
func (m Message) CanAddText() bool { return m.contentPath() != "" }

// contentPath is where the message's last content is: within its last result, if it ends in one.
func (m Message) contentPath() string {
	switch last := len(m.Parts) - 1; {
	case last >= 0 && m.Parts[last].Kind == ToolResult:
		return m.Parts[last].path
	case m.Role == User:
		return "content"
	}
	return ""
}

// WithTextAdded returns a user's or a tool's message with a text at its end.
// Content that is one string stays one, since some servers take nothing else.
func (m Message) WithTextAdded(text string) Message {
	path := m.contentPath()
	content := gjson.Get(m.Raw, path)
	switch {
	case content.IsArray():
		return m.Format.reread(set(m.Raw, path+".-1", m.Format.codec().textPart(text)))
	case content.Str != "":
		text = content.Str + "\n\n" + text
	}
	return m.Format.reread(set(m.Raw, path, quote(text)))
}

// WithTextFirst is [Message.WithTextAdded] at the start of a message that holds no result.
func (m Message) WithTextFirst(text string) Message {
	content := gjson.Get(m.Raw, "content")
	switch {
	case len(m.Parts) > 0 && content.IsArray():
		return m.Format.reread(set(m.Raw, "content", "["+m.Format.codec().textPart(text)+","+content.Raw[1:]))
	case content.Str != "":
		return m.Format.reread(set(m.Raw, "content", quote(text+"\n\n"+content.Str)))
	}
	return m.WithTextAdded(text)
}

// JoinedText returns the text that an added one is joined to, by a blank line.
// It returns false if an added text would be a part of its own.
func (m Message) JoinedText() (string, bool) {
	var last *Part
	for p := range m.All() {
		last = p
	}
	if last == nil || last.Kind != Text || last.path != m.contentPath() {
		return "", false
	}
	return last.Text, last.Text != ""
}

// WithoutReasoning returns a message of a reply that loses its signed reasoning.
// It returns false if nothing is left of it. A Responses item loses its id as
// well, which is refused without the reasoning that came before it.
func (m Message) WithoutReasoning() (Message, bool) {
	if len(m.Parts) > 0 && !slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Kind != Reasoning }) {
		return Message{}, false
	}
	raw := m.Raw
	for _, p := range slices.Backward(m.Parts) {
		if p.Kind == Reasoning {
			raw = remove(raw, p.path)
		}
	}
	if m.Format == Responses {
		raw = remove(raw, "id")
	}
	return m.Format.reread(raw), true
}

// NeedsReasoning reports whether a message is refused without the reasoning
// before it. The call of a tool that OpenAI hosts is, since it must keep its id.
func (m Message) NeedsReasoning() bool {
	if m.Format != Responses || m.Role != Assistant || len(PartsOf(Reasoning, m)) > 0 {
		return false
	}
	return !slices.Contains([]string{"", "message", "function_call", "custom_tool_call"}, gjson.Get(m.Raw, "type").Str)
}

// CacheMark returns the JSON of the message's last cache breakpoint, or "".
func (m Message) CacheMark() string {
	if !strings.Contains(m.Raw, cacheMark) {
		return ""
	}
	marks := gjson.Get(m.Raw, "content.#."+cacheMark).Array()
	if len(marks) == 0 {
		return ""
	}
	return marks[len(marks)-1].Raw
}

// WithCacheMark returns the message with a cache breakpoint on its last block.
func (m Message) WithCacheMark(mark string) Message {
	raw := m.Raw
	if content := gjson.Get(raw, "content"); !content.IsArray() {
		raw = set(raw, "content", array([]string{m.Format.codec().textPart(content.Str)}))
	}
	last := gjson.Get(raw, "content.#").Int() - 1
	return m.Format.reread(set(raw, "content."+CompactJSON(last)+"."+cacheMark, mark))
}

// WithoutMediaData returns the message's JSON with "" in place of each inline
// file's data, and the path to each of those strings, as keys and indexes.
func (m Message) WithoutMediaData() (raw string, paths [][]string) {
	raw = m.Raw
	for p := range m.All() {
		file, path := p.File, p.path
		if p.Kind == Unknown && p.path == "" && m.Role == ToolRole && isMedia(gjson.Get(p.raw, "type").Str, "") {
			file, path = readFile(gjson.Parse(p.raw), ""), "output"
		}
		if file != nil && file.Data != "" {
			path += "." + file.dataPath
			raw, paths = set(raw, path, `""`), append(paths, strings.Split(path, "."))
		}
	}
	return raw, paths
}
