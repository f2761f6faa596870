package dataset

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// splitPath parts a path such as "answers[*].text" into its field and the steps below it.
func splitPath(path string) (field string, steps []string) {
	all := strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(path), ".")
	return all[0], all[1:]
}

// descend follows steps into JSON: a key, an index (from the end if negative), or
// * for every element. Null counts as missing.
func descend(text string, steps []string) (found string, ok bool) {
	if len(steps) == 0 {
		return text, text != "null" && text != ""
	}
	parent := gjson.Parse(text)
	if parent.IsObject() {
		return descend(parent.Map()[steps[0]].Raw, steps[1:])
	}
	if !parent.IsArray() {
		return "", false
	}
	elements := parent.Array()
	if steps[0] == "*" {
		var all []string
		for _, element := range elements {
			if found, ok := descend(element.Raw, steps[1:]); ok {
				all = append(all, found)
			}
		}
		return "[" + strings.Join(all, ",") + "]", len(all) > 0
	}
	index, err := strconv.Atoi(steps[0])
	if index < 0 {
		index += len(elements)
	}
	if err != nil || index < 0 || index >= len(elements) {
		return "", false
	}
	return descend(elements[index].Raw, steps[1:])
}

// Lookup returns the var with a name or, failing that, what the name leads to as
// a path into a var that holds JSON.
func Lookup(vars map[string]string, name string) (text string, ok bool) {
	if text, ok := vars[name]; ok {
		return text, true
	}
	field, steps := splitPath(name)
	if len(steps) == 0 || !json.Valid([]byte(vars[field])) {
		return "", false
	}
	found, ok := descend(vars[field], steps)
	if !ok {
		return "", false
	}
	return value{text: found}.asText(), true
}

// WithPaths returns vars with an entry for each of the names that is a path into one.
func WithPaths(vars map[string]string, names []string) map[string]string {
	all := maps.Clone(vars)
	for _, name := range names {
		if text, ok := Lookup(vars, name); ok {
			all[name] = text
		}
	}
	return all
}

// remove takes what a path leads to out of vars. A list on the way goes whole,
// since taking one element out would renumber the others.
func remove(vars map[string]string, path string) {
	field, steps := splitPath(path)
	for name, text := range vars {
		if sameName(name, path) {
			delete(vars, name)
		}
		if len(steps) == 0 || !sameName(name, field) || !json.Valid([]byte(text)) {
			continue
		}
		var keys []string
		for at := gjson.Parse(text); at.IsObject() && len(keys) < len(steps); {
			at = at.Map()[steps[len(keys)]]
			keys = append(keys, gjson.Escape(steps[len(keys)]))
		}
		if rest, err := sjson.Delete(text, strings.Join(keys, ".")); err == nil && len(keys) > 0 {
			vars[name] = rest
		} else {
			delete(vars, name)
		}
	}
}

// alternatives returns the right answers in a target that is a JSON list of
// texts, or of numbers too where targets are read as numbers. Any other list,
// such as the result of sorting numbers, is one answer.
func alternatives(target string, numbers bool) []string {
	list := gjson.Parse(target)
	if !list.IsArray() || !json.Valid([]byte(target)) || slices.ContainsFunc(list.Array(), func(element gjson.Result) bool {
		return element.Type != gjson.String && (!numbers || element.Type != gjson.Number)
	}) {
		return nil
	}
	var texts []string
	for _, element := range list.Array() {
		if text := (value{text: element.Raw}).asText(); strings.TrimSpace(text) != "" { // An empty one would be in every answer.
			texts = append(texts, text)
		}
	}
	return texts
}
