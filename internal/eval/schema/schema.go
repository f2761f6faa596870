// Package schema checks JSON against a JSON Schema.
package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/eval/compiled"
)

const schemaURL = "spec:///json_schema"

// formats are only annotations in every draft here. The validator would check them in draft 7.
var formats = []string{
	"date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "iri", "iri-reference", "json-pointer",
	"period", "relative-json-pointer", "semver", "time", "uri", "uri-reference", "uri-template", "uuid",
}

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

var schemas = compiled.NewCache[*Schema]()

// Compile refuses a document that is no schema.
func Compile(document *structpb.Struct) (*Schema, error) {
	source, err := proto.MarshalOptions{Deterministic: true}.Marshal(document)
	if err != nil {
		return nil, fmt.Errorf("not a JSON Schema: %w", err)
	}
	return schemas.Get(string(source), func() (*Schema, error) {
		parsed, err := parseSchema(document.AsMap())
		if err != nil {
			return nil, fmt.Errorf("not a JSON Schema: %s", describe(err))
		}
		return &Schema{parsed}, nil
	})
}

// Accepts reports whether decoded JSON fits.
func (s *Schema) Accepts(value any) bool { return s.compiled.Validate(value) == nil }

// Misses lists where decoded JSON doesn't fit, and why, in sorted order.
func (s *Schema) Misses(value any) []string {
	missed, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(value))
	if !ok {
		return nil
	}
	var misses []string
	for causes := []*jsonschema.ValidationError{missed}; len(causes) > 0; causes = causes[1:] {
		if causes = append(causes, causes[0].Causes...); len(causes[0].Causes) == 0 {
			misses = append(misses, strings.TrimPrefix(causes[0].Error(), "at '': "))
		}
	}
	slices.Sort(misses)
	return misses
}

// parseSchema reads drafts 4 and 6 as draft 7, and 2019-09 as 2020-12, so that
// a keyword newer than the schema's draft isn't silently ignored.
func parseSchema(document map[string]any) (*jsonschema.Schema, error) {
	normalize(document)
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if url, ok := document["$schema"].(string); ok {
		switch _, draft, _ := strings.Cut(strings.TrimSuffix(url, "#"), "://json-schema.org/"); draft {
		case "draft-04/schema", "draft-06/schema", "draft-07/schema":
			compiler.DefaultDraft(jsonschema.Draft7)
		case "schema", "draft/2019-09/schema", "draft/2020-12/schema":
		default:
			return nil, fmt.Errorf("$schema %q is no draft from 4 to 2020-12", url)
		}
		delete(document, "$schema")
	}
	for _, name := range formats {
		compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
	}
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

// describe gives the innermost cause of a schema that breaks its draft's rules.
func describe(err error) string {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			for len(cause.Causes) > 0 {
				cause = cause.Causes[0]
			}
			err = cause
		}
	}
	return strings.Join(strings.Fields(err.Error()), " ")
}

// noLoader keeps a $ref from reading the server's files or the network.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may only point inside the schema")
}
