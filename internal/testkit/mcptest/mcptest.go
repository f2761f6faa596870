// Package mcptest is an MCP server for tests, over stdio or HTTP, with a tool for each way to behave.
package mcptest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
)

const serveArgument = "serve-mcp"

// ServeIfAsked is for TestMain. It never returns in a process that Argv started.
func ServeIfAsked() {
	if len(os.Args) == 2 && os.Args[1] == serveArgument {
		// Its only error says that the client has gone.
		_ = newServer().Run(context.Background(), &mcp.StdioTransport{})
		os.Exit(0)
	}
}

// Argv returns, in YAML, the command that starts this test binary as the server.
func Argv(t testing.TB) string {
	path, err := os.Executable()
	require.NoError(t, err)
	return fmt.Sprintf("[%q, %s]", path, serveArgument)
}

// URL serves on loopback until the test ends. Each session has a state of its own, and needs the key.
func URL(t testing.TB, key string) string {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return newServer() }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// PNG returns a small image.
func PNG() []byte {
	var data bytes.Buffer
	// Writing to memory never fails.
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, 40, 30)))
	return data.Bytes()
}

type arguments struct {
	Bytes int `json:"bytes,omitempty"`
}

func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "mcptest", Version: "1"}, nil)
	add := func(name string, answer func(context.Context, arguments) (mcp.Content, error)) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, _ *mcp.CallToolRequest, args arguments) (*mcp.CallToolResult, any, error) {
			content, err := answer(ctx, args)
			return &mcp.CallToolResult{Content: []mcp.Content{content}}, nil, err
		})
	}
	text := func(values ...any) mcp.Content {
		return &mcp.TextContent{Text: strings.TrimSpace(fmt.Sprintln(values...))}
	}
	var count atomic.Int32
	add("count", func(context.Context, arguments) (mcp.Content, error) { return text(count.Add(1)), nil })
	add("where.am.i", func(context.Context, arguments) (mcp.Content, error) {
		dir, err := os.Getwd()
		return text(os.Getpid(), dir, os.Getenv("LINEVAL_RUN_ID"), os.Getenv("COLOUR")), err
	})
	add("picture", func(context.Context, arguments) (mcp.Content, error) {
		return &mcp.ImageContent{MIMEType: "image/png", Data: PNG()}, nil
	})
	add("fail", func(context.Context, arguments) (mcp.Content, error) { return nil, errors.New("no such order") })
	add("flood", func(_ context.Context, args arguments) (mcp.Content, error) {
		return text(strings.Repeat("flood\n", args.Bytes/len("flood\n"))), nil
	})
	add("hang", func(ctx context.Context, _ arguments) (mcp.Content, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	add("exit", func(context.Context, arguments) (mcp.Content, error) {
		fmt.Fprintln(os.Stderr, "out of memory")
		os.Exit(3)
		return nil, nil
	})
	return server
}
