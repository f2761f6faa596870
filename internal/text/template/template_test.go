package template

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFill(t *testing.T) {
	vars := map[string]string{"topic": "{{step}}", "first name": "Åsa"}
	values := map[string]string{"input": "{# x {{step}}", "step": "3"}
	for text, want := range map[string]string{
		"":                                   "",
		"Q: {{input}}":                       "Q: {# x {{step}}",
		"{{ step }}{{step}}":                 "33",
		"{{{step}}}":                         "{3}",
		"{{vars.topic}} {{vars.first name}}": "{{step}} Åsa",
		`{"a":{"b":{{step}}}}`:               `{"a":{"b":3}}`,
		`int a[][] = {{1, 2}}; {{"k": 1}}`:   `int a[][] = {{1, 2}}; {{"k": 1}}`,
		"{{}} {{step} {{step\n}} {{":         "{{}} {{step} {{step\n}} {{",
	} {
		parsed, err := Parse(text, Eval, vars)
		require.NoError(t, err, text)
		assert.Equal(t, want, parsed.Fill(func(name string) string { return values[name] }))
	}
}

func TestUnknownNamesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"{{inptu}}":      "{{inptu}} is unknown here: use input, previous",
		"{{output}}":     "{{output}} is unknown",
		"{{topic}}":      "write {{vars.topic}}",
		"{{vars.other}}": "{{vars.other}} names no var: there are topic",
	} {
		_, err := Parse(text, Eval, map[string]string{"topic": ""})
		assert.ErrorContains(t, err, want)
	}
}

func TestScopesAddNames(t *testing.T) {
	for name, first := range map[string]Scope{"answer": Feedback, "exit_code": Predicate, "target": Scorer} {
		_, err := Parse("{{"+name+"}}", first-1, nil)
		require.Error(t, err)
		parsed, err := Parse("{{"+name+"}} {{input}}", first, nil)
		require.NoError(t, err)
		assert.True(t, parsed.Uses(name))
		assert.False(t, parsed.Uses("context"))
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a {{input}} {{{ step }}} {{")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text, Scorer, nil)
		if err != nil {
			return
		}
		noBlanks := strings.NewReplacer(" ", "", "\t", "")
		filled := parsed.Fill(func(name string) string { return "{{" + name + "}}" })
		assert.Equal(t, noBlanks.Replace(text), noBlanks.Replace(filled))
	})
}
