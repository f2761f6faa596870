//go:build unix && clients

package agents

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
)

func python(t *testing.T) string {
	return filepath.Join(enginetest.Root(t), "client", "python", ".venv", "bin", "python")
}

func TestTheSDKsFinishATaskThroughTheProxy(t *testing.T) {
	for _, api := range []string{"chat", "responses", "anthropic"} {
		for _, way := range []string{"whole", "streamed"} {
			t.Run(api+"/"+way, func(t *testing.T) {
				t.Parallel()
				tr := newTrial(t, 6000, readTool)
				tr.run(tr.baseURLs(), python(t), program(t, "sdk_loop.py"), api, way, request)
			})
		}
	}
}

func TestThePythonSDKOfMCPDistillsAndPeeks(t *testing.T) {
	t.Parallel()
	cli, log := enginetest.NewCLI(t), filepath.Join(t.TempDir(), "build.log")
	var text string
	for n := 1; n <= calls; n++ {
		text += agenttest.Output(n)
	}
	require.NoError(t, os.WriteFile(log, []byte(text+"FATAL: the linker failed\n"), 0o600))
	output, err := exec.Command(python(t), program(t, "mcp_client.py"), cli.Binary, cli.DB, log).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "tools: distill peek\n")
	assert.Contains(t, string(output), "FATAL: the linker failed")
	for n := 1; n <= calls; n++ {
		assert.Contains(t, string(output), agenttest.Secret(n))
	}
}
