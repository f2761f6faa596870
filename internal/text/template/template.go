// Package template fills "{{name}}" templates. A value is only ever text: it is
// never read as a template again.
package template

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Scope says which names a template may use. Each has those of the one before.
type Scope int

// The scopes.
const (
	Eval Scope = iota
	Feedback
	Predicate
	Scorer
)

var namesAdded = [...][]string{
	Eval:      {"input", "previous", "context", "transcript", "step"},
	Feedback:  {"output", "answer"},
	Predicate: {"feedback", "exit_code"},
	Scorer:    {"target", "stop_reason"},
}

func (s Scope) names() []string { return slices.Concat(namesAdded[:s+1]...) }

// DefaultFeedback is the prompt of feedback that gives none. Stored prompts are
// rendered from it, so it can never change.
const DefaultFeedback = "Input:\n{{input}}\n\nOutput:\n{{output}}"

// Template is a parsed template. It is safe for concurrent use.
type Template struct {
	parts []Part
}

// Part is a name to fill in or, if Name is empty, plain text.
type Part struct {
	Name, Text string
}

// Parse reads a template and puts in its vars. An unknown name is an error,
// while a "{{" that opens no name, as in JSON or code, stays text.
func Parse(text string, scope Scope, vars map[string]string) (*Template, error) {
	t := &Template{}
	var plain strings.Builder
	for {
		before, name, after, found := cutName(text)
		plain.WriteString(before)
		if !found {
			t.addText(plain.String())
			return t, nil
		}
		text = after
		if key, isVar := strings.CutPrefix(name, "vars."); isVar {
			value, ok := vars[key]
			if !ok {
				return nil, unknownVar(key, vars)
			}
			plain.WriteString(value)
			continue
		}
		if !slices.Contains(scope.names(), name) {
			return nil, unknownName(name, scope, vars)
		}
		t.addText(plain.String())
		plain.Reset()
		t.parts = append(t.parts, Part{Name: name})
	}
}

func (t *Template) addText(text string) {
	if text != "" {
		t.parts = append(t.parts, Part{Text: text})
	}
}

// Mentions is Uses for a template that hasn't been parsed, since its vars aren't known yet.
func Mentions(text, name string) bool {
	for {
		_, next, after, found := cutName(text)
		if !found || next == name {
			return found
		}
		text = after
	}
}

// Unsupported returns the first piece of a text that is written in a richer
// template language, such as {{input | upper}}, and so would stay text.
func Unsupported(text string) string {
	names := strings.Join(append(Scorer.names(), "vars"), "|")
	foreign := regexp.MustCompile(`\{\{[-#/]?\s*(?:\w+[ (]\s*)?\.?(?:` + names + `)\b[^{}\n]*\}\}|\{%-?\s*(?:if|for|set)\b.*?%\}`)
	for _, found := range foreign.FindAllString(text, -1) {
		if _, _, _, isName := cutName(found); !isName {
			return found
		}
	}
	return ""
}

// cutName cuts text around its first "{{name}}".
func cutName(text string) (before, name, after string, found bool) {
	for at := 0; ; at++ {
		open := strings.Index(text[at:], "{{")
		if open < 0 {
			return text, "", "", false
		}
		at += open
		rest := text[at+2:]
		end := strings.IndexAny(rest, "{}\n")
		if end < 0 || !strings.HasPrefix(rest[end:], "}}") {
			continue
		}
		if name := strings.Trim(rest[:end], " \t"); isName(name) {
			return text[:at], name, rest[end+2:], true
		}
	}
}

// isName accepts any key after "vars.", since keys are often a dataset's column
// headings.
func isName(s string) bool {
	if strings.HasPrefix(s, "vars.") {
		return true
	}
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || r != '.' && !unicode.IsDigit(r)) {
			return false
		}
	}
	return s != ""
}

func unknownVar(key string, vars map[string]string) error {
	if len(vars) == 0 {
		return fmt.Errorf("{{vars.%s}} names no var: none are set", key)
	}
	return fmt.Errorf("{{vars.%s}} names no var: there are %s", key, strings.Join(slices.Sorted(maps.Keys(vars)), ", "))
}

func unknownName(name string, scope Scope, vars map[string]string) error {
	if _, ok := vars[name]; ok {
		return fmt.Errorf("{{%s}} is unknown: write {{vars.%s}} for the var", name, name)
	}
	return fmt.Errorf("{{%s}} is unknown here: use %s or vars.NAME", name, strings.Join(scope.names(), ", "))
}

// Fill returns the text, with value's answer in place of each name.
func (t *Template) Fill(value func(name string) string) string {
	texts := make([]string, len(t.parts))
	for i, part := range t.parts {
		texts[i] = part.Text
		if part.Name != "" {
			texts[i] = value(part.Name)
		}
	}
	return strings.Join(texts, "")
}

// Uses reports whether Fill will ask for this name.
func (t *Template) Uses(name string) bool {
	return name != "" && slices.ContainsFunc(t.parts, func(p Part) bool { return p.Name == name })
}

// Parts returns the template in order, with its vars as text. The caller
// doesn't change it.
func (t *Template) Parts() []Part { return t.parts }
