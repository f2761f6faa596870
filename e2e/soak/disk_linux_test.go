package soak

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// A limit on the size of the server's files stands in for a full disk, which
// only root could mount.
func TestARunThatCannotBeStoredSaysSoAndGoesOnWhenItCan(t *testing.T) {
	t.Parallel()
	s := newSite(t, time.Minute, func(req modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: fmt.Sprint(req.Index, strings.Repeat(" filler", 20_000)), InputTokens: 1}
	})
	limitFiles := func(bytes uint64) {
		require.NoError(t, unix.Prlimit(s.server.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limitFiles(1 << 20)
	req := &pb.EvaluateRequest{RunId: "r", Spec: enginetest.Spec(t,
		`{eval: {model: {name: m, prompt: hi}}, context: {tokenizer: chars}, limits: {max_steps: 20}}`)}
	_, err := s.Evaluate(t.Context(), req)
	var refused *client.Error
	require.ErrorAs(t, err, &refused)
	assert.Regexp(t, "(?i)disk|space", refused.Message)
	stuck, err := s.GetRun(t.Context(), &pb.GetRunRequest{RunId: "r"})
	require.NoError(t, err)
	assert.Positive(t, stuck.GetRun().GetStepCount())

	limitFiles(unix.RLIM_INFINITY)
	for event, err := range s.Watch(t.Context(), "r", 0) {
		require.NoError(t, err)
		if step := event.GetStep(); step != nil {
			assert.True(t, strings.HasPrefix(step.GetOutput(), fmt.Sprint(step.GetNumber()-1, " ")))
		}
	}
	assert.Len(t, s.fake.Requests(), 20, "the reply that couldn't be stored was kept, not asked for again")
}
