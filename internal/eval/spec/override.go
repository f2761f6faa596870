package spec

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/specfile"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Override returns a copy of base with the paths in unset cleared, and then the
// overrides applied: limits, context, vars and labels merge by their own
// fields, and any other field that is set replaces the old one.
func Override(base, overrides *pb.RunSpec, unset []string) (*pb.RunSpec, error) {
	merged := &pb.RunSpec{}
	proto.Merge(merged, base)
	m := merged.ProtoReflect()
	for i, path := range unset {
		if err := clearPath(m, path); err != nil {
			return nil, fault.Field(fmt.Sprintf("clear[%d]", i), "%q is no path in a spec: %w", path, err)
		}
	}
	proto.CloneOf(overrides).ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsMap():
			value.Map().Range(func(key protoreflect.MapKey, entry protoreflect.Value) bool {
				m.Mutable(field).Map().Set(key, entry)
				return true
			})
		case mergesByField(field):
			replaceFields(m.Mutable(field).Message(), value.Message())
		default:
			m.Set(field, value)
		}
		return true
	})
	return merged, nil
}

func mergesByField(field protoreflect.FieldDescriptor) bool {
	return field.Name() == "limits" || field.Name() == "context"
}

// MergeLimits returns a copy of base with each field that overrides sets replaced.
func MergeLimits(base, overrides *pb.Limits) *pb.Limits {
	merged := &pb.Limits{}
	proto.Merge(merged, base)
	replaceFields(merged.ProtoReflect(), proto.CloneOf(overrides).ProtoReflect())
	return merged
}

func replaceFields(into, from protoreflect.Message) {
	from.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		into.Set(field, value)
		return true
	})
}

func clearPath(m protoreflect.Message, path string) error {
	name, rest, nested := strings.Cut(path, ".")
	field := specfile.FieldNamed(m.Descriptor(), name)
	switch {
	case field == nil:
		return specfile.UnknownField(m.Descriptor(), name)
	case !nested:
		m.Clear(field)
	case field.IsMap():
		m.Mutable(field).Map().Clear(protoreflect.ValueOfString(rest).MapKey())
	case field.Message() == nil || field.IsList():
		return fmt.Errorf("%s has no fields", name)
	case m.Has(field):
		return clearPath(m.Mutable(field).Message(), rest)
	default:
		// There is nothing to clear, but a misspelt path is still an error.
		return clearPath(m.NewField(field).Message(), rest)
	}
	return nil
}
