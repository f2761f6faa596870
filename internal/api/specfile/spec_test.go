package specfile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func decoded(t *testing.T, text string) *pb.RunSpec {
	t.Helper()
	s := &pb.RunSpec{}
	_, err := Decode([]byte(text), "s.yaml", s)
	require.NoError(t, err, text)
	return s
}

func equalJSON(t *testing.T, want string, got proto.Message) {
	t.Helper()
	assert.JSONEq(t, want, protojson.Format(got))
}

func TestDecode(t *testing.T) {
	for text, want := range map[string]string{
		"context:\n  distance:\nstop:\n  cycle:":           `{"context": {"distance": {}}, "stop": {"cycle": {}}}`,
		"input: 007\nvars: {a: 1.10, b: no, c: null}":      `{"input": "007", "vars": {"a": "1.10", "b": "no", "c": "null"}}`,
		"input: ''\nanswer_pattern:":                       `{"input": ""}`,
		"limits: {maxSteps: 1e3, max_tokens: 1_000_000}":   `{"limits": {"maxSteps": 1000, "maxTokens": "1000000"}}`,
		"limits: {timeout: 1m30s}":                         `{"limits": {"timeout": "90s"}}`,
		"eval: {model: {temperature: 0, seed: 0}}":         `{"eval": {"model": {"temperature": 0, "seed": 0}}}`,
		"stop: {json_schema: {enum: [1, '1', null, on]}}":  `{"stop": {"jsonSchema": {"enum": [1, "1", null, "on"]}}}`,
		"\uFEFF---\r\ninput: |\r\n  a\r\n  b\r\n---\r\n":   `{"input": "a\nb\n"}`,
		"\xff\xfei\x00n\x00p\x00u\x00t\x00:\x00 \x00x\x00": `{"input": "x"}`,
		"{\n\t\"input\": \"\\ud83d\\ude00\\/\"\n}":         `{"input": "😀/"}`,
		"eval: {model: &m {name: a, seed: 1}}\nfeedback: {model: {<<: *m, name: b}}": `{"eval": {"model": {"name": "a", "seed": 1}},
			"feedback": {"model": {"name": "b", "seed": 1}}}`,
	} {
		equalJSON(t, want, decoded(t, text))
	}
}

func TestDecodeNamesTheLineAndTheField(t *testing.T) {
	bomb := "stop:\n  json_schema:\n    a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("    a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for text, want := range map[string]string{
		"":                                       "s.yaml: the file is empty",
		"input: a\nevl: x":                       `s.yaml:2: unknown field "evl"; the fields here are input, eval,`,
		"input: a\ninput: b":                     "s.yaml:2: input: already set on line 1",
		"checkInput: true\ncheck_input: true":    "s.yaml:2: check_input: already set on line 1",
		"context:\n  simple:\n  window:":         "s.yaml:3: context.window: can't be set together with simple",
		"context: distance":                      `s.yaml:1: context: expected fields, as ` + "`name: value`" + `, found "distance"`,
		"check_input: yes":                       "s.yaml:1: check_input: expected true or false",
		"limits: {max_steps: 1.5}":               "limits.max_steps: expected a whole number",
		"limits: {max_steps: 3000000000}":        "limits.max_steps: 3000000000 is too large",
		"limits: {timeout: 30}":                  "limits.timeout: expected a duration with its unit",
		"eval:\n  model:\n    prompt: {{input}}": "s.yaml:3: eval.model.prompt: expected text, found fields; quote",
		"stop:\n  expression: !done x":           "s.yaml:2: stop.expression: YAML reads !done as a tag",
		"eval: {command: {argv: ls -l}}":         "eval.command.argv: expected a list",
		"stop: {any: {of: [{}, {x: 1}]}}":        `stop.any.of[1]: unknown field "x"`,
		"input: a\n---\ninput: b":                "line 2: a second document",
		"input: a\n\xe9":                         "line 2",
		"{\n\"input\": \"a\",\n\"evl\": 1}":      `s.yaml:3: unknown field "evl"`,
		"stop: &s {negate: *s}":                  "nests too deep",
		bomb:                                     "expand too far",
	} {
		_, err := Decode([]byte(text), "s.yaml", &pb.RunSpec{})
		assert.ErrorContains(t, err, want)
	}
	_, err := Decode([]byte("{\n\"input\": \"a\",\n}"), "s.json", &pb.RunSpec{})
	assert.ErrorContains(t, err, "s.json: line 3: this isn't JSON")
}

func TestPlaceFallsBackToTheNearestFieldAbove(t *testing.T) {
	source, err := Decode([]byte("input: a\nstop:\n  any:\n    of:\n      - cycle:\n      - judge:\n"), "s.yaml", &pb.RunSpec{})
	require.NoError(t, err)
	assert.Equal(t, "s.yaml:6", source.Place("stop.any.of[1].judge.model"))
	assert.Equal(t, "s.yaml", source.Place("eval"))
}

func FuzzDecode(f *testing.F) {
	f.Add("input: a\neval: {model: &m {name: b, extra_body: {c: [1]}}}\nlimits: {timeout: 1s}")
	f.Add(`{"stop": {"any": {"of": [{"cycle": null}]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		first := &pb.RunSpec{}
		if _, err := Decode([]byte(text), "s.yaml", first); err != nil {
			require.ErrorContains(t, err, "s.yaml")
			return
		}
		asJSON, err := protojson.Marshal(first)
		require.NoError(t, err)
		require.True(t, proto.Equal(first, decoded(t, string(asJSON))), "%s", asJSON)
	})
}
