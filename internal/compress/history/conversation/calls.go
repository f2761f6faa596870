package conversation

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/text/split"
)

// Lengths in a call's line, in bytes.
const (
	longestName    = 80
	longestShort   = 160
	longestLine    = 320
	longestPreview = 70
)

// argument is a named value, with a string's escapes undone so that code reads as code.
type argument struct {
	name, text string
	isString   bool
}

// readCall writes a call out as text: its tool and short arguments on one line, and
// then each long argument under its name.
func readCall(p chat.Part) *layout.Call {
	call := &layout.Call{ID: p.ID, Name: oneLine(p.Name, longestName), IsPeek: p.Name == PeekTool.Name}
	if call.Name == "" {
		call.Name = "call"
	}
	var long []argument
	line, separator := call.Name, " "
	for _, a := range argumentsOf(p.Text) {
		if len(a.text) > longestShort || len(line)+len(a.text) > longestLine || strings.ContainsAny(a.text, "\r\n") {
			long = append(long, a)
			continue
		}
		line, separator = line+separator+a.name+": "+a.text, ", "
		if a.isString && len(a.text) > 2 && !strings.Contains(a.text, " ") {
			call.Targets = append(call.Targets, a.text)
		}
	}
	item := &layout.Item{Kind: layout.Arguments, Call: call}
	var text strings.Builder
	text.WriteString(line)
	for _, a := range long {
		heading := layout.Span{Start: text.Len() + 1, End: text.Len() + len(a.name) + 2}
		text.WriteString("\n" + a.name + ":\n")
		text.WriteString(a.text)
		item.Sections = append(item.Sections, layout.Section{Heading: heading, Body: layout.Span{Start: heading.End + 1, End: text.Len()}})
	}
	if len(long) > 0 && len(call.Targets) == 0 {
		// Nothing else says what the call was about.
		line += separator + long[0].name + ": " + oneLine(long[0].text, longestPreview)
	}
	item.Raw, call.Line, call.Arguments = text.String(), line, item
	return call
}

// argumentsOf takes what isn't a JSON object, such as a patch or a mistake, as one argument.
func argumentsOf(raw string) []argument {
	if parsed := gjson.Parse(raw); parsed.IsObject() && gjson.Valid(raw) {
		return flatten(nil, "", parsed, 0)
	}
	if strings.TrimSpace(raw) == "" {
		return nil
	}
	return []argument{{name: "input", text: raw}}
}

// flatten leaves a nested value as JSON, unless it holds a text of several lines.
func flatten(into []argument, prefix string, parent gjson.Result, depth int) []argument {
	const deepest = 4
	for key, value := range parent.ForEach {
		switch name := prefix + oneLine(key.String(), longestName); {
		case value.Type == gjson.String && value.Str != "":
			into = append(into, argument{name, strings.ToValidUTF8(value.Str, "\uFFFD"), true})
		case value.Type != gjson.JSON:
			into = append(into, argument{name: name, text: value.Raw})
		case depth < deepest && strings.Contains(value.Raw, `\n`):
			into = flatten(into, name+".", value, depth+1)
		default:
			into = append(into, argument{name: name, text: value.Get("@ugly").Raw})
		}
	}
	return into
}

// oneLine returns the start of a text, with single spaces between its words.
func oneLine(text string, longest int) string {
	if text = strings.TrimSpace(text); len(text) > longest {
		text = text[:split.RuneStart(text, longest)] + "…"
	}
	return strings.Join(strings.Fields(text), " ")
}

var failure = sync.OnceValue(func() *regexp.Regexp {
	const word, nothing = `(?:\w*error|exception|fatal|failed|traceback)\b`, `(["']?\s*:\s*(?:(?:null|none|false|0)\b|""))?`
	return regexp.MustCompile(`(?i)^\W{0,6}(?:` + word + nothing + `|exit (?:code|status):? [1-9])`)
})

// reportsFailure reads the ends of a result, since only Anthropic's format has a
// flag for it. A field such as "error": null reports none.
func reportsFailure(result string) bool {
	const start, end = 60, 160
	if match := failure().FindStringSubmatch(result[:min(len(result), start)]); match != nil && match[1] == "" {
		return true
	}
	// An MCP server's reply is often passed on as JSON, quoted once or more.
	ends := unquoted.Replace(result[:min(len(result), start)] + result[max(len(result)-end, 0):])
	return strings.Contains(ends, "isError:true") || strings.Contains(ends, "success:false")
}

var unquoted = strings.NewReplacer(`\`, "", `"`, "", " ", "")
