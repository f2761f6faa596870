package wire

import (
	"encoding/json"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// valid also refuses JSON that nests deep enough to overflow the stack, which the faster gjson doesn't.
func valid(text string) bool {
	const maxDepth = 10_000 // encoding/json's
	if len(text) <= maxDepth {
		return gjson.Valid(text)
	}
	return json.Valid([]byte(text))
}

// fieldsOf yields nothing for a value that isn't an object.
func fieldsOf(object gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if object.IsObject() {
			object.ForEach(func(key, value gjson.Result) bool { return yield(key.Str, value) })
		}
	}
}

// elementsOf returns nothing for a value that isn't a list.
func elementsOf(list gjson.Result) []gjson.Result {
	if !list.IsArray() {
		return nil
	}
	return list.Array()
}

func quote(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func array(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }

// set leaves raw as it is if the path can't be set in it.
func set(raw, path, value string) string {
	if patched, err := sjson.SetRaw(raw, path, value); err == nil {
		return patched
	}
	return raw
}

// joinTexts joins the strings at a path such as "summary.#.text".
func joinTexts(value gjson.Result, path, separator string) string {
	var texts []string
	for _, text := range value.Get(path).Array() {
		if text.Str != "" {
			texts = append(texts, text.Str)
		}
	}
	return strings.Join(texts, separator)
}
