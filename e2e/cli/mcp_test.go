//go:build unix

package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
)

type arguments = map[string]any

// startMCP returns what calls a tool of `lineval mcp`. An error's text starts with "error: ".
func startMCP(t *testing.T, cli *enginetest.CLI, flags ...string) func(tool string, given arguments) string {
	transport := &mcp.CommandTransport{Command: cli.Command(append([]string{"mcp"}, flags...)...)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, session.Close()) })
	return func(tool string, given arguments) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: given})
		require.NoError(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError {
			return "error: " + text
		}
		return text
	}
}

func TestMCPDistillsATextAndGivesAllOfItBack(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	call, text := startMCP(t, cli), ""
	for n := range 40 {
		text += agenttest.Output(n)
	}
	view := call("distill", arguments{"text": text, "max_lines": 5, "question": "What is marker7?"})
	assert.Contains(t, view, agenttest.Secret(7))
	handle := regexp.MustCompile(`\[5 of 1240 lines; .* handle (\w+)]$`).FindStringSubmatch(view)
	require.NotNil(t, handle, view)

	// A handle outlasts the server.
	call = startMCP(t, cli)
	peek := func(name, value string) string { return call("peek", arguments{"handle": handle[1], name: value}) }
	assert.Equal(t, agenttest.Secret(0)+"\n", peek("lines", "16"))
	assert.Equal(t, "109:"+agenttest.Secret(3)+"\n", peek("pattern", "^marker3 "))
	assert.Contains(t, peek("query", "marker21"), agenttest.Secret(21))
	assert.Contains(t, peek("pattern", "absent"), "nothing there")
	assert.Regexp(t, "^error: .*range", peek("lines", "x"))
	var whole, token string
	for more := true; more; {
		var page string
		page, token, more = strings.Cut(peek("page_token", strings.TrimSuffix(token, "]")), "[… for more: page_token ")
		whole += page
	}
	assert.Equal(t, text, whole)
}

func TestMCPRunsOnlyTheCommandsThatItWasGiven(t *testing.T) {
	t.Parallel()
	const failing, slow = "sh -c 'echo out; echo err >&2; exit 3'", "sleep 60"
	cli := enginetest.NewCLI(t)
	call := startMCP(t, cli, "--allow-command", failing)
	assert.Regexp(t, `^out\nerr\n.*\n\[exit code 3]$`, call("distill", arguments{"command": failing}))
	assert.Regexp(t, "^error: ", call("distill", arguments{"command": "echo other"}))
	assert.Regexp(t, "^error: give a text or a command", call("distill", arguments{}))
	assert.Regexp(t, "^error: ", startMCP(t, cli)("distill", arguments{"command": failing}))
	assert.Contains(t, startMCP(t, cli, "--allow-command", slow, "--timeout", "50ms")("distill", arguments{"command": slow}), "[stopped after 50ms]")
}
