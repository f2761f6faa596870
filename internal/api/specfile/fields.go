package specfile

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// FieldNamed accepts a field's own name and its JSON name.
func FieldNamed(message protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	if field := message.Fields().ByName(protoreflect.Name(name)); field != nil {
		return field
	}
	return message.Fields().ByJSONName(name)
}

// UnknownField refuses a name, and lists the fields that the message has.
func UnknownField(message protoreflect.MessageDescriptor, name string) error {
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

// JoinPath names a field below a path, which may be empty.
func JoinPath(path, field string) string {
	if path == "" {
		return field
	}
	return path + "." + field
}
