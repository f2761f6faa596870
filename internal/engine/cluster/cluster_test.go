//go:build cluster

package cluster_test

import (
	"compress/gzip"
	"flag"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/testkit/clustertest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var record = flag.String("record", "", "add the histories of today's workflows to testdata, under this name")

func counting(steps int) string {
	return fmt.Sprintf(`{input: "0", eval: {expression: "string(int(previous) + 1)"}, limits: {max_steps: %d}}`, steps)
}

// deadEnd is an address of our own where nothing answers as Temporal.
func deadEnd(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestOneServerSeesWhatIsDoneThroughAnother(t *testing.T) {
	t.Parallel()
	s := newSite(t, clustertest.Failover, sayOK)
	_, other := s.serve()
	s.start("a", `{input: x, eval: {model: {name: m}}, feedback: {client: {}}, limits: {max_steps: 3}}`)
	s.api.Kill()
	require.Empty(t, s.fake.Requests(), "an API server takes no turns")
	_, third := s.serve()
	s.work()

	var seen []string
	for event, err := range other.Watch(t.Context(), "a", 0) {
		require.NoError(t, err)
		if step := event.GetStep(); step != nil {
			seen = append(seen, step.GetOutput()+" "+step.GetFeedback())
		}
		if pending := event.GetRun().GetPending(); pending != nil {
			_, err := third.Advance(t.Context(), &pb.AdvanceRequest{RunId: "a", Step: pending.GetStep(), Role: pending.GetRole(), Text: fmt.Sprint(pending.GetStep())})
			require.NoError(t, err)
		}
	}
	require.Equal(t, []string{"ok 1", "ok 2", "ok 3"}, seen)
}

// The store is left just as by a server that dies between its commit and its call to Temporal.
func TestWorkThatTemporalNeverHeardOfIsDone(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2*time.Second, sayOK)
	s.work()
	api, cutOff := s.serve("--temporal", deadEnd(t))
	s.Client = cutOff
	s.start("a", counting(3))
	s.startSuite("s", 2)
	require.Contains(t, api.Log(), "Temporal didn't answer")
	api.Kill()

	require.EqualValues(t, 3, s.await("a", finished).GetStepCount())
	s.awaitSuite("s", 2)
}

func TestRunOutlivesTheLossOfEveryWorkflow(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2*time.Second, func(req modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: "ok", Hang: req.Index == 0}
	})
	s.work()
	s.start("a", `{input: x, eval: {model: {name: m}}, limits: {max_steps: 3}}`)
	enginetest.Eventually(t, func() bool { return len(s.fake.Requests()) == 1 })
	for _, id := range []string{s.workflowID("reconcile", ""), s.workflowID("run", "a")} {
		require.NoError(t, s.temporal.TerminateWorkflow(t.Context(), id, "", "by an operator"))
	}
	require.EqualValues(t, 3, s.await("a", finished).GetStepCount())
	// The first activity still waited for its call, and must have stored nothing.
	enginetest.Eventually(t, func() bool { return s.fake.Requests()[0].Context.Err() != nil })
	require.Len(t, s.fake.Requests(), 4)
}

func TestTemporalHoldsLittleOfLongRunsAndLargeOutputs(t *testing.T) {
	t.Parallel()
	s := newSite(t, time.Minute, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: strings.Repeat("ten bytes\n", 1<<20), InputTokens: 1, OutputTokens: 1}
	})
	s.work()
	s.start("long", counting(10_000))
	s.start("large", `{input: x, eval: {model: {name: m}}, context: {tokenizer: chars}, limits: {max_steps: 1}}`)

	long := s.endedHistories("run", "long")
	require.EqualValues(t, 10_000, s.await("long", finished).GetStepCount())
	require.Greater(t, len(long), 1, "it continued as new")
	for _, history := range append(long, s.endedHistories("run", "large")...) {
		require.Less(t, len(history.GetEvents()), 500)
		require.Less(t, proto.Size(history), 100<<10)
	}
	output, err := s.Text(t.Context(), s.await("large", finished).GetOutputHandle())
	require.NoError(t, err)
	require.Len(t, output, 10<<20)
}

func TestStoppedWorkerFinishesItsCallAndHandsOver(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	// With so long a failover, only a hand-over can finish the run in time.
	s := newSite(t, time.Hour, func(req modeltest.Request) modeltest.Response {
		select {
		case <-release:
		case <-req.Context.Done():
		}
		return sayOK(req)
	})
	first := s.work()
	s.start("a", `{input: x, eval: {model: {name: m}}, limits: {max_steps: 30}}`)
	enginetest.Eventually(t, func() bool { return len(s.fake.Requests()) == 1 })
	require.NoError(t, first.Process.Signal(syscall.SIGTERM))
	enginetest.Eventually(t, func() bool { return strings.Contains(first.Log(), "begins no more turns") })
	close(release)
	require.NoError(t, first.Wait(), first.Log())
	require.Equal(t, running, s.get("a").GetState())

	s.work()
	s.await("a", finished)
	require.Len(t, s.fake.Requests(), 30)
}

func TestSuiteOutlivesItsWorkerOnOneSlot(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2*time.Second, func(req modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: "ok", Hang: req.Index == 3}
	})
	first := s.work("--max-runs=1")
	s.startSuite("s", 5)
	enginetest.Eventually(t, func() bool { return len(s.fake.Requests()) == 4 })
	first.Kill()
	s.work("--max-runs=1")
	s.awaitSuite("s", 5)
	require.Len(t, s.fake.Requests(), 11, "ten calls, and the one in flight again")
}

func TestWorkerAppliesItsOwnRulesToCommands(t *testing.T) {
	t.Parallel()
	s := newSite(t, clustertest.Failover, sayOK)
	s.cli.Env = append(s.cli.Env, "PGPASSWORD=hunter2")
	_, s.Client = s.serve("--allow-command=env", "--allow-command=pwd")
	s.work("--allow-command=env")
	s.start("env", `{eval: {command: {argv: [env]}}, limits: {max_steps: 1}}`)
	s.start("pwd", `{eval: {command: {argv: [pwd]}}, limits: {max_steps: 1}}`)

	environment, err := s.Text(t.Context(), s.await("env", finished).GetOutputHandle())
	require.NoError(t, err)
	require.True(t, strings.Contains(environment, "PATH="))
	require.False(t, strings.Contains(environment, "hunter2") || strings.Contains(environment, "postgres://"))
	require.Contains(t, s.await("pwd", pb.RunState_RUN_STATE_FAILED).GetError(), "--allow-command")
}

func TestStartUpErrorsSayWhatToDo(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewClusterCLI(t)
	for want, test := range map[string]struct {
		args []string
		code int
	}{
		"postgres://":             {[]string{"serve", "--listen=127.0.0.1:0", "--db=runs.db"}, 2},
		"TEMPORAL_ADDRESS":        {[]string{"worker", "--temporal="}, 2},
		"--failover":              {[]string{"worker", "--failover=1ms"}, 2},
		"unknown flag":            {[]string{"worker", "--listen=127.0.0.1:0"}, 2},
		"that it is running, and": {[]string{"worker", "--temporal", deadEnd(t)}, 1},
	} {
		outcome := cli.Run(test.args...)
		require.Contains(t, outcome.Stderr, want)
		require.Equal(t, test.code, outcome.Code, outcome.Stderr)
	}
}

func TestRecordHistories(t *testing.T) {
	if *record == "" {
		t.Skip("only with -record")
	}
	s := newSite(t, time.Second, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: "ok", Delay: 30 * time.Millisecond}
	})
	s.work("--turns-per-activity=1")
	for range 5 {
		// Each repeat is a signal.
		s.start("a", `{input: x, eval: {model: {name: m}}, limits: {max_steps: 53}}`)
		time.Sleep(100 * time.Millisecond)
	}
	s.startSuite("s", 2)
	run := s.endedHistories("run", "a")
	require.Len(t, run, 2)
	saveHistory(t, "run-continued", run[0])
	saveHistory(t, "run-ended", run[1])
	saveHistory(t, "suite", s.endedHistories("suite", "s")[0])
	saveHistory(t, "reconcile", s.histories(s.workflowID("reconcile", ""))[0])
}

func saveHistory(t *testing.T, name string, history *historypb.History) {
	data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(history)
	require.NoError(t, err)
	file, err := os.OpenFile(fmt.Sprintf("testdata/%s-%s.json.gz", *record, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err)
	packed := gzip.NewWriter(file)
	_, err = packed.Write(data)
	require.NoError(t, err)
	require.NoError(t, packed.Close())
	require.NoError(t, file.Close())
}
