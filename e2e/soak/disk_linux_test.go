package soak

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

func TestEveryCommandReportsAFullDisk(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	cli.Dir = t.TempDir()
	long := strings.Repeat("a line of text\n", 100_000)
	for name, text := range map[string]string{
		"long.txt":    long,
		"small.yaml":  `{input: x, eval: {expression: step}, limits: {max_steps: 2}}`,
		"waits.yaml":  `{input: x, eval: {client: {}}}`,
		"long.yaml":   `{eval: {command: {argv: [cat, long.txt]}}}`,
		"tool.yaml":   `{tools: [{name: t, command: {argv: [cat, long.txt]}}], eval: {script: {replies: [{tool_calls: [{name: t}]}]}}}`,
		"data.csv":    "input\na\n",
		"suite.yaml":  `{run: {eval: {command: {argv: [cat, long.txt]}}}, dataset: {path: data.csv}}`,
		"short.json":  `{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]}`,
		"longer.json": fmt.Sprintf(`{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":%q}]}`, long),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(cli.Dir, name), []byte(text), 0o600))
	}
	require.Zero(t, cli.Run("run", "small.yaml", "--id", "r").Code)
	require.Zero(t, cli.Run("run", "waits.yaml", "--id", "w").Code)

	// The disk is full from the start, or it fills, or it is standard output's.
	for before, commands := range map[string][]string{
		"ulimit -f 1": {"run small.yaml", "resume r --max-steps 3", "cancel w", "delete r", "gc", "show r", "serve --listen 127.0.0.1:0"},
		"ulimit -f 1024": {
			"run long.yaml", "run tool.yaml", "advance w --text-file long.txt", "fork r --after-step 1 --overrides long.yaml",
			"suite suite.yaml", "import longer.json", "distill <long.txt",
		},
		"exec >/dev/full": {"run small.yaml", "show r", "runs", "export r", "import short.json", "estimate short.json", "page data.csv --budget 9"},
	} {
		for _, command := range commands {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			var stderr strings.Builder
			cmd := exec.CommandContext(ctx, "sh", "-c", before+`; exec "$0" `+command, cli.Binary)
			cmd.Dir, cmd.Env, cmd.Stderr = cli.Dir, cli.Command().Env, &stderr
			assert.EqualError(t, cmd.Run(), "exit status 1", command)
			assert.Regexp(t, "disk is full|no space left", stderr.String(), command)
			cancel()
		}
	}
}
