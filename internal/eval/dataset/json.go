package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/textfile"
)

// A value is a piece of valid JSON, and the line on which it starts.
type value struct {
	line int
	text string
}

// A member is an object's field or, with no name, an array's element.
type member struct {
	name string
	value
}

// readJSON reads objects one after another, an array of them, or an object
// around one such array.
func readJSON(text, leadField string) ([]row, error) {
	values, err := topValues(withoutNaN(text))
	if err != nil {
		return nil, err
	}
	if len(values) == 1 {
		values = unwrap(values[0], leadField)
	}
	rows := make([]row, len(values))
	for i, v := range values {
		if rows[i], err = objectRow(v); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// withoutNaN puts null for NaN and Infinity, which Python writes and JSON lacks.
func withoutNaN(text string) string {
	if !strings.Contains(text, "NaN") && !strings.Contains(text, "Infinity") {
		return text
	}
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\bNaN\b|-?\bInfinity\b`).ReplaceAllStringFunc(text, func(token string) string {
		if token[0] == '"' {
			return token
		}
		return "null"
	})
}

func topValues(text string) ([]value, error) {
	var values []value
	line := 1
	for {
		// A byte-order mark is left where files were joined end to end.
		rest := strings.TrimLeft(text, " \t\r\n\uFEFF")
		line += textfile.LineEnds(text[:len(text)-len(rest)])
		if rest == "" {
			return values, nil
		}
		var raw json.RawMessage
		if err := json.NewDecoder(strings.NewReader(rest)).Decode(&raw); err != nil {
			return nil, syntaxError(err, rest, line)
		}
		values = append(values, value{line, rest[:len(raw)]})
		line += textfile.LineEnds(rest[:len(raw)])
		text = rest[len(raw):]
	}
}

func syntaxError(err error, text string, line int) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d: the JSON that starts here is never closed", line)
	}
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return fmt.Errorf("line %d: %w", line, err)
	}
	at := max(int(syntax.Offset)-1, 0)
	cause := err.Error()
	switch rest := text[at:]; {
	case strings.HasPrefix(rest, "/"), strings.HasPrefix(rest, "#"):
		cause = "JSON has no comments"
	case strings.HasPrefix(rest, "'"):
		cause = "JSON takes double quotes, not single ones"
	case strings.IndexAny(rest, "}]") == 0 && strings.HasSuffix(strings.TrimSpace(text[:at]), ","):
		cause = "JSON takes no comma after the last item"
	}
	if found := line + textfile.LineEnds(text[:at]); found != line {
		return fmt.Errorf("line %d: not valid JSON (in the value that starts on line %d): %s", found, line, cause)
	}
	return fmt.Errorf("line %d: not valid JSON: %s", line, cause)
}

// unwrap returns the samples in a file that is one JSON value.
func unwrap(whole value, leadField string) []value {
	if whole.text[0] == '{' {
		var arrays []value
		for _, m := range whole.members() {
			if column([]string{m.name}, leadField) == 0 {
				return []value{whole}
			}
			if m.text[0] == '[' && strings.HasPrefix(strings.TrimSpace(m.text[1:]), "{") {
				arrays = append(arrays, m.value)
			}
		}
		if len(arrays) == 1 {
			whole = arrays[0]
		}
	}
	if whole.text[0] != '[' {
		return []value{whole}
	}
	var elements []value
	for _, m := range whole.members() {
		elements = append(elements, m.value)
	}
	return elements
}

// members takes an object or array apart. It is valid JSON, so nothing can fail.
func (v value) members() []member {
	decoder := json.NewDecoder(strings.NewReader(v.text))
	_, _ = decoder.Token()
	var members []member
	line, counted := v.line, 0
	for decoder.More() {
		var name string
		if v.text[0] == '{' {
			key, _ := decoder.Token()
			name, _ = key.(string)
		}
		var raw json.RawMessage
		_ = decoder.Decode(&raw)
		end := int(decoder.InputOffset())
		start := end - len(raw)
		line += textfile.LineEnds(v.text[counted:start])
		counted = start
		members = append(members, member{name, value{line, v.text[start:end]}})
	}
	return members
}

func objectRow(v value) (row, error) {
	if v.text[0] != '{' {
		return row{}, fmt.Errorf("line %d: a sample is a JSON object, not %.40q", v.line, v.text)
	}
	var fields []member
	for _, m := range v.members() {
		if m.name == "vars" && m.text[0] == '{' { // As in the Sample message.
			fields = append(fields, m.members()...)
		} else {
			fields = append(fields, m)
		}
	}
	r := row{line: v.line}
	for _, m := range fields {
		if slices.Contains(r.names, m.name) {
			return row{}, fmt.Errorf("line %d: the field %q is given twice", m.line, m.name)
		}
		if m.text != "null" {
			r.add(m.name, m.value)
		}
	}
	return r, nil
}

// asText gives a string's content and anything else as JSON, so that a number
// keeps every digit.
func (v value) asText() string {
	if v.text[0] == '"' {
		var text string
		_ = json.Unmarshal([]byte(v.text), &text)
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, []byte(v.text))
	return withoutUnicodeEscapes(compact.String())
}

// escapes matches an escaped backslash too, so that a "u" after one is left alone.
var escapes = regexp.MustCompile(`\\\\|(?i:\\u(?:00[89a-f][0-9a-f]|0[1-9a-f][0-9a-f]{2}|[1-9a-f][0-9a-f]{3}))+`)

// withoutUnicodeEscapes writes what isn't ASCII as it is, since a model may be shown
// this JSON, and writers differ in whether they escape it.
func withoutUnicodeEscapes(text string) string {
	return escapes.ReplaceAllStringFunc(text, func(escaped string) string {
		if escaped == `\\` {
			return escaped
		}
		return value{text: `"` + escaped + `"`}.asText()
	})
}
