//go:build unix

// Package soak runs the built binary through crashes and a failing provider. By
// default it is short; `make soak` runs it in full.
package soak

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var (
	kills = flag.Int("kills", 6, "how often the server is killed")
	runs  = flag.Int("runs", 9, "concurrent runs")
	steps = flag.Int("steps", 14, "steps in each run")
	seed  = flag.Uint64("seed", 1, "for the moments of the kills, and for the faults")
)

func specOf(t *testing.T, run int) *pb.RunSpec {
	if hasTools(run) {
		return toolSpec(t, run)
	}
	compressor := []string{`extract: `, `summarize: {name: small-%d}`, `extract: `}[run%3]
	feedback := []string{`expression: "'saw ' + string(output.size())"`, `expression: step`, `model: {name: critic-%d}`}[run%3]
	// Each run has its own model names, which tell its calls from the others'.
	return enginetest.Spec(t, strings.ReplaceAll(fmt.Sprintf(
		`{input: task, eval: {model: {name: writer-%%d}}, feedback: {%s}, limits: {max_steps: %d},
		context: {distance: {compressor: {%s}}, token_budget: 500}}`, feedback, *steps, compressor), "%d", fmt.Sprint(run)))
}

func fingerprint(req modeltest.Request) [sha256.Size]byte {
	text := req.Model
	for _, message := range req.Messages {
		text += "\x00" + message.GetRole() + "\x00" + message.GetContent()
	}
	return sha256.Sum256([]byte(text))
}

// answer depends on the whole prompt, so one wrong prompt changes all that follows.
func answer(req modeltest.Request) modeltest.Response {
	sum := fingerprint(req)
	if len(req.Tools) > 0 {
		return callTools(sum)
	}
	if strings.HasPrefix(req.Model, "small") {
		return modeltest.Response{Text: fmt.Sprintf("about %x", sum[:3])}
	}
	var lines []string
	for i := range 3 + int(sum[0])%5 {
		lines = append(lines, fmt.Sprintf("line %d calls load_%x() in file_%d.go", i, sum[i*3:i*3+3], sum[24+i]%8))
	}
	return modeltest.Response{Text: strings.Join(lines, "\n")}
}

// site is a server's binary, database and provider, and a client that outlasts restarts.
type site struct {
	*client.Client
	t      *testing.T
	cli    *enginetest.CLI
	fake   *modeltest.Server
	server *enginetest.Process
}

func newSite(t *testing.T, timeout string, reply func(modeltest.Request) modeltest.Response) *site {
	s := &site{t: t, fake: modeltest.New(t, reply)}
	config := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		`providers: {default: {base_url: %q, timeout: %s, retry: {initial_backoff: 2ms, max_backoff: 20ms}}}`, s.fake.URL, timeout), 0o600))
	s.cli = enginetest.NewCLI(t, "LINEVAL_CONFIG="+config)
	s.server = s.cli.Serve(allowTools...)
	var err error
	s.Client, err = client.Dial(s.server.Address, client.WithPatience(time.Hour))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// startAll starts every run in the background with a watcher each. wait returns
// the outputs that the watchers saw.
func (s *site) startAll() (wait func() [][]string) {
	var watchers sync.WaitGroup
	seen := make([][]string, *runs)
	for run := range seen {
		id := fmt.Sprint(run)
		_, err := s.Evaluate(s.t.Context(), &pb.EvaluateRequest{RunId: id, Spec: specOf(s.t, run), Background: true})
		require.NoError(s.t, err)
		watchers.Go(func() {
			for event, err := range s.Watch(s.t.Context(), id, 0) {
				if assert.NoError(s.t, err) && event.GetStep() != nil {
					seen[run] = append(seen[run], event.GetStep().GetOutput())
				}
			}
		})
	}
	return func() [][]string {
		watchers.Wait()
		return seen
	}
}

// record is all that is stored of a run.
type record struct {
	outputs, rest []string
}

func (s *site) records(ctx context.Context) []record {
	all := make([]record, *runs)
	for run := range all {
		id := fmt.Sprint(run)
		got, err := s.GetRun(ctx, &pb.GetRunRequest{RunId: id})
		require.NoError(s.t, err)
		require.Equal(s.t, pb.StopReason_STOP_REASON_MAX_STEPS, got.GetRun().GetStopReason(), got.GetRun().GetError())
		compactions := 0
		for step, err := range s.Steps(ctx, id, 0) {
			require.NoError(s.t, err)
			shown, err := s.GetPrompt(ctx, &pb.GetPromptRequest{RunId: id, Step: step.GetNumber(), ItemsAfterStep: step.GetNumber()})
			require.NoError(s.t, err)
			all[run].outputs = append(all[run].outputs, step.GetOutput())
			all[run].rest = append(all[run].rest, fmt.Sprint(step.GetFeedback(), step.GetCompacted(), step.GetWarnings(),
				step.GetUsage().GetModelCalls(), step.GetUsage().GetInputTokens()))
			for _, call := range step.GetToolCalls() {
				all[run].rest = append(all[run].rest, call.GetResult().GetText())
			}
			for _, message := range shown.GetPrompt().GetMessages() {
				all[run].rest = append(all[run].rest, message.GetContent())
			}
			if step.GetCompacted() {
				compactions++
			}
		}
		require.Positive(s.t, compactions)
	}
	return all
}

func undisturbed(t *testing.T) (records []record, calls []modeltest.Request) {
	calm := newSite(t, "1m", answer)
	calm.startAll()()
	return calm.records(t.Context()), calm.fake.Requests()
}

func TestKillsLoseNothingAndRepeatOnlyCallsInFlight(t *testing.T) {
	t.Parallel()
	want, calls := undisturbed(t)

	// The provider answers only so many calls in each of the server's lives, so
	// that every kill finds work under way on a machine of any speed.
	var answered, quota atomic.Int64
	s := newSite(t, "1h", func(req modeltest.Request) modeltest.Response {
		for answered.Load() >= quota.Load() && req.Context.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		if req.Context.Err() == nil {
			answered.Add(1)
		}
		return answer(req)
	})
	wait := s.startAll()
	random := rand.New(rand.NewPCG(*seed, 0))
	share := int64(len(calls) / (*kills + 1))
	var executions map[string]int
	for kill := range int64(*kills) {
		quota.Store((kill + 1) * share)
		moment := kill*share + random.Int64N(share) + 1
		for deadline := time.Now().Add(time.Minute); answered.Load() < moment; time.Sleep(100 * time.Microsecond) {
			require.True(t, time.Now().Before(deadline), "the runs hang: %s", s.server.Log())
		}
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
		s.server.Kill()
		executions = s.checkExecutions(executions)
		s.server = s.cli.Serve(append(allowTools, "--listen", s.server.Address)...)
	}
	quota.Store(1 << 60)

	seen := wait()
	require.Equal(t, want, s.records(t.Context()))
	for run := range seen {
		assert.Equal(t, want[run].outputs, seen[run], "what the watcher of run %d saw", run)
	}
	// A run makes one call at a time, so only its newest may come again, and
	// then it is the same call.
	assert.Equal(t, sequences(calls), sequences(s.fake.Requests()))
	repeats := len(s.fake.Requests()) - len(calls)
	assert.LessOrEqual(t, repeats, *kills**runs)
	t.Logf("%d kills over %d runs of %d steps: %d calls, and %d repeats of calls in flight", *kills, *runs, *steps, len(calls), repeats)

	executions, repeats = s.checkExecutions(executions), 0
	for _, count := range executions {
		repeats += count - 1
	}
	t.Logf("%d tool calls, and %d repeats of those in flight", len(executions), repeats)
}

// sequences lists each run's calls in order, without immediate repeats.
func sequences(calls []modeltest.Request) map[string][][sha256.Size]byte {
	byRun := map[string][][sha256.Size]byte{}
	for _, req := range calls {
		_, run, _ := strings.Cut(req.Model, "-")
		byRun[run] = slices.Compact(append(byRun[run], fingerprint(req)))
	}
	return byRun
}

func TestEveryRunFinishesRightWhenThreeRepliesInTenAreFaults(t *testing.T) {
	t.Parallel()
	want, _ := undisturbed(t)
	faults := []modeltest.Response{
		{Status: 429, Header: http.Header{"Retry-After": {"0.01"}}}, {Status: 500}, {Reset: true}, {Hang: true}, {RawBody: `{"choices":[{"mess`},
	}
	var mu sync.Mutex
	tries := map[[sha256.Size]byte]uint64{}
	injected := 0
	s := newSite(t, "1s", func(req modeltest.Request) modeltest.Response {
		mu.Lock()
		defer mu.Unlock()
		// The faults follow from the seed and the call, whatever order calls come in.
		call := fingerprint(req)
		tries[call]++
		random := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, call, *seed, tries[call]))))
		if random.Float64() >= 0.3 {
			return answer(req)
		}
		injected++
		return faults[random.IntN(len(faults))]
	})
	s.startAll()()
	require.Equal(t, want, s.records(t.Context()))
	mu.Lock()
	defer mu.Unlock()
	require.Positive(t, injected)
	t.Logf("%d runs of %d steps: %d of %d replies were faults", *runs, *steps, injected, len(s.fake.Requests()))
}
