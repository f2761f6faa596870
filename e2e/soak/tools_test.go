//go:build unix

package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlite"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// toolScript notes in its workspace that it ran, and prints lines that depend on its arguments.
const toolScript = `read -r call; echo "$call" >>log; for n in 1 2 3 4; do echo "line $n of $call"; done`

var allowTools = []string{"--allow-workspace", "--allow-command", "sh -c '" + toolScript + "'"}

func hasTools(run int) bool { return run%2 == 1 }

func toolSpec(t *testing.T, run int) *pb.RunSpec {
	return enginetest.Spec(t, fmt.Sprintf(`{input: task, eval: {model: {name: agent-%d, provider: %s}},
		limits: {max_steps: %d}, context: {token_budget: 900}, workspace: {}, tools: [{name: read, command: {argv: [sh, -c, %q]}}]}`, run, apis[run/2%len(apis)], *steps, toolScript))
}

// callTools makes up to three calls, whose arguments no other call has.
func callTools(sum [32]byte) modeltest.Response {
	reply := modeltest.Response{ID: fmt.Sprintf("%x", sum[:4]), Text: fmt.Sprintf("Looking at %x.", sum[:4])}
	for i := range 1 + int(sum[0])%3 {
		id := fmt.Sprintf("%x", sum[i*8:i*8+6])
		reply.Calls = append(reply.Calls, modeltest.ToolCall{ID: id, Name: "read", Arguments: `{"file":"` + id + `"}`})
	}
	return reply
}

// executions counts how often each call with a stored result has been run, by its arguments.
func (s *site) executions() map[string]int {
	db, err := sqlite.Open(s.t.Context(), s.cli.DB)
	require.NoError(s.t, err)
	defer db.Close()
	all, err := db.ListRuns(s.t.Context(), store.RunFilter{Limit: *runs})
	require.NoError(s.t, err)
	counts := map[string]int{}
	for _, stored := range all {
		if stored.Head.GetRun().GetWorkspace() == "" {
			continue
		}
		// There is no log until a call has run.
		log, _ := os.ReadFile(filepath.Join(stored.Head.GetRun().GetWorkspace(), "log"))
		taken, err := db.Steps(s.t.Context(), stored, store.StepSpan{First: 1, Last: int32(*steps)})
		require.NoError(s.t, err)
		for _, step := range taken {
			calls, err := step.Calls()
			require.NoError(s.t, err)
			for _, call := range calls {
				if call.Result != nil {
					counts[call.Text] = strings.Count(string(log), call.Text)
					require.Positive(s.t, counts[call.Text])
				}
			}
		}
	}
	return counts
}

// checkExecutions fails if a result that was stored at the last count is gone, or if its call has run since.
func (s *site) checkExecutions() {
	now := s.executions()
	for call, count := range s.executed {
		require.Equal(s.t, count, now[call], call)
	}
	s.executed = now
}
