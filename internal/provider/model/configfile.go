package model

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lineval/lineval/internal/api/fault"
)

// configFile decodes YAML strictly. Unlike the library's own errors, its errors
// name the field and never quote a value, which might be a key.
type configFile struct {
	path  string
	lines map[string]int // by field
}

func (f *configFile) read(path string, into *Config) error {
	f.path, f.lines = path, map[string]int{}
	text, err := readText(path)
	if err != nil {
		return f.problem("can't read the configuration: %v", withoutPath(err))
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for seen := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return f.problem("not YAML or JSON: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), likelyCause(text))
		}
		root := document.Content[0]
		if root.Tag == "!!null" {
			continue
		}
		if seen {
			return f.problem("line %d: a second document starts here; keep all providers in one", root.Line)
		}
		seen, f.lines[""] = true, root.Line
		if err := f.decode(root, reflect.ValueOf(into).Elem(), ""); err != nil {
			return f.locate(err)
		}
	}
}

func likelyCause(text string) string {
	switch {
	case strings.Contains(text, "```"):
		return "; remove the Markdown fence"
	case strings.Contains(text, "\u00a0"):
		return "; replace the no-break spaces with plain ones"
	case strings.Contains(text, "\n\t"):
		return "; indent with spaces, not tabs"
	}
	return ""
}

func (f *configFile) problem(format string, args ...any) error {
	return fault.New(fault.Invalid, "INVALID_CONFIG", "%s: "+format, append([]any{f.path}, args...)...)
}

// locate adds the line of an error's field, or of the nearest one around it.
func (f *configFile) locate(err error) error {
	field := fault.Of(err).Field
	for f.lines[field] == 0 && field != "" {
		field = field[:max(strings.LastIndexByte(field, '.'), 0)]
	}
	return f.problem("line %d: %v", f.lines[field], err)
}

func (f *configFile) decode(node *yaml.Node, into reflect.Value, field string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch {
	case node.Tag == "!!null":
		return nil
	case into.Kind() == reflect.Struct || into.Kind() == reflect.Map:
		return f.decodeMapping(node, into, field)
	}
	return decodeScalar(node, into, field)
}

func (f *configFile) decodeMapping(node *yaml.Node, into reflect.Value, parent string) error {
	if node.Kind != yaml.MappingNode {
		return fault.Field(parent, "must be a mapping of names to values")
	}
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		name, value := node.Content[i].Value, node.Content[i+1]
		field := strings.TrimPrefix(parent+"."+name, ".")
		f.lines[field] = node.Content[i].Line
		var err error
		switch {
		case seen[name]:
			err = fault.Field(field, "is given twice")
		case node.Content[i].Tag == "!!merge":
			err = f.merge(value, into, parent, i == 0)
		case into.Kind() == reflect.Map:
			err = f.decodeEntry(value, into, name, field)
		default:
			err = f.decodeField(value, into, name, field)
		}
		if err != nil {
			return err
		}
		seen[name] = true
	}
	return nil
}

// merge takes "<<" only where applying it in order gives YAML's meaning.
func (f *configFile) merge(value *yaml.Node, into reflect.Value, parent string, first bool) error {
	if !first || value.Alias == nil || value.Alias.Kind != yaml.MappingNode || contains(value.Alias, value) {
		return fault.Field(parent+".<<", "must come first in its mapping, and name one earlier mapping")
	}
	return f.decodeMapping(value.Alias, into, parent)
}

func contains(node, inner *yaml.Node) bool {
	for _, child := range node.Content {
		if child == inner || contains(child, inner) {
			return true
		}
	}
	return false
}

func (f *configFile) decodeEntry(node *yaml.Node, into reflect.Value, name, field string) error {
	if into.IsNil() {
		into.Set(reflect.MakeMap(into.Type()))
	}
	entry := reflect.New(into.Type().Elem()).Elem()
	err := f.decode(node, entry, field)
	into.SetMapIndex(reflect.ValueOf(name), entry)
	return err
}

func (f *configFile) decodeField(node *yaml.Node, into reflect.Value, name, field string) error {
	var known []string
	for member, value := range into.Fields() {
		switch tag := member.Tag.Get("yaml"); tag {
		case "-":
		case name:
			value.SetZero()
			return f.decode(node, value, field)
		default:
			known = append(known, tag)
		}
	}
	if name == "api_key" {
		return fault.Field(field, "keys don't go in this file: use api_key_env or api_key_file")
	}
	return fault.Field(field, "unknown field; the fields here are %s", strings.Join(known, ", "))
}

func decodeScalar(node *yaml.Node, into reflect.Value, field string) error {
	decoded := node.Kind == yaml.ScalarNode && node.Decode(into.Addr().Interface()) == nil
	want := "text"
	switch value := into.Interface().(type) {
	case bool:
		want = "true or false"
	case time.Duration:
		want, decoded = "a time above zero with its unit, such as 30s or 5m", decoded && value > 0
	case int:
		var exact float64
		want, decoded = "a whole number, 0 or more", decoded && value >= 0 && node.Decode(&exact) == nil && exact == float64(value)
	case float64, *float64:
		number := reflect.Indirect(into)
		want, decoded = "a number, 0 or more", decoded && number.Float() >= 0 && !math.IsInf(number.Float(), 0)
	}
	if !decoded && node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && into.Type() != reflect.TypeFor[time.Duration]() {
		want += ", without quotes"
	}
	if !decoded {
		return fault.Field(field, "must be %s", want)
	}
	return nil
}

// readText reads a file as editors save them: UTF-8, or UTF-16 with a byte-order mark.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
