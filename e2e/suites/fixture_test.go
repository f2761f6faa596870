package suites

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const askModel = `run:
  eval: {model: {name: m}}
  limits: {max_steps: 1}
dataset: {path: data.csv}
scorers: [numeric: ]
`

// A fixture is the binary in a folder of its own, and a fake model.
type fixture struct {
	*enginetest.CLI
	t    *testing.T
	fake *modeltest.Server
}

func lastMessage(r modeltest.Request) string { return r.Messages[len(r.Messages)-1].GetContent() }

func echo(r modeltest.Request) modeltest.Response {
	return modeltest.Response{Text: "It is " + lastMessage(r), InputTokens: 10, OutputTokens: 2}
}

func newFixture(t *testing.T, reply func(modeltest.Request) modeltest.Response) *fixture {
	t.Parallel()
	f := &fixture{t: t, fake: modeltest.New(t, reply)}
	f.CLI = enginetest.NewCLI(t, "OPENAI_BASE_URL="+f.fake.URL, "OPENAI_API_KEY="+modeltest.Key)
	f.Dir = t.TempDir()
	f.write("suite.yaml", askModel)
	f.write("data.csv", numbered(4))
	return f
}

// numbered returns a data set that echo gets right.
func numbered(count int) string {
	var rows strings.Builder
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&rows, "%d,%d\n", i, i)
	}
	return "input,target\n" + rows.String()
}

// offline returns the binary in the same folder, with a new database and no provider.
func (f *fixture) offline() *fixture {
	other := &fixture{CLI: enginetest.NewCLI(f.t), t: f.t}
	other.Dir = f.Dir
	return other
}

func (f *fixture) write(name, content string) {
	f.t.Helper()
	require.NoError(f.t, os.WriteFile(filepath.Join(f.Dir, name), []byte(content), 0o600))
}

func (f *fixture) read(name string) string {
	f.t.Helper()
	data, err := os.ReadFile(filepath.Join(f.Dir, name))
	require.NoError(f.t, err)
	return string(data)
}

// exits runs a command that must end with this code.
func (f *fixture) exits(code int, args ...string) enginetest.Outcome {
	f.t.Helper()
	out := f.Run(args...)
	require.Equal(f.t, code, out.Code, out.Stderr)
	return out
}

func (f *fixture) result(out enginetest.Outcome) *pb.SuiteResult {
	f.t.Helper()
	result := &pb.SuiteResult{}
	require.NoError(f.t, protojson.Unmarshal([]byte(out.Stdout), result))
	return result
}

func (f *fixture) suite(args ...string) *pb.SuiteResult {
	f.t.Helper()
	return f.result(f.exits(0, append([]string{"suite", "suite.yaml", "--json"}, args...)...))
}

func mean(result *pb.SuiteResult, variant int) float64 {
	return result.GetVariants()[variant].GetScores()[0].GetValue().GetMean()
}

func example(t *testing.T, name string) string {
	return filepath.Join(enginetest.Root(t), "examples", "suites", name)
}

// killResumeAndReplay kills a recording suite of one call a sample when it is
// halfway, runs the same command again, and replays it.
func killResumeAndReplay(t *testing.T, samples int, reply func(modeltest.Request) modeltest.Response, args func(*fixture) []string) *pb.SuiteResult {
	halfway := make(chan struct{})
	var killed atomic.Bool
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		if r.Index == samples/2 {
			close(halfway)
		}
		if r.Index >= samples/2 && !killed.Load() {
			return modeltest.Response{Hang: true}
		}
		return reply(r)
	})
	command := func(more ...string) []string { return append(append(args(f), "--json", "--concurrency", "8"), more...) }
	first := f.Command(command("--record", "calls.jsonl")...)
	require.NoError(t, first.Start())
	exited := make(chan error, 1)
	go func() { exited <- first.Wait() }()
	select {
	case <-halfway:
	case err := <-exited:
		require.FailNow(t, "the suite ended before it was halfway", "%v", err)
	}
	require.NoError(t, first.Process.Kill())
	<-exited
	killed.Store(true)

	before := &pb.ListRunsResponse{}
	require.NoError(t, protojson.Unmarshal([]byte(f.exits(0, "runs", "--json", "--state", "finished").Stdout), before))
	require.InDelta(t, samples/2, len(before.GetRuns()), 8)

	resumed := f.exits(0, command("--record", "calls.jsonl")...)
	require.Contains(t, resumed.Stderr, "resuming suite")
	calls := map[string]int{}
	for _, r := range f.fake.Requests() {
		calls[reply(r).Text]++
	}
	require.Len(t, calls, samples, "replies tell the samples apart")
	for _, run := range before.GetRuns() {
		require.Equal(t, 1, calls[run.GetOutput()], "a finished sample ran twice")
	}
	made := len(f.fake.Requests())
	require.LessOrEqual(t, made, samples+8, "only calls in flight are repeated")
	t.Logf("%d samples, %d finished before the kill, %d calls in all", samples, len(before.GetRuns()), made)

	require.Equal(t, resumed.Stdout, f.offline().exits(0, command("--replay", "calls.jsonl")...).Stdout)
	require.Len(t, f.fake.Requests(), made)
	require.NotContains(t, f.read("calls.jsonl"), modeltest.Key)
	return f.result(resumed)
}
