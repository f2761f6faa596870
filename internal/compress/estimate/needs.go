package estimate

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
)

const leastName, leastLine = 4, 20

// needs are what a reply's calls repeat from the history, and not from the head.
type needs struct{ names, lines []string }

// seenText is a history as the model reads it.
type seenText struct {
	head string
	all  strings.Builder
}

func (s *seenText) add(m chat.Message) { writeText(&s.all, m) }

func (s *seenText) neededBy(reply []chat.Message) needs {
	arguments := argumentsOf(reply...)
	return needs{s.repeated(names(arguments), hasWord), s.repeated(longLines(arguments), strings.Contains)}
}

// argumentsOf returns the values in the messages' calls, each on lines of its own.
func argumentsOf(messages ...chat.Message) string {
	var text strings.Builder
	for _, call := range chat.PartsOf(chat.ToolCall, messages...) {
		writeArguments(&text, call.Text)
	}
	return text.String()
}

func (s *seenText) repeated(texts []string, has func(in, text string) bool) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return has(s.head, text) || !has(s.all.String(), text) })
}

// textCache has the text of messages by their JSON.
type textCache map[string]string

func (n needs) score(into *Result, prompt []chat.Message, cache textCache) {
	if len(n.names)+len(n.lines) == 0 {
		return
	}
	texts := make([]string, len(prompt))
	for i, m := range prompt {
		if cache[m.Raw] == "" {
			cache[m.Raw] = textOf(prompt[i : i+1])
		}
		texts[i] = cache[m.Raw]
	}
	shareOf := func(wanted []string, has func(in, text string) bool) Share {
		share := Share{Needed: len(wanted)}
		for _, text := range wanted {
			if slices.ContainsFunc(texts, func(in string) bool { return has(in, text) }) {
				share.Shown++
			}
		}
		return share
	}
	into.Names, into.Lines, into.Calls = shareOf(n.names, hasWord), shareOf(n.lines, strings.Contains), Share{Needed: 1}
	if into.Names.Shown+into.Lines.Shown == len(n.names)+len(n.lines) {
		into.Calls.Shown = 1
	}
}

func textOf(messages []chat.Message) string {
	var text strings.Builder
	for _, m := range messages {
		writeText(&text, m)
	}
	return text.String()
}

func writeText(into *strings.Builder, m chat.Message) {
	for p := range m.All() {
		switch p.Kind {
		case chat.Text:
			into.WriteString(p.Text + "\n")
		case chat.ToolCall:
			writeArguments(into, p.Text)
		}
	}
}

// writeArguments writes each value on lines of its own, without its escapes.
func writeArguments(into *strings.Builder, arguments string) {
	if !gjson.Valid(arguments) {
		into.WriteString(arguments + "\n")
		return
	}
	var write func(value gjson.Result, depth int)
	write = func(value gjson.Result, depth int) {
		const deepest = 16
		if value.Type != gjson.JSON || depth == deepest {
			into.WriteString(value.String() + "\n")
			return
		}
		for _, inner := range value.ForEach {
			write(inner, depth+1)
		}
	}
	write(gjson.Parse(arguments), 0)
}

// names returns a text's words with a digit, an underscore, or a capital after a small letter.
func names(text string) []string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf || !inWord(byte(r)) })
	return distinct(slices.DeleteFunc(words, func(word string) bool { return !isName(word) }))
}

func isName(word string) bool {
	for i, c := range []byte(word) {
		if c == '_' || c <= '9' || i > 0 && word[i-1] >= 'a' && c <= 'Z' {
			return len(word) >= leastName
		}
	}
	return false
}

// longLines returns a text's lines, trimmed, that are too long to repeat by chance.
func longLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); utf8.RuneCountInString(line) >= leastLine {
			lines = append(lines, line)
		}
	}
	return distinct(lines)
}

func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}

func inWord(c byte) bool {
	return c == '_' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}

// hasWord reports whether a text has a name, other than within a longer one.
func hasWord(text, name string) bool {
	for from := 0; ; {
		at := strings.Index(text[from:], name)
		if at < 0 {
			return false
		}
		at += from
		if from = at + len(name); (at == 0 || !inWord(text[at-1])) && (from == len(text) || !inWord(text[from])) {
			return true
		}
	}
}
