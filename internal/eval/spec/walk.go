package spec

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lineval/lineval/internal/api/specfile"
)

// Each calls visit with every message of type T inside root, and its path, such
// as each model of a spec. It stops at the first error.
func Each[T proto.Message](root proto.Message, visit func(path string, found T) error) error {
	return each(root.ProtoReflect(), "", visit)
}

func each[T proto.Message](m protoreflect.Message, path string, visit func(string, T) error) error {
	if found, ok := m.Interface().(T); ok {
		return visit(path, found)
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Message() == nil || field.IsMap() || !m.Has(field) {
			continue
		}
		below := specfile.JoinPath(path, string(field.Name()))
		if !field.IsList() {
			if err := each(m.Get(field).Message(), below, visit); err != nil {
				return err
			}
			continue
		}
		list := m.Get(field).List()
		for j := range list.Len() {
			if err := each(list.Get(j).Message(), fmt.Sprintf("%s[%d]", below, j), visit); err != nil {
				return err
			}
		}
	}
	return nil
}
