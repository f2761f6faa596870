package proxy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
)

// Clients move their cache breakpoints at every turn. So messages are found, stored and
// fitted without them, and each request's own are put back on what is sent.

var markNames = []string{"cache_control", "prompt_cache_breakpoint"}

// mark is a cache breakpoint. block is the path to its object and ends in a dot, or is empty for the message's own.
type mark struct{ block, name, value string }

// takeMarks returns a message's JSON without its marks.
func takeMarks(raw string) (bare string, marks []mark) {
	if !slices.ContainsFunc(markNames, func(name string) bool { return strings.Contains(raw, `"`+name+`"`) }) {
		return raw, nil
	}
	var visit func(object gjson.Result, path string)
	visit = func(object gjson.Result, path string) {
		for name, value := range object.ForEach {
			if slices.Contains(markNames, name.Str) {
				marks = append(marks, mark{path, name.Str, value.Raw})
			} else if name.Str == "content" || name.Str == "output" || name.Str == "tool_calls" {
				for i, block := range elementsOf(value) {
					visit(block, path+name.Str+"."+strconv.Itoa(i)+".")
				}
			}
		}
	}
	visit(gjson.Parse(raw), "")
	// Providers take four. More are left where they are, for the provider to refuse.
	const mostMarks = 16
	if marks = marks[:min(len(marks), mostMarks)]; len(marks) > 0 {
		for _, m := range marks {
			raw = remove(raw, m.block+m.name)
		}
	}
	return raw, slices.DeleteFunc(marks, func(m mark) bool { return m.value == "null" })
}

// putOn marks the same block of a changed message, or its last if that one is gone.
func (m mark) putOn(raw string, format chat.Format) string {
	block := gjson.Get(raw, strings.TrimSuffix(m.block, "."))
	if m.block == "" || block.IsObject() && !strings.HasSuffix(block.Get("type").Str, "thinking") {
		return set(raw, m.block+m.name, m.value)
	}
	return m.putLast(raw, format)
}

// putLast leaves a message as it is if its end has a mark already, or can't take one.
func (m mark) putLast(raw string, format chat.Format) string {
	content := gjson.Get(raw, "content")
	if content.Type == gjson.String && content.Str != "" {
		kind := `"text"`
		if format == chat.Responses {
			kind = `"input_text"`
		}
		return set(raw, "content", `[{"type":`+kind+`,"text":`+content.Raw+`,`+quote(m.name)+`:`+m.value+`}]`)
	}
	blocks := elementsOf(content)
	last := len(blocks) - 1
	if last < 0 || !blocks[last].IsObject() || blocks[last].Get(m.name).Exists() || strings.HasSuffix(blocks[last].Get("type").Str, "thinking") {
		return raw
	}
	return set(raw, "content."+strconv.Itoa(last)+"."+m.name, m.value)
}
