package schema

import (
	"fmt"
	"slices"
)

// normalize rewrites, in place, what the drafts forbid although its meaning is plain: a keyword
// left blank, an empty list, a repeated name. People and schema generators write all three.
func normalize(schema any) {
	keywords, _ := schema.(map[string]any)
	for keyword, value := range keywords {
		list, isList := value.([]any)
		switch {
		case keyword == "const": // null and "" are values here
		case keyword == "type" && value == nil: // YAML's type: null lacks its quotes, so it stays an error
		case value == nil || value == "":
			delete(keywords, keyword)
		case isList && len(list) == 0 && slices.Contains(choices, keyword):
			delete(keywords, keyword)
			keywords["not"] = true // with nothing to choose from, nothing fits
		case isList && len(list) == 0:
			delete(keywords, keyword)
		case isList && slices.Contains(sets, keyword):
			keywords[keyword] = distinct(list)
		case slices.Contains(byName, keyword):
			named, _ := value.(map[string]any)
			for name, part := range named {
				if names, ok := part.([]any); ok {
					named[name] = distinct(names)
				}
				normalize(part)
			}
		default:
			normalize(value)
			for _, part := range list {
				normalize(part)
			}
		}
	}
}

var (
	choices = []string{"anyOf", "enum", "oneOf", "type"}
	sets    = []string{"enum", "required", "type"}
	// The keys under these are the user's names, not keywords.
	byName = []string{"$defs", "definitions", "dependencies", "dependentRequired", "dependentSchemas", "patternProperties", "properties"}
)

func distinct(values []any) []any {
	seen := map[string]bool{}
	return slices.DeleteFunc(values, func(value any) bool {
		key := fmt.Sprintf("%#v", value)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
