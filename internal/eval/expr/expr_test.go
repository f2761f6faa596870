package expr

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/text/template"
)

func TestEveryValueHasATextForm(t *testing.T) {
	values := &Values{Input: `{"n": [1, 2]}`, Step: 3, Previous: " a ", Output: strings.Repeat("x", 16<<20)}
	for source, want := range map[string]string{
		`previous.trim().upperAscii()`:        "A",
		`step * 3000000000000000000`:          "9000000000000000000",
		`1.0 / 4.0`:                           "0.25",
		`2000000.0`:                           "2000000",
		`step > 2.5`:                          "true",
		`[step, 'a<b']`:                       `[3,"a<b"]`,
		`{'b': 1, 'a': 2}`:                    `{"a":2,"b":1}`,
		`json.encode([input.size()])`:         "[13]",
		`exit_code`:                           "null",
		`'k' in vars`:                         "false",
		`json.parse(input).value().n`:         "[1,2]",
		`output.contains('DONE')`:             "false",
		`math.greatest(1, step)`:              "3",
		`regex.extract(input, r'\d').value()`: "1",
	} {
		e, err := Compile(source, template.Predicate)
		require.NoError(t, err, source)
		got, err := e.Text(values)
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
}

func TestEachScopeSeesOnlyItsVariables(t *testing.T) {
	for name, first := range map[string]template.Scope{"answer": template.Feedback, "exit_code": template.Predicate, "target": template.Scorer} {
		_, err := Compile(name, first)
		require.NoError(t, err)
		_, err = Compile(name, first-1)
		assert.ErrorContains(t, err, "undeclared reference to '"+name+"'")
	}
}
