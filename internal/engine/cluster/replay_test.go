package cluster

import (
	"compress/gzip"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

func readHistory(t *testing.T, path string) *historypb.History {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	require.NoError(t, err)
	history, err := client.HistoryFromJSON(unpacked, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return history
}

// The histories are from real workflows. To add those of a changed workflow, and
// never replace one: .ci/cluster -run TestRecordHistories ./internal/engine/cluster -record NAME
func TestRecordedHistoriesReplay(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	quiet := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			history := readHistory(t, path)
			current := worker.NewWorkflowReplayer()
			registerWorkflows(current)
			require.NoError(t, current.ReplayWorkflowHistory(quiet, history))

			changed := worker.NewWorkflowReplayer()
			name := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName()
			changed.RegisterWorkflowWithOptions(func(ctx workflow.Context, j workflowInput) error {
				_ = workflow.Sleep(ctx, j.Failover)
				return repeat(ctx, j)
			}, workflow.RegisterOptions{Name: name})
			require.Error(t, changed.ReplayWorkflowHistory(quiet, history), "an unguarded change must be caught")
		})
	}
}
