package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/testkit/agenttest"
)

// A limit on the size of the proxy's files stands in for a full disk, which only root could mount.
func TestAFullDiskDoesNotStopAProxiedAgent(t *testing.T) {
	t.Parallel()
	p := newProxied(t, chat.OpenAI)
	limitFiles := func(bytes uint64) {
		require.NoError(t, unix.Prlimit(p.proxy.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	require.NoError(t, p.Steps(t.Context(), 2))
	limitFiles(16 << 10)
	require.NoError(t, p.Steps(t.Context(), 12))
	assert.Regexp(t, `can't be stored.*(disk|space)`, p.proxy.Log())

	limitFiles(unix.RLIM_INFINITY)
	require.NoError(t, p.Steps(t.Context(), 100))
	assert.Contains(t, p.Reply, agenttest.Done)
	assert.Empty(t, p.fake.Refusals())
	assert.Len(t, stepsOf(t, p.cli, p.Header.Get(proxy.RunHeader)), len(p.prompts()), "the steps that waited in memory are stored")
}
