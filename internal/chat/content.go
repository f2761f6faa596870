package chat

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
)

// fieldsOf reads an object once, where each gjson.Get would read it again.
func fieldsOf(object gjson.Result) fields {
	if !object.IsObject() {
		return nil
	}
	const usual = 3
	all := make(fields, 0, usual)
	for key, value := range object.ForEach {
		all = append(all, field{key.Str, value})
	}
	return all
}

type field struct {
	name  string
	value gjson.Result
}

type fields []field

func (all fields) get(name string) gjson.Result {
	for _, f := range all {
		if f.name == name {
			return f.value
		}
	}
	return gjson.Result{}
}

// except returns the JSON of the other fields' values.
func (all fields) except(names ...string) []string {
	var values []string
	for _, f := range all {
		if f.value.Type != gjson.Null && f.name != cacheMark && !slices.Contains(names, f.name) {
			values = append(values, f.value.Raw)
		}
	}
	return values
}

// readRole takes the role from among those of a format.
func readRole(name string, allowed ...string) (Role, error) {
	switch {
	case !slices.Contains(allowed, name):
		return "", fault.Field("role", "must be one of %s, and is %.40q", strings.Join(allowed, ", "), name)
	case name == "developer":
		return System, nil
	case name == "function":
		return ToolRole, nil
	}
	return Role(name), nil
}

// blockReader reads a block that is particular to a format, if it is one.
type blockReader func(block fields, path string) (part Part, known bool, err error)

// readContent reads a text or a list of blocks. It is lenient about which
// format a text or media block is from, as gateways are.
func readContent(content gjson.Result, path string, readOwn blockReader) ([]Part, error) {
	switch {
	case content.Type == gjson.Null:
		return nil, nil
	case content.Type == gjson.String:
		return []Part{{Kind: Text, Text: content.Str, path: path}}, nil
	case !content.IsArray():
		return nil, fault.Field(fieldPath(path), "must be text, a list of parts or null")
	}
	var parts []Part
	for _, block := range content.ForEach {
		part, err := readBlock(block, path+"."+strconv.Itoa(len(parts)), readOwn)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func readBlock(value gjson.Result, path string, readOwn blockReader) (Part, error) {
	if value.Type == gjson.String {
		return Part{Kind: Text, Text: value.Str, path: path}, nil
	}
	block := fieldsOf(value)
	part := Part{Kind: Unknown, raw: value.Raw, path: path}
	switch kind, text := block.get("type").Str, block.get("text"); {
	case strings.HasSuffix(kind, "text") && text.Type == gjson.String:
		return Part{Kind: Text, Text: text.Str, path: path + ".text"}, nil
	case kind == "redacted_thinking", kind == "thinking" && !block.get("thinking").IsArray():
		part.Kind, part.Text = Reasoning, block.get("thinking").Str
	case isMedia(kind, block.get("source").Get("type").Str):
		part.Kind, part.File = Media, readFile(value, kind)
	case readOwn != nil:
		if own, known, err := readOwn(block, path); known || err != nil {
			if own.Kind == ToolCall {
				own.raw = value.Raw
			}
			return own, err
		}
	}
	return part, nil
}

// fieldPath writes content.2.text as content[2].text, for an error.
func fieldPath(path string) string {
	var written strings.Builder
	for i, key := range strings.Split(path, ".") {
		switch _, err := strconv.Atoi(key); {
		case err == nil:
			written.WriteString("[" + key + "]")
		case i > 0:
			written.WriteString("." + key)
		default:
			written.WriteString(key)
		}
	}
	return written.String()
}

// hasBlock reports whether a message's content has a block that passes a test.
func hasBlock(message gjson.Result, test func(kind string, block gjson.Result) bool) bool {
	if content := message.Get("content"); content.IsArray() {
		for _, block := range content.ForEach {
			if test(block.Get("type").Str, block) {
				return true
			}
		}
	}
	return false
}

// writeContent writes texts and media: as one string if there is no media.
func writeContent(parts []Part, textPart func(string) string, mediaPart func(*File) string) string {
	if !slices.ContainsFunc(parts, func(p Part) bool { return p.Kind == Media }) {
		return quote(JoinText(parts))
	}
	return array(writeBlocks(parts, textPart, mediaPart))
}

// writeBlocks leaves out blank texts, which Anthropic refuses.
func writeBlocks(parts []Part, textPart func(string) string, mediaPart func(*File) string) []string {
	var blocks []string
	for _, p := range parts {
		switch {
		case p.Kind == Text && strings.TrimSpace(p.Text) != "":
			blocks = append(blocks, textPart(p.Text))
		case p.Kind == Media && p.File.isPortable():
			blocks = append(blocks, mediaPart(p.File))
		case p.Kind == Media:
			blocks = append(blocks, textPart("["+p.File.Noun()+"]"))
		}
	}
	return blocks
}

// turn is neighbouring messages that a format may write as one.
type turn struct {
	role Role
	// content holds the texts and the media.
	content, calls, results []Part
}

// turnsOf joins the items of one reply, and results with the user's words after them.
func turnsOf(messages []Message) []turn {
	var turns []turn
	for _, m := range messages {
		role := m.Role
		if role == ToolRole {
			role = User
		}
		last := len(turns) - 1
		if last < 0 || turns[last].role != role || role == System || role == User && len(turns[last].content) > 0 {
			turns, last = append(turns, turn{role: role}), last+1
		}
		t := &turns[last]
		for _, p := range m.Parts {
			switch p.Kind {
			case Text, Media:
				t.content = append(t.content, p)
			case ToolCall:
				t.calls = append(t.calls, p)
			case ToolResult:
				t.results = append(t.results, p)
			}
		}
	}
	return turns
}

// mixedFormats refuses a call or a result that is written as another format does.
func mixedFormats(path string, is, not Format) error {
	return fault.Field(fieldPath(path), "is of the %s format, but the list is of the %s format", is, not)
}
