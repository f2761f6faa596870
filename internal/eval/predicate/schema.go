package predicate

import (
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/eval/schema"
)

func compileSchema(document *structpb.Struct) (accepts func(string) bool, err error) {
	compiled, err := schema.Compile(document)
	return func(text string) bool {
		var value any
		return json.Unmarshal([]byte(unfence(text)), &value) == nil && compiled.Accepts(value)
	}, err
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
