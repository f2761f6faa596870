package loop

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/schema"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// tool is a compiled entry of `tools`. With no expression and no command, it is the client's.
type tool struct {
	chat.Tool
	schema     *schema.Schema
	expression *expr.Expression
	command    *CommandCall
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (p *Program) compileTools() error {
	if count := len(p.spec.GetTools()); count > limit.MaxTools {
		return fault.Field("tools", "a run may have %d tools, and this has %d", limit.MaxTools, count)
	}
	for i, given := range p.spec.GetTools() {
		if err := p.addTool(given); err != nil {
			return fault.Under(fmt.Sprintf("tools[%d]", i), err)
		}
	}
	for i, given := range p.spec.GetMcpServers() {
		if err := p.addMcpServer(given); err != nil {
			return fault.Under(fmt.Sprintf("mcp_servers[%d]", i), err)
		}
	}
	if len(p.servers) > 0 {
		return nil
	}
	_, err := p.offeredTools(nil)
	return err
}

func (p *Program) tool(name string) *tool {
	if i := slices.IndexFunc(p.tools, func(t *tool) bool { return t.Name == name }); i >= 0 {
		return p.tools[i]
	}
	return nil
}

func (p *Program) addTool(given *pb.Tool) error {
	t := &tool{Tool: chat.Tool{Name: given.GetName(), Description: given.GetDescription()}}
	switch {
	case !toolName.MatchString(t.Name):
		return fault.Field("name", `must be 1 to 64 letters, digits, "_" or "-", and is %.100q`, t.Name)
	case t.Name == conversation.PeekTool.Name:
		return fault.Field("name", "%s is built in: set context.distance.allow_peek to offer it", t.Name)
	case p.tool(t.Name) != nil:
		return fault.Field("name", "another tool is named %q too", t.Name)
	}
	if err := t.setParameters(given); err != nil {
		return fault.Under("parameters", err)
	}
	p.tools = append(p.tools, t)
	var err error
	switch kind := given.GetKind().(type) {
	case nil:
		return errors.New("set one of command, expression or client")
	case *pb.Tool_Expression:
		t.expression, err = expr.CompileTool(kind.Expression)
		return fault.Under("expression", err)
	case *pb.Tool_Command:
		if kind.Command.GetStdin() != "" {
			return fault.Field("command.stdin", "can't be set: a tool reads its arguments there")
		}
		t.command = &CommandCall{}
		*t.command, err = p.compileCommand(kind.Command)
	}
	return fault.Under("command", err)
}

func (t *tool) setParameters(given *pb.Tool) (err error) {
	document := given.GetParameters().AsMap()
	if len(document) == 0 {
		return nil
	}
	if t.schema, err = schema.Compile(given.GetParameters()); err != nil {
		return err
	}
	// Providers take no other type, and some want it said.
	if kind, said := document["type"]; said && kind != "object" {
		return fault.Field("type", "must be object, since a call's arguments are one")
	}
	document["type"] = "object"
	t.Parameters, err = chat.EncodeJSON(document)
	return err
}

// offeredTools returns the spec's tools, then those of its MCP servers, then lineval_peek.
func (p *Program) offeredTools(fromServers []chat.Tool) ([]chat.Tool, error) {
	var tools []chat.Tool
	for _, t := range p.tools {
		tools = append(tools, t.Tool)
	}
	for _, t := range fromServers {
		if p.tool(t.Name) != nil || t.Name == conversation.PeekTool.Name && p.allowsPeek() {
			return nil, fault.New(fault.Precondition, "TOOL_NAME_TAKEN", "the spec and an MCP server both have a tool named %q; give the server a prefix", t.Name)
		}
	}
	if tools = append(tools, fromServers...); len(tools) > limit.MaxTools {
		return nil, fault.Field("mcp_servers", "a run may have %d tools, and this has %d; name the ones to offer in `tools`", limit.MaxTools, len(tools))
	}
	if p.allowsPeek() {
		tools = append(tools, conversation.PeekTool)
	}
	switch choice := p.spec.GetToolChoice(); {
	case choice == "required" && len(tools) == 0:
		return nil, fault.Field("tool_choice", "is required, but the spec has no tools")
	case namesTool(choice) && !offers(tools, choice):
		return nil, fault.Field("tool_choice", "must be auto, none, required or a tool's name, and is %.100q. %s", choice, listTools(tools))
	}
	return tools, nil
}

func (p *Program) allowsPeek() bool { return p.spec.GetContext().GetDistance().GetAllowPeek() }

func namesTool(choice string) bool {
	return !slices.Contains([]string{"", "auto", "none", "required"}, choice)
}

func offers(tools []chat.Tool, name string) bool {
	return slices.ContainsFunc(tools, func(t chat.Tool) bool { return t.Name == name })
}

func listTools(tools []chat.Tool) string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	return "The tools are: " + limit.Clip(cmp.Or(strings.Join(names, ", "), "none"), maxMessageBytes) + "."
}

// checkArguments returns a call's arguments, or else what to tell the model.
// t is nil for an MCP tool, whose server applies its own schema.
func checkArguments(t *tool, arguments string) (args map[string]any, problem string) {
	args, err := expr.ParseArguments(arguments)
	if err != nil {
		return nil, fmt.Sprintf("the arguments must be one JSON object: %v", err)
	}
	if t == nil || t.schema == nil {
		return args, ""
	}
	if misses := t.schema.Misses(args); len(misses) > 0 {
		return nil, limit.Clip("the arguments don't fit the tool's schema: "+strings.Join(misses, "; "), maxMessageBytes)
	}
	return args, ""
}
