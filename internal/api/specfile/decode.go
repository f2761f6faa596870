// Package specfile reads YAML and JSON files into API messages, with errors that name the line.
package specfile

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lineval/lineval/internal/api/fault"
)

// Aliases can make a small file expand without end.
const (
	spareNodes = 100_000
	maxDepth   = 200
)

// Source knows where in its file each field of a decoded message stands.
type Source struct {
	name  string
	lines map[string]int
}

// Place returns "file:line" for a field's path, or for the nearest field above
// it that the file has.
func (s *Source) Place(path string) string {
	for path != "" {
		if line, ok := s.lines[path]; ok {
			return fmt.Sprintf("%s:%d", s.name, line)
		}
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
	return s.name
}

// Decode reads a YAML or JSON file's data into any message. It refuses unknown
// and repeated fields and wrong types, naming the file, the line and the field.
// A bare key for a message means an empty one.
func Decode(data []byte, name string, into proto.Message) (*Source, error) {
	root, err := parse(data, name)
	return newDecoder(data, name).file(root, err, into)
}

type decoder struct {
	*Source
	nodesLeft, depth int
	isConfig         bool
}

func newDecoder(data []byte, name string) *decoder {
	return &decoder{Source: &Source{name: name, lines: map[string]int{}}, nodesLeft: spareNodes + 4*len(data)}
}

func (d *decoder) file(root *yaml.Node, parseErr error, into proto.Message) (*Source, error) {
	if parseErr != nil {
		return nil, fault.New(fault.Invalid, "INVALID_FILE", "%s: %w", d.name, parseErr)
	}
	if err := d.message(root, into.ProtoReflect(), ""); err != nil {
		return nil, err
	}
	return d.Source, nil
}

func (d *decoder) errorAt(node *yaml.Node, path string, err error) error {
	if wrong, ok := errors.AsType[valueError](err); ok && d.isConfig {
		err = errors.New("expected " + wrong.want)
	}
	if path != "" {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return fault.New(fault.Invalid, "INVALID_FILE", "%s:%d: %w", d.name, node.Line, err)
}

// enter follows an alias, and counts the node against the limits until leave.
func (d *decoder) enter(node *yaml.Node) (*yaml.Node, error) {
	d.nodesLeft--
	d.depth++
	if d.nodesLeft < 0 || d.depth > maxDepth {
		return nil, d.errorAt(node, "", errors.New("the file nests too deep, or its aliases expand too far"))
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias, nil
	}
	return node, nil
}

func (d *decoder) leave() { d.depth-- }

type entry struct{ key, value *yaml.Node }

// entries lists a mapping's keys once each, with those that "<<" brings in.
func (d *decoder) entries(node *yaml.Node, path string) ([]entry, error) {
	node, err := d.enter(node)
	defer d.leave()
	if err != nil || isNull(node) {
		return nil, err
	}
	if node.Kind != yaml.MappingNode {
		return nil, d.errorAt(node, path, wrongType("fields, as `name: value`", node))
	}
	var all []entry
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return nil, d.errorAt(key, path, wrongType("a name", key))
		case key.Style == 0 && strings.Contains(key.Value, ":\u00A0"):
			return nil, d.errorAt(key, path, errors.New("a no-break space follows the colon, as from a web page; type a plain one"))
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case repeated:
			return nil, d.errorAt(key, JoinPath(path, key.Value), fmt.Errorf("already set on line %d", first))
		default:
			lines[key.Value] = key.Line
			all = append(all, entry{key, value})
		}
	}
	for _, source := range merged {
		inherited, err := d.entries(source, path)
		if err != nil {
			return nil, err
		}
		for _, e := range inherited {
			if _, overridden := lines[e.key.Value]; !overridden {
				lines[e.key.Value] = e.key.Line
				all = append(all, e)
			}
		}
	}
	return all, nil
}

func (d *decoder) message(node *yaml.Node, m protoreflect.Message, path string) error {
	entries, err := d.entries(node, path)
	if err != nil {
		return err
	}
	for _, e := range entries {
		field := FieldNamed(m.Descriptor(), e.key.Value)
		if field == nil {
			return d.errorAt(e.key, path, UnknownField(m.Descriptor(), e.key.Value))
		}
		below := JoinPath(path, string(field.Name()))
		if first, repeated := d.lines[below]; repeated {
			return d.errorAt(e.key, below, fmt.Errorf("already set on line %d", first))
		}
		if oneof := field.ContainingOneof(); oneof != nil && m.WhichOneof(oneof) != nil {
			return d.errorAt(e.key, below, fmt.Errorf("can't be set together with %s", m.WhichOneof(oneof).Name()))
		}
		d.lines[below] = e.key.Line
		if err := d.field(e.value, m, field, below); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) field(node *yaml.Node, m protoreflect.Message, field protoreflect.FieldDescriptor, path string) error {
	node, err := d.enter(node)
	defer d.leave()
	switch {
	case err != nil:
		return err
	case field.IsMap():
		return d.mapField(node, m.Mutable(field).Map(), field.MapValue(), path)
	case field.IsList():
		return d.listField(node, m.Mutable(field).List(), field, path)
	case isNull(node) && (field.Message() == nil || field.Message().FullName() == "google.protobuf.Duration"):
		return nil
	}
	value, err := d.value(node, field, m.NewField(field), path)
	if err == nil {
		m.Set(field, value)
	}
	return err
}

func (d *decoder) mapField(node *yaml.Node, into protoreflect.Map, field protoreflect.FieldDescriptor, path string) error {
	entries, err := d.entries(node, path)
	if err != nil {
		return err
	}
	for _, e := range entries {
		below := JoinPath(path, e.key.Value)
		d.lines[below] = e.key.Line
		value, err := d.value(e.value, field, into.NewValue(), below)
		if err != nil {
			return err
		}
		into.Set(protoreflect.ValueOfString(e.key.Value).MapKey(), value)
	}
	return nil
}

func (d *decoder) listField(node *yaml.Node, into protoreflect.List, field protoreflect.FieldDescriptor, path string) error {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return d.errorAt(node, path, wrongType("a list, as [a, b]", node))
	}
	for i, element := range node.Content {
		below := fmt.Sprintf("%s[%d]", path, i)
		d.lines[below] = element.Line
		value, err := d.value(element, field, into.NewElement(), below)
		if err != nil {
			return err
		}
		into.Append(value)
	}
	return nil
}
