package chat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
)

// Format is a wire format.
type Format string

// The formats.
const (
	OpenAI    Format = "openai"
	Responses Format = "responses"
	Anthropic Format = "anthropic"
)

// Formats lists them all.
var Formats = []Format{OpenAI, Responses, Anthropic}

// codec is what is particular to one format.
type codec interface {
	// shows reports whether a message has something that only this format has.
	shows(message gjson.Result) bool
	read(message gjson.Result) (Message, error)
	// write gives the JSON of neighbouring messages that this format didn't read.
	write(messages []Message) []string
	// textPart gives the JSON of a text in a list of parts, from the user or a tool.
	textPart(text string) string
	writeTool(Tool) string
}

func (f Format) codec() codec {
	switch f {
	case Responses:
		return responses{}
	case Anthropic:
		return anthropic{}
	}
	return openai{}
}

// ParseFormat reads a format's name. "chat" is another name for "openai".
func ParseFormat(name string) (Format, error) {
	switch f := Format(name); f {
	case OpenAI, Responses, Anthropic:
		return f, nil
	case "chat":
		return OpenAI, nil
	}
	return "", fault.Field("format", "must be openai, responses or anthropic, and is %.40q", name)
}

// Split checks that list is a JSON array, and returns its elements.
func Split(list []byte) ([]string, error) {
	if !json.Valid(list) {
		var syntax *json.SyntaxError
		if err := json.Unmarshal(list, new(json.RawMessage)); errors.As(err, &syntax) {
			return nil, fault.Field("messages", "isn't JSON: %v, at byte %d", err, syntax.Offset)
		}
	}
	parsed := gjson.ParseBytes(list)
	if !parsed.IsArray() {
		return nil, fault.Field("messages", "must be a JSON array")
	}
	var elements []string
	for _, element := range parsed.ForEach {
		elements = append(elements, element.Raw)
	}
	return elements, nil
}

// SplitAfter is Split for a list that may start with known messages, which it
// compares instead of reading them again.
func SplitAfter(known []Message, list []byte) ([]string, error) {
	const space = " \t\r\n"
	elements, rest, separator := make([]string, 0, len(known)+2), bytes.TrimLeft(list, space), byte('[')
	for _, m := range known {
		if len(rest) == 0 || rest[0] != separator {
			break
		}
		next := bytes.TrimLeft(rest[1:], space)
		if len(next) < len(m.Raw) || string(next[:len(m.Raw)]) != m.Raw {
			break
		}
		elements, rest, separator = append(elements, m.Raw), bytes.TrimLeft(next[len(m.Raw):], space), ','
	}
	if len(elements) > 0 {
		// One element stands for the known ones. An error is found again below, at its own offset.
		if more, err := Split(append([]byte("[{}"), rest...)); err == nil {
			return append(elements, more[1:]...), nil
		}
	}
	return Split(list)
}

// Detect returns the format that the first telling message or tool is in. It
// returns "" for plain texts, which all the formats write alike.
func Detect(messages, tools []string) Format {
	for _, raw := range messages {
		message := gjson.Parse(raw)
		for _, f := range Formats {
			if f.codec().shows(message) {
				return f
			}
		}
	}
	for _, raw := range tools {
		switch tool := gjson.Parse(raw); {
		case tool.Get("function").Exists():
			return OpenAI
		case tool.Get("input_schema").Exists():
			return Anthropic
		case tool.Get("type").Str == "function":
			return Responses
		}
	}
	return ""
}

// Read reads a JSON array of messages. An error names the message.
func (f Format) Read(list []byte) ([]Message, error) {
	elements, err := Split(list)
	if err != nil {
		return nil, err
	}
	return f.ReadEach(elements)
}

// ReadEach reads messages that are each valid JSON.
func (f Format) ReadEach(elements []string) ([]Message, error) {
	messages := make([]Message, len(elements))
	for i, raw := range elements {
		var err error
		switch {
		case !gjson.Parse(raw).IsObject():
			err = fault.Field(messagePath(i), "must be an object")
		case !utf8.ValidString(raw):
			err = fault.Field(messagePath(i), "isn't valid UTF-8")
		default:
			messages[i], err = f.read(raw)
			err = fault.Under(messagePath(i), err)
		}
		if err != nil {
			return nil, err
		}
	}
	return messages, nil
}

func (f Format) read(raw string) (Message, error) {
	m, err := f.codec().read(gjson.Parse(raw))
	m.Raw, m.Format = raw, f
	return m, err
}

// reread reads JSON that this package has written.
func (f Format) reread(raw string) Message {
	m, _ := f.read(raw)
	return m
}

func messagePath(i int) string { return fmt.Sprintf("messages[%d]", i) }

// Convert returns the messages in this format. Those that it read stay as they
// are. The others are written from their parts, without the reasoning and the
// unknown blocks that only their own provider understands. A system message
// stays in the list, though Anthropic takes the leading ones in a field.
func (f Format) Convert(messages []Message) []Message {
	converted := make([]Message, 0, len(messages))
	for len(messages) > 0 {
		foreign := 0
		for foreign < len(messages) && messages[foreign].Format != f {
			foreign++
		}
		if foreign == 0 {
			converted, messages = append(converted, messages[0]), messages[1:]
			continue
		}
		for _, raw := range f.codec().write(messages[:foreign]) {
			converted = append(converted, f.reread(raw))
		}
		messages = messages[foreign:]
	}
	return converted
}

// Write returns the JSON array of the messages, converted to this format.
func (f Format) Write(messages []Message) []byte {
	messages = f.Convert(messages)
	size := len("[]")
	for _, m := range messages {
		size += len(m.Raw) + 1
	}
	list := append(make([]byte, 0, size), '[')
	for i, m := range messages {
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, m.Raw...)
	}
	return append(list, ']')
}

// Tool is a function that a model may call.
type Tool struct {
	Name, Description string
	// Parameters is a JSON Schema. Default: an object with no properties.
	Parameters string
}

// WriteTool returns a tool's definition as JSON.
func (f Format) WriteTool(t Tool) string {
	if t.Parameters == "" {
		t.Parameters = `{"type":"object","properties":{}}`
	}
	return f.codec().writeTool(t)
}

// ToolName returns the name in a tool's definition, in any format.
func ToolName(definition string) string {
	if name := gjson.Get(definition, "function.name"); name.Exists() {
		return name.Str
	}
	return gjson.Get(definition, "name").Str
}

// toolFields are what every format says of a tool, with the schema under its own key.
func toolFields(t Tool, schemaKey string) []string {
	fields := []string{"name", quote(t.Name)}
	if t.Description != "" {
		fields = append(fields, "description", quote(t.Description))
	}
	return append(fields, schemaKey, t.Parameters)
}

// quote writes a JSON string.
func quote(text string) string { return CompactJSON(text) }

// EncodeJSON writes a value on one line with sorted keys, and leaves <, > and & as they are.
func EncodeJSON(value any) (string, error) {
	var written strings.Builder
	encoder := json.NewEncoder(&written)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(written.String(), "\n"), err
}

// CompactJSON is [EncodeJSON], with "" for a value that has no JSON, as NaN has none.
func CompactJSON(value any) string {
	text, _ := EncodeJSON(value)
	return text
}

// object writes keys and their JSON values, in order.
func object(pairs ...string) string {
	fields := make([]string, 0, len(pairs)/2)
	for i := 0; i < len(pairs); i += 2 {
		fields = append(fields, `"`+pairs[i]+`":`+pairs[i+1])
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func array(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }
