package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/command"
)

// Tools are those of a run's servers. Calls may be made at the same time.
type Tools struct {
	// Definitions are in the order of the servers, and of each one's list.
	Definitions []chat.Tool

	servers []*liveServer
	routes  map[string]route
}

// route leads from the name that a model calls a tool by to the tool.
type route struct {
	server *liveServer
	tool   string
}

// liveServer is a server with its connection, which is made again after it is lost.
type liveServer struct {
	Server
	policy command.Policy

	mu         sync.Mutex
	connection *connection
}

// Open connects to the servers and lists their tools. The caller must Close them.
func Open(ctx context.Context, policy command.Policy, servers []Server) (*Tools, error) {
	t := &Tools{routes: map[string]route{}}
	for _, server := range servers {
		live := &liveServer{Server: server, policy: policy}
		t.servers = append(t.servers, live)
		if err := t.add(ctx, live); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t, nil
}

func (t *Tools) add(ctx context.Context, server *liveServer) error {
	c, _, err := server.current(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, server.Timeout)
	defer cancel()
	var listed []string
	for tool, err := range c.session.Tools(ctx, nil) {
		if err != nil {
			return server.errUnavailable(ctx, c.close(), err)
		}
		if listed = append(listed, tool.Name); len(server.Only) > 0 && !slices.Contains(server.Only, tool.Name) {
			continue
		}
		name := portableName(server.Prefix + tool.Name)
		if other, taken := t.routes[name]; taken {
			return fault.New(fault.Precondition, "TOOL_NAME_TAKEN",
				"the MCP servers %q and %q both have a tool named %q; give one a prefix", other.server.Name, server.Name, name)
		}
		definition := chat.Tool{Name: name, Description: tool.Description}
		if schema, err := json.Marshal(tool.InputSchema); err == nil && tool.InputSchema != nil {
			definition.Parameters = string(schema)
		}
		t.routes[name], t.Definitions = route{server, tool.Name}, append(t.Definitions, definition)
	}
	for _, name := range server.Only {
		if !slices.Contains(listed, name) {
			return fault.New(fault.Precondition, "MCP_TOOL_MISSING",
				"the MCP server %q has no tool named %q; it has %s", server.Name, name, strings.Join(listed, ", "))
		}
	}
	return nil
}

var notInAName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// portableName keeps to what providers take, which is less than MCP allows.
func portableName(name string) string {
	const longest = 64
	portable := notInAName.ReplaceAllString(name, "_")
	if len(portable) > longest {
		return fmt.Sprintf("%s_%08x", portable[:longest-9], crc32.ChecksumIEEE([]byte(name)))
	}
	return portable
}

// current returns the connection, and whether it takes the place of one that was lost.
func (s *liveServer) current(ctx context.Context) (c *connection, restarted bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connection != nil && !s.connection.hasEnded() {
		return s.connection, false, nil
	}
	if restarted = s.connection != nil; restarted {
		s.connection.close()
	}
	if c, err = s.connect(ctx, s.policy); err == nil {
		s.connection = c
	}
	return c, restarted, err
}

// Result is what the model reads of a call.
type Result struct {
	Parts    []chat.Part
	IsError  bool
	Warnings []string
}

// Call calls a tool by the name in its definition. A call that fails is a Result. An error
// means that ctx ended, or that a server which was lost can't be reached again.
func (t *Tools) Call(ctx context.Context, name, arguments string) (Result, error) {
	to, known := t.routes[name]
	if !known {
		return failure("No MCP server offers %q any more.", name), nil
	}
	c, restarted, err := to.server.current(ctx)
	if err != nil {
		return Result{}, err
	}
	result := to.server.call(ctx, c, &sdk.CallToolParams{Name: to.tool, Arguments: json.RawMessage(arguments)})
	if restarted {
		result.Warnings = append(result.Warnings, fmt.Sprintf("the MCP server %q had ended and was started again, so its state is lost", to.server.Name))
	}
	return result, ctx.Err()
}

func (s *liveServer) call(ctx context.Context, c *connection, params *sdk.CallToolParams) Result {
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	answer, err := c.callTool(limited, params)
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err == nil:
		return resultOf(answer)
	case limited.Err() != nil:
		return failure("The call timed out after %s.", s.Timeout)
	case refused && !c.hasEnded() && !errors.Is(err, sdk.ErrConnectionClosed) && strings.HasSuffix(err.Error(), refusal.Message):
		return failure("%s", s.describe(refusal))
	case c.process == nil:
		return failure("The call to the MCP server %q failed: %s", s.Name, s.describe(err))
	}
	ending := c.close()
	<-c.ended
	result := failure("The MCP server %q was lost during the call (%s), and %s", s.Name, s.describe(err), ending)
	result.Warnings = []string{fmt.Sprintf("the MCP server %q %s", s.Name, ending)}
	return result
}

// callTool returns when ctx ends, even if the request is stuck in a pipe that nothing reads.
func (c *connection) callTool(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	var answer *sdk.CallToolResult
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = c.session.CallTool(ctx, params)
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func failure(format string, args ...any) Result {
	return Result{IsError: true, Parts: []chat.Part{textPart(format, args...)}}
}

func textPart(format string, args ...any) chat.Part {
	return chat.Part{Kind: chat.Text, Text: fmt.Sprintf(format, args...)}
}

func resultOf(answer *sdk.CallToolResult) Result {
	if answer.NeedsInput() {
		return failure("The tool asked for input from a person, which this run can't give.")
	}
	result := Result{IsError: answer.IsError}
	for _, content := range answer.Content {
		result.Parts = append(result.Parts, partOf(content))
	}
	if len(result.Parts) == 0 && answer.StructuredContent != nil {
		// It was read from JSON, so it encodes.
		structured, _ := json.Marshal(answer.StructuredContent)
		result.Parts = []chat.Part{textPart("%s", structured)}
	}
	return result
}

func partOf(content sdk.Content) chat.Part {
	switch content := content.(type) {
	case *sdk.TextContent:
		return textPart("%s", content.Text)
	case *sdk.ImageContent:
		return chat.NewFile(content.MIMEType, content.Data)
	case *sdk.AudioContent:
		return chat.NewFile(content.MIMEType, content.Data)
	case *sdk.ResourceLink:
		return textPart("%s", strings.TrimSpace(fmt.Sprintf("%s <%s> %s", content.Name, content.URI, content.Description)))
	case *sdk.EmbeddedResource:
		if resource := content.Resource; resource != nil && resource.Blob != nil {
			return chat.NewFile(resource.MIMEType, resource.Blob)
		} else if resource != nil {
			return textPart("%s", resource.Text)
		}
	}
	return textPart("[content of a kind that can't be shown]")
}

// Close ends every connection, and stops the servers that Open started.
func (t *Tools) Close() {
	var closing sync.WaitGroup
	for _, server := range t.servers {
		if server.connection != nil {
			closing.Go(func() { server.connection.close() })
		}
	}
	closing.Wait()
}
