// Package logs reads conversations from the files that agents leave: JSON or JSONL
// in any of the three wire formats, and Claude Code's own logs.
package logs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/textfile"
	"github.com/lineval/lineval/internal/chat"
)

// Log is one conversation, whose calls and results pair.
type Log struct {
	Format   chat.Format
	Messages []chat.Message
	// System is the JSON of a system prompt that stands outside the list, or "".
	System string
	// Tools has the JSON of each definition.
	Tools []string
	// Model is "" if the log doesn't name one.
	Model string
	// Usage has the JSON of each `usage` that the log records, by the index of its reply.
	Usage map[int]string
	// Path is for the caller to set: the file that it was read from.
	Path string
}

// value is a JSON value, and its offset in the file.
type value struct {
	gjson.Result
	at int
}

func (v value) get(key string) value {
	inner := v.Get(key)
	return value{inner, v.at + inner.Index}
}

func (v value) elements() (all []value) {
	// Parsed afresh, the offsets count from the array's start.
	for _, element := range gjson.Parse(v.Raw).ForEach {
		all = append(all, value{gjson.Parse(element.Raw), v.at + element.Index})
	}
	return all
}

// file is the text that is being read.
type file string

func (f file) errorAt(offset int, format string, args ...any) error {
	return fault.New(fault.Invalid, "BAD_LOG", "line %d: %s", textfile.Line(string(f), offset), fmt.Sprintf(format, args...))
}

// Read returns a file's conversations, of which there is at least one. The file holds
// messages, lists of them, or requests with a list in "messages" or "input": one
// after another, or in an array. An error names the line.
func Read(data []byte) ([]Log, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	f := file(text)
	values, err := f.values()
	if err != nil {
		return nil, err
	}
	if len(values) == 1 && values[0].IsArray() {
		values = values[0].elements()
	}
	var logs []Log
	switch {
	case slices.ContainsFunc(values, isClaudeCode):
		logs, err = f.claudeCode(values)
	case len(values) > 0 && (values[0].IsArray() || listIn(values[0]).IsArray()):
		logs, err = f.requests(values)
	default:
		logs = make([]Log, 1)
		logs[0], err = f.read(Log{}, values)
	}
	if logs = slices.DeleteFunc(logs, func(l Log) bool { return len(l.Messages) == 0 }); err == nil && len(logs) == 0 {
		err = fault.New(fault.Invalid, "BAD_LOG", "the file holds no messages")
	}
	if err != nil {
		return nil, err
	}
	return logs, nil
}

// values reads JSON and JSONL alike, as values that follow one another.
func (f file) values() (all []value, err error) {
	decoder := json.NewDecoder(strings.NewReader(string(f)))
	for {
		var raw json.RawMessage
		start := len(f) - len(strings.TrimLeft(string(f[decoder.InputOffset():]), " \t\r\n"))
		switch err := decoder.Decode(&raw); {
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil:
			return nil, f.notJSON(start, len(all) == 0, err)
		}
		all = append(all, value{gjson.Parse(string(f[start:][:len(raw)])), start})
	}
}

// notJSON names the line at fault. In JSONL a cut line is only noticed in the next.
func (f file) notJSON(start int, isFirst bool, err error) error {
	syntax, isSyntax := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(f[start:]), new(json.RawMessage)))
	if errors.Is(err, io.ErrUnexpectedEOF) || !isSyntax {
		return f.errorAt(start, "the JSON that starts here is cut off")
	}
	at := start + max(int(syntax.Offset)-1, 0)
	if textfile.LineEnds(string(f[start:at])) == 0 {
		return f.errorAt(at, "isn't JSON: %v", syntax)
	}
	if isFirst {
		return f.errorAt(at, "isn't JSON: %v (in the value that starts at line %d)", syntax, textfile.Line(string(f), start))
	}
	return f.errorAt(start, "isn't JSON: %v (at line %d)", syntax, textfile.Line(string(f), at))
}

func listIn(request value) value {
	if request.IsArray() {
		return request
	}
	if list := request.get("messages"); list.Exists() {
		return list
	}
	return request.get("input")
}

// requests reads a conversation from each value. A log of requests has the same
// conversation at each of its turns, and only the longest counts.
func (f file) requests(values []value) (logs []Log, err error) {
	for _, request := range values {
		list := listIn(request)
		if !list.IsArray() {
			return nil, f.errorAt(request.at, `has no list in "messages" or "input"`)
		}
		l := Log{Model: request.Get("model").Str}
		if system := cmp.Or(request.Get("system").Raw, request.Get("instructions").Raw); system != "null" {
			l.System = system
		}
		for _, tool := range request.Get("tools").Array() {
			l.Tools = append(l.Tools, tool.Raw)
		}
		if l, err = f.read(l, list.elements()); err != nil {
			return nil, err
		}
		if earlier := slices.IndexFunc(logs, l.goesOnFrom); earlier >= 0 {
			logs[earlier] = l
		} else {
			logs = append(logs, l)
		}
	}
	return logs, nil
}

func (l Log) goesOnFrom(earlier Log) bool {
	n := len(earlier.Messages)
	return n < len(l.Messages) && slices.EqualFunc(earlier.Messages, l.Messages[:n], func(a, b chat.Message) bool {
		return a.Raw == b.Raw || a.SameAs(b)
	})
}

// read gives a log its messages, and its format if it has none.
func (f file) read(l Log, messages []value) (Log, error) {
	elements := make([]string, len(messages))
	for i, m := range messages {
		elements[i] = m.Raw
	}
	var err error
	l.Format = cmp.Or(l.Format, chat.Detect(elements, l.Tools), chat.OpenAI)
	if l.Messages, err = l.Format.ReadEach(elements); err == nil {
		err = chat.Check(l.Messages)
	}
	if err != nil {
		var index int
		_, _ = fmt.Sscanf(fault.Of(err).Field, "messages[%d]", &index)
		return l, f.errorAt(messages[index].at, "%v", err)
	}
	return l, nil
}
