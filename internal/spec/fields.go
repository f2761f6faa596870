package spec

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// fieldNamed accepts a field's own name and its JSON name.
func fieldNamed(message protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	if field := message.Fields().ByName(protoreflect.Name(name)); field != nil {
		return field
	}
	return message.Fields().ByJSONName(name)
}

func unknownField(message protoreflect.MessageDescriptor, name string) error {
	fields := message.Fields()
	if fields.Len() == 0 {
		return fmt.Errorf("unknown field %q; nothing can be set here", name)
	}
	names := make([]string, fields.Len())
	for i := range names {
		names[i] = string(fields.Get(i).Name())
	}
	return fmt.Errorf("unknown field %q; the fields here are %s", name, strings.Join(names, ", "))
}
