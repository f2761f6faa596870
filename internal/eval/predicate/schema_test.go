package predicate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

func schemaFrom(t *testing.T, text string) (func(string) bool, error) {
	document := &structpb.Struct{}
	require.NoError(t, document.UnmarshalJSON([]byte(text)))
	return compileSchema(document)
}

func TestSchemasAcceptAndRefuse(t *testing.T) {
	for schema, texts := range map[string][2]string{
		`{}`:                                    {"null", "{} {}"},
		`{"type":"integer"}`:                    {"```json\n12345678901234567890\n```", "1.5"},
		`{"const":0.1,"maximum":0.1}`:           {"0.1", "0.2"},
		`{"required":["a"],"type":["object"]}`:  {`{"a":null}`, `{"A":1}`},
		`{"items":{"multipleOf":0.01}}`:         {`[19.99, 0.07, "x"]`, `[19.99, 0.075]`},
		`{"items":{"$ref":"#"},"type":"array"}`: {`[[[]]]`, `[[1]]`},
		`{"$schema":"http://json-schema.org/draft-04/schema#","items":[{"type":"string"}]}`:      {`["a",1]`, `[1]`},
		`{"$schema":"http://json-schema.org/draft-04/schema#","exclusiveMinimum":0}`:             {`1`, `0`},
		`{"$schema":"http://json-schema.org/draft-07/schema#","type":"string","format":"email"}`: {`"a"`, `1`},
	} {
		accepts, err := schemaFrom(t, schema)
		require.NoError(t, err, schema)
		assert.True(t, accepts(texts[0]), schema)
		assert.False(t, accepts(texts[1]), schema)
	}
	endless, err := schemaFrom(t, `{"$ref":"#"}`)
	require.NoError(t, err)
	assert.False(t, endless("1"))
}

func TestSchemasMayHaveBlanksRepeatsAndEmptyLists(t *testing.T) {
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	for _, c := range []struct{ schema, fits, misses string }{
		{`{"$schema":"","description":null,"required":null,"type":"object"}`, `{}`, `1`},
		{`{"properties":{"const":{"title":null,"type":"string"}}}`, `{"const":"a"}`, `{"const":1}`},
		{`{"items":{"anyOf":[{"minimum":null,"type":["null","null"]}]}}`, `[null]`, `[1]`},
		{`{"allOf":[],"required":["a","a"]}`, `{"a":1}`, `{}`},
		{`{"dependentRequired":{"a":["b","b"]}}`, `{"a":1,"b":1}`, `{"a":1}`},
		{`{` + draft7 + `"enum":[1,"1",1]}`, `"1"`, `2`},
		{`{` + draft7 + `"properties":{"a":{"enum":[]}}}`, `{}`, `{"a":1}`},
		{`{"const":null}`, `null`, `1`},
		{`{"const":{"a":""}}`, `{"a":""}`, `{}`},
		{`{"enum":[{"a":null}]}`, `{"a":null}`, `{}`},
		{`{"oneOf":[{"type":"string"},{"type":"string"},{"type":"null"}]}`, `null`, `"a"`},
	} {
		accepts, err := schemaFrom(t, c.schema)
		require.NoError(t, err, c.schema)
		assert.True(t, accepts(c.fits), c.schema)
		assert.False(t, accepts(c.misses), c.schema)
	}
}

func TestWrongSchemasAreRefused(t *testing.T) {
	for schema, want := range map[string]string{
		`{"properties":{"a":{"type":"int"}}}`: `at '/properties/a/type': value must be one of`,
		`{"type":null}`:                       "type",
		`{"type":5}`:                          "type",
		`{"required":"a"}`:                    "required",
		`{"pattern":"("}`:                     "pattern",
		`{"minLength":-1}`:                    "-1",
		`{"multipleOf":0}`:                    "multipleOf",
		`{"items":[{}]}`:                      "at '/items': got array",
		`{"$ref":"#/$defs/missing"}`:          "missing",
		`{"$ref":"file:///other.json"}`:       "inside the schema",
		`{"$schema":"mine"}`:                  "no draft",
		`{"properties":{"a":null}}`:           "not a JSON Schema",
	} {
		_, err := schemaFrom(t, schema)
		assert.ErrorContains(t, err, want, schema)
	}
}
