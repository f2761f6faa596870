package specfile

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
)

// value decodes one value of a field. For a message, it fills in empty.
func (d *decoder) value(node *yaml.Node, field protoreflect.FieldDescriptor, empty protoreflect.Value, path string) (protoreflect.Value, error) {
	node, err := d.enter(node)
	defer d.leave()
	if err != nil {
		return empty, err
	}
	if truth := false; d.isConfig && field.Kind() == protoreflect.BoolKind && node.Decode(&truth) == nil {
		return protoreflect.ValueOfBool(truth), nil
	}
	if field.Message() == nil {
		value, err := scalar(node, field)
		if err != nil {
			return empty, d.errorAt(node, path, err)
		}
		return value, nil
	}
	switch message := empty.Message().Interface().(type) {
	case *durationpb.Duration:
		duration, err := time.ParseDuration(node.Value)
		if err != nil && !isNull(node) {
			return empty, d.errorAt(node, path, wrongType("a duration with its unit, such as 30s or 5m", node))
		}
		return protoreflect.ValueOfMessage(durationpb.New(duration).ProtoReflect()), nil
	case *structpb.Struct:
		message.Fields, err = d.object(node, path)
		return empty, err
	case *structpb.Value:
		value, err := d.anyValue(node, path)
		message.Kind = value.GetKind()
		return empty, err
	default:
		return empty, d.message(node, empty.Message(), path)
	}
}

func scalar(node *yaml.Node, field protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	switch field.Kind() {
	case protoreflect.StringKind:
		return text(node)
	case protoreflect.BoolKind:
		var value bool
		if node.ShortTag() != "!!bool" || node.Decode(&value) != nil {
			return protoreflect.Value{}, wrongType("true or false", node)
		}
		return protoreflect.ValueOfBool(value), nil
	case protoreflect.Int32Kind:
		value, err := integer(node, 32)
		return protoreflect.ValueOfInt32(int32(value)), err
	case protoreflect.Int64Kind:
		value, err := integer(node, 64)
		return protoreflect.ValueOfInt64(value), err
	case protoreflect.DoubleKind:
		value, err := number(node)
		return protoreflect.ValueOfFloat64(value), err
	case protoreflect.EnumKind:
		value := field.Enum().Values().ByName(protoreflect.Name(node.Value))
		if value == nil {
			return protoreflect.Value{}, wrongType("a value of "+string(field.Enum().Name()), node)
		}
		return protoreflect.ValueOfEnum(value.Number()), nil
	default:
		return protoreflect.Value{}, errors.New("this field can't be set in a file")
	}
}

// text takes any scalar as it is written, so 007 and 1.10 keep their digits.
func text(node *yaml.Node) (protoreflect.Value, error) {
	if node.Kind != yaml.ScalarNode {
		return protoreflect.Value{}, fmt.Errorf("%w; quote a text that starts with { or [", wrongType("text", node))
	}
	if tag := node.ShortTag(); !strings.HasPrefix(tag, "!!") {
		return protoreflect.Value{}, fmt.Errorf("YAML reads %s as a tag; quote a text that starts with !", tag) //nolint:staticcheck // The "!" is the subject.
	}
	return protoreflect.ValueOfString(node.Value), nil
}

func integer(node *yaml.Node, bits int) (int64, error) {
	digits := strings.ReplaceAll(node.Value, "_", "")
	// Tools that know only floats write 3 as 3.0, and 1000000 as 1e6.
	if f, err := strconv.ParseFloat(digits, 64); err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		digits = strconv.FormatFloat(f, 'f', 0, 64)
	}
	value, err := strconv.ParseInt(digits, 10, bits)
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%.40s is too large", node.Value)
	}
	if err != nil {
		return 0, wrongType("a whole number", node)
	}
	return value, nil
}

func number(node *yaml.Node) (float64, error) {
	value, err := strconv.ParseFloat(strings.ReplaceAll(node.Value, "_", ""), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, wrongType("a number", node)
	}
	return value, nil
}

func (d *decoder) object(node *yaml.Node, path string) (map[string]*structpb.Value, error) {
	entries, err := d.entries(node, path)
	if err != nil {
		return nil, err
	}
	fields := make(map[string]*structpb.Value, len(entries))
	for _, e := range entries {
		below := JoinPath(path, e.key.Value)
		d.lines[below] = e.key.Line
		if fields[e.key.Value], err = d.anyValue(e.value, below); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (d *decoder) anyValue(node *yaml.Node, path string) (*structpb.Value, error) {
	node, err := d.enter(node)
	defer d.leave()
	if err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.MappingNode:
		fields, err := d.object(node, path)
		return structpb.NewStructValue(&structpb.Struct{Fields: fields}), err
	case yaml.SequenceNode:
		values := make([]*structpb.Value, len(node.Content))
		for i, element := range node.Content {
			below := fmt.Sprintf("%s[%d]", path, i)
			d.lines[below] = element.Line
			if values[i], err = d.anyValue(element, below); err != nil {
				return nil, err
			}
		}
		return structpb.NewListValue(&structpb.ListValue{Values: values}), nil
	}
	switch node.ShortTag() {
	case "!!null":
		return structpb.NewNullValue(), nil
	case "!!bool":
		return structpb.NewBoolValue(strings.EqualFold(node.Value, "true")), nil
	case "!!int", "!!float":
		value, err := number(node)
		if err != nil {
			return nil, d.errorAt(node, path, err)
		}
		return structpb.NewNumberValue(value), nil
	default:
		return structpb.NewStringValue(node.Value), nil
	}
}

func wrongType(want string, node *yaml.Node) error {
	switch node.Kind {
	case yaml.MappingNode:
		return fmt.Errorf("expected %s, found fields", want)
	case yaml.SequenceNode:
		return fmt.Errorf("expected %s, found a list", want)
	default:
		return valueError{want, node.Value}
	}
}
