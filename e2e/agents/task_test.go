//go:build unix && (clients || agents)

package agents

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	calls   = 40
	request = "Read every file, and report."
)

// trial is one client's go at a task: to read each file of a folder.
type trial struct {
	t *testing.T
	// home is empty, and folder has the files.
	home, folder string
	fake         *modeltest.Server
	cli          *enginetest.CLI
	// url is the proxy's.
	url string
}

// newTrial starts a provider that refuses a request over the budget, and a proxy before it.
// read gives the client's call that reads a file.
func newTrial(t *testing.T, budget int, read func(path string) (tool, arguments string)) *trial {
	tr := &trial{t: t, home: t.TempDir(), folder: t.TempDir(), cli: enginetest.NewCLI(t)}
	path := func(n int) string { return filepath.Join(tr.folder, fmt.Sprintf("%d.txt", n)) }
	for n := 1; n <= calls; n++ {
		require.NoError(t, os.WriteFile(path(n), []byte(agenttest.Output(n)), 0o600))
	}
	task := agenttest.Task{
		Calls: calls, PeekBefore: []int{30}, PeekBeside: []int{38}, Thinks: true,
		Call: func(n int) (string, string) { return read(path(n)) },
	}
	tr.fake = modeltest.NewStrict(t, modeltest.Rules{Window: budget, AnySignature: true}, task.Reply)
	tr.url = "http://" + tr.cli.Proxy("--upstream", tr.fake.Root, "--budget", fmt.Sprint(budget)).Address
	return tr
}

// run gives the client no variable of the test's but PATH. Its requests for any other host
// go to a server of the test's own, which refuses them.
func (tr *trial) run(env []string, argv ...string) {
	t := tr.t
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Logf("refused a request for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer outside.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.WaitDelay = tr.folder, time.Second
	cmd.Env = append(env, "PATH="+os.Getenv("PATH"), "HOME="+tr.home, "DO_NOT_TRACK=1",
		"HTTP_PROXY="+outside.URL, "HTTPS_PROXY="+outside.URL, "NO_PROXY=127.0.0.1")
	output, err := cmd.CombinedOutput()
	require.Empty(t, tr.fake.Refusals())
	require.NoError(t, err, "%s", output[max(len(output)-4000, 0):])
	require.Contains(t, string(output), agenttest.Done)
	tr.check()
}

// baseURLs are the variables that the SDKs read.
func (tr *trial) baseURLs() []string {
	return []string{
		"OPENAI_BASE_URL=" + tr.url + "/v1", "OPENAI_API_KEY=" + modeltest.Key,
		"ANTHROPIC_BASE_URL=" + tr.url, "ANTHROPIC_API_KEY=" + modeltest.Key,
	}
}

func (tr *trial) check() {
	t := tr.t
	// A request with no tools is a side conversation, such as one for a title.
	requests := slices.DeleteFunc(tr.fake.Requests(), func(r modeltest.Request) bool { return len(r.Tools) == 0 })
	answers := agenttest.PeekAnswers(requests)
	assert.Len(t, answers, 2)
	for _, answer := range answers {
		assert.Contains(t, answer, agenttest.Secret(2))
	}

	runs := slices.DeleteFunc(printed(tr, &pb.ListRunsResponse{}, "runs").GetRuns(), func(run *pb.Run) bool { return run.GetStepCount() == 1 })
	require.Len(t, runs, 1)
	assert.Equal(t, pb.StopReason_STOP_REASON_ANSWERED, runs[0].GetStopReason())
	assert.EqualValues(t, len(requests), runs[0].GetStepCount())
	var compactions []int
	read := 0
	for i, step := range printed(tr, &pb.ListStepsResponse{}, "show", runs[0].GetId(), "--all").GetSteps() {
		if step.GetCompacted() {
			compactions = append(compactions, i)
		}
		for _, call := range step.GetToolCalls() {
			if call.GetName() != "lineval_peek" {
				read++
				assert.Contains(t, call.GetResult().GetText(), agenttest.Secret(read))
			}
		}
	}
	assert.Equal(t, calls, read)
	assert.NotEmpty(t, compactions)
	assert.Equal(t, compactions, agenttest.Edits(requests), "the prefix changes only at compactions")
	t.Logf("%d model calls, %d compactions, %d tokens at first", len(requests), len(compactions), tr.fake.Billed()[0].Input)
}

func printed[M proto.Message](tr *trial, into M, args ...string) M {
	outcome := tr.cli.Run(append(args, "--json")...)
	require.Zero(tr.t, outcome.Code, outcome.Stderr)
	require.NoError(tr.t, protojson.Unmarshal([]byte(outcome.Stdout), into))
	return into
}

// readTool is the tool that the programs in this folder offer.
func readTool(path string) (tool, arguments string) { return "read", fmt.Sprintf(`{"path":%q}`, path) }

func program(t *testing.T, name string) string {
	return filepath.Join(enginetest.Root(t), "e2e", "agents", "programs", name)
}
