package predicate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"google.golang.org/protobuf/types/known/structpb"
)

// noLoader keeps a $ref from reading the server's files or the network.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may only point inside the schema")
}

func compileSchema(document *structpb.Struct) (accepts func(string) bool, err error) {
	const url = "lineval:///schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(url, document.AsMap()); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(url)
	if err != nil {
		return nil, fmt.Errorf("not a JSON Schema: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return func(text string) bool {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(unfence(text)))
		return err == nil && schema.Validate(value) == nil
	}, nil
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
