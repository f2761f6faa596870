package main

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

const preamble = `<!-- Generated from proto/lineval/v1 by "make generate". Edit the comments there. -->

# API reference

Package ` + "`lineval.v1`" + `. The server has reflection, so grpcurl needs no proto files. JSON takes each
field's name as it stands here or in camelCase. A field marked *optional* tells zero from unset.
`

type page struct{ strings.Builder }

func render(files []protoreflect.FileDescriptor) string {
	var messages []protoreflect.MessageDescriptor
	var enums []protoreflect.EnumDescriptor
	p := &page{}
	p.WriteString(preamble)
	for _, file := range files {
		for _, service := range all(file.Services()) {
			p.service(service)
		}
		messages, enums = append(messages, all(file.Messages())...), append(enums, all(file.Enums())...)
	}
	for i := 0; i < len(messages); i++ {
		messages, enums = append(messages, all(messages[i].Messages())...), append(enums, all(messages[i].Enums())...)
	}
	messages = slices.DeleteFunc(messages, protoreflect.MessageDescriptor.IsMapEntry)
	p.WriteString("\n## Messages\n")
	for _, message := range byName(messages) {
		p.message(message)
	}
	p.WriteString("\n## Enums\n")
	for _, enum := range byName(enums) {
		p.section("###", enum)
		p.table("Value", "Meaning")
		for _, value := range all(enum.Values()) {
			p.row(code(value.Name()), comment(value))
		}
	}
	return p.String()
}

func (p *page) service(service protoreflect.ServiceDescriptor) {
	p.section("##", service)
	p.table("RPC", "Request", "Reply", "What it does")
	for _, method := range all(service.Methods()) {
		reply := link(method.Output())
		if method.IsStreamingServer() {
			reply = "stream of " + reply
		}
		p.row(code(method.Name()), link(method.Input()), reply, comment(method))
	}
}

func (p *page) message(message protoreflect.MessageDescriptor) {
	p.section("###", message)
	if message.Fields().Len() == 0 {
		return
	}
	p.table("Field", "Type", "Meaning")
	for _, field := range all(message.Fields()) {
		p.row(code(field.Name()), fieldType(field), comment(field))
	}
	for _, oneof := range all(message.Oneofs()) {
		if oneof.IsSynthetic() {
			continue
		}
		var names []string
		for _, field := range all(oneof.Fields()) {
			names = append(names, code(field.Name()))
		}
		fmt.Fprintf(p, "\n%s\n", strings.TrimSpace("At most one of "+strings.Join(names, ", ")+" is set. "+comment(oneof)))
	}
}

func (p *page) section(level string, d protoreflect.Descriptor) {
	fmt.Fprintf(p, "\n%s %s\n\n%s\n", level, name(d), comment(d))
}

func (p *page) table(headings ...string) {
	p.WriteString("\n")
	p.row(headings...)
	p.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(p, "| %s ", strings.ReplaceAll(strings.Join(strings.Fields(cell), " "), "|", `\|`))
	}
	p.WriteString("|\n")
}

func fieldType(field protoreflect.FieldDescriptor) string {
	if field.IsMap() {
		return "map of " + fieldType(field.MapKey()) + " to " + fieldType(field.MapValue())
	}
	kind := field.Kind().String()
	if field.Message() != nil {
		kind = link(field.Message())
	} else if field.Enum() != nil {
		kind = link(field.Enum())
	}
	switch {
	case field.IsList():
		return "list of " + kind
	case field.HasOptionalKeyword():
		return kind + ", optional"
	}
	return kind
}

// comment returns Markdown, in which "<" outside code would start a tag.
func comment(d protoreflect.Descriptor) string {
	text := d.ParentFile().SourceLocations().ByDescriptor(d).LeadingComments
	pieces := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\n ", "\n"), "`")
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = strings.NewReplacer("<", "&lt;", "*", `\*`, `\`, `\\`).Replace(pieces[i])
	}
	return strings.Join(pieces, "`")
}

func name(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), "lineval.v1.")
}

func link(d protoreflect.Descriptor) string {
	if d.ParentFile().Package() != "lineval.v1" {
		return name(d)
	}
	return fmt.Sprintf("[%s](#%s)", name(d), strings.ToLower(strings.ReplaceAll(name(d), ".", "")))
}

func code(name protoreflect.Name) string { return "`" + string(name) + "`" }

func byName[D protoreflect.Descriptor](list []D) []D {
	slices.SortFunc(list, func(a, b D) int { return strings.Compare(name(a), name(b)) })
	return list
}

func all[D any](list interface {
	Len() int
	Get(int) D
},
) []D {
	items := make([]D, list.Len())
	for i := range items {
		items[i] = list.Get(i)
	}
	return items
}
