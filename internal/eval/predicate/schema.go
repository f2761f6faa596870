package predicate

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	// Unlike the better-known validators, this one compiles nothing when the program starts.
	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/protobuf/types/known/structpb"
)

const draft7 = "http://json-schema.org/draft-07/schema#"

func compileSchema(document *structpb.Struct) (accepts func(string) bool, err error) {
	schema, err := parseSchema(document)
	var resolved *jsonschema.Resolved
	if err == nil {
		resolved, err = resolve(schema)
	}
	if err != nil {
		return nil, fmt.Errorf("not a JSON Schema: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	decimal := slices.ContainsFunc(subschemas(schema), hasDecimalMultiple)
	return func(text string) bool {
		var value any
		if json.Unmarshal([]byte(unfence(text)), &value) != nil {
			return false
		}
		if decimal {
			exact, err := resolve(withExactMultiples(schema, value))
			return err == nil && exact.Validate(value) == nil
		}
		return resolved.Validate(value) == nil
	}, nil
}

// resolve keeps a $ref from reading the server's files or the network.
func resolve(schema *jsonschema.Schema) (*jsonschema.Resolved, error) {
	return schema.Resolve(&jsonschema.ResolveOptions{Loader: func(*url.URL) (*jsonschema.Schema, error) {
		return nil, errors.New("a $ref may only point inside the schema")
	}})
}

// parseSchema reads drafts 4 and 6 as draft 7, and 2019-09 as 2020-12.
func parseSchema(document *structpb.Struct) (*jsonschema.Schema, error) {
	data, err := json.Marshal(document.AsMap())
	if err != nil {
		return nil, err
	}
	schema := &jsonschema.Schema{}
	if err := json.Unmarshal(data, schema); err != nil {
		return nil, err
	}
	_, draft, _ := strings.Cut(strings.TrimSuffix(schema.Schema, "#"), "://json-schema.org/")
	switch {
	case draft == "draft-04/schema", draft == "draft-06/schema", draft == "draft-07/schema":
		schema.Schema = draft7
	case schema.Schema == "", draft == "schema", draft == "draft/2019-09/schema", draft == "draft/2020-12/schema":
		schema.Schema = ""
	default:
		return nil, fmt.Errorf("$schema %q is no draft from 4 to 2020-12", schema.Schema)
	}
	for _, part := range subschemas(schema) {
		if err := checkKeywords(part, schema.Schema == draft7); err != nil {
			return nil, err
		}
	}
	return schema, nil
}

// checkKeywords refuses what the validator would ignore, or let nothing through for.
func checkKeywords(s *jsonschema.Schema, isDraft7 bool) error {
	types := []string{"array", "boolean", "integer", "null", "number", "object", "string"}
	for _, name := range append(slices.Clip(s.Types), s.Type) {
		if name != "" && !slices.Contains(types, name) {
			return fmt.Errorf("type %q is none of %s", name, strings.Join(types, ", "))
		}
	}
	for _, size := range []*int{s.MinLength, s.MaxLength, s.MinItems, s.MaxItems, s.MinProperties, s.MaxProperties} {
		if size != nil && *size < 0 {
			return fmt.Errorf("a size can't be %d", *size)
		}
	}
	switch {
	case s.MultipleOf != nil && *s.MultipleOf <= 0:
		return errors.New("multipleOf must be above 0")
	case s.ItemsArray != nil && !isDraft7:
		return errors.New("items must be one schema; for a list of them use prefixItems")
	case s.Extra["$recursiveRef"] != nil:
		return errors.New("$recursiveRef isn't supported; use $dynamicRef")
	}
	return nil
}

// subschemas returns a schema and all those inside it.
func subschemas(schema *jsonschema.Schema) []*jsonschema.Schema {
	if schema == nil {
		return nil
	}
	all := []*jsonschema.Schema{schema}
	for _, field := range reflect.ValueOf(*schema).Fields() {
		if !field.CanInterface() {
			continue
		}
		switch inner := field.Interface().(type) {
		case *jsonschema.Schema:
			all = append(all, subschemas(inner)...)
		case []*jsonschema.Schema:
			for _, one := range inner {
				all = append(all, subschemas(one)...)
			}
		case map[string]*jsonschema.Schema:
			for _, one := range inner {
				all = append(all, subschemas(one)...)
			}
		}
	}
	return all
}

func hasDecimalMultiple(s *jsonschema.Schema) bool {
	return s.MultipleOf != nil && *s.MultipleOf != math.Trunc(*s.MultipleOf)
}

// withExactMultiples turns each decimal multipleOf into a list of the numbers in
// value that fail it. The validator divides in binary, where 19.99 is no multiple of 0.01.
func withExactMultiples(schema *jsonschema.Schema, value any) *jsonschema.Schema {
	decimal := func(number float64) *big.Rat {
		exact, _ := new(big.Rat).SetString(strconv.FormatFloat(number, 'g', -1, 64))
		return exact
	}
	schema = schema.CloneSchemas()
	for _, part := range subschemas(schema) {
		if !hasDecimalMultiple(part) {
			continue
		}
		failing := []any{}
		eachNumber(value, func(number float64) {
			if !new(big.Rat).Quo(decimal(number), decimal(*part.MultipleOf)).IsInt() {
				failing = append(failing, number)
			}
		})
		part.MultipleOf, part.AllOf = nil, append(slices.Clip(part.AllOf), &jsonschema.Schema{Not: &jsonschema.Schema{Enum: failing}})
	}
	return schema
}

func eachNumber(value any, visit func(float64)) {
	switch value := value.(type) {
	case float64:
		visit(value)
	case []any:
		for _, item := range value {
			eachNumber(item, visit)
		}
	case map[string]any:
		for _, item := range value {
			eachNumber(item, visit)
		}
	}
}

// unfence returns the content of a text that is one Markdown code fence, as
// chat models wrap their JSON, and any other text as it is.
func unfence(text string) string {
	opening, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if inside, closed := strings.CutSuffix(rest, "```"); closed && strings.HasPrefix(opening, "```") {
		return inside
	}
	return text
}
