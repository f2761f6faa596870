//go:build unix && clients

package cli

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// It needs Node.js, and fetches the real MCP filesystem server.
func TestTheExampleAgentFixesItsTest(t *testing.T) {
	replies := []modeltest.Response{
		{Calls: []modeltest.ToolCall{{Name: "edit_file", Arguments: `{"path":"median.js","edits":[{"oldText":"sort()","newText":"sort((x, y) => x - y)"}]}`}}},
		{Text: "Fixed."},
	}
	cli, fake := withModel(t, func(req modeltest.Request) modeltest.Response { return replies[req.Index] })
	for id, flag := range map[string]string{"script": "--model=", "model": "--model=m"} {
		run := parsed(t, succeeds(t, cli.Run("run", "examples/fix-test/spec.yaml", "--json", "--id", id, flag)), &pb.Run{})
		require.Equal(t, pb.StopReason_STOP_REASON_ANSWERED, run.GetStopReason())
		test := exec.Command("node", "--test")
		test.Dir = run.GetWorkspace()
		output, err := test.CombinedOutput()
		assert.NoError(t, err, "%s", output)
	}
	assert.True(t, stepsOf(t, cli, "script")[0].GetToolCalls()[0].GetResult().GetIsError(), "the test fails at first")
	assert.ElementsMatch(t, []string{"shell", "list_directory", "read_text_file", "edit_file"}, fake.Requests()[0].Tools)
}
