//go:build unix

// Package soak runs the built binary through crashes and a failing provider. By
// default it is short; `make soak` runs it in full.
package soak

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var (
	kills = flag.Int("kills", 12, "how many kills the tests share")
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
	if req.Model == "judge" {
		return modeltest.Response{Text: []string{"Yes.", "No."}[sum[0]%2]}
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
	// executed is the last count of each tool call's executions.
	executed map[string]int
}

var apis = []string{model.APIChat, model.APIResponses, model.APIAnthropic}

// configure returns the variable that makes a fake the default provider, and one under each API's name.
func configure(t *testing.T, fake *modeltest.Server, timeout time.Duration) string {
	settings := fmt.Sprintf(`base_url: %q, timeout: %s, retry: {initial_backoff: 2ms, max_backoff: 20ms, max_attempts: 50}`, fake.URL, timeout)
	text := "providers:\n  default: {" + settings + "}\n"
	for _, api := range apis {
		text += fmt.Sprintf("  %s: {api: %[1]s, %s}\n", api, settings)
	}
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return "LINEVAL_CONFIG=" + path
}

func newSite(t *testing.T, timeout time.Duration, reply func(modeltest.Request) modeltest.Response) *site {
	s := &site{t: t, fake: modeltest.NewStrict(t, modeltest.Rules{}, reply)}
	s.cli = enginetest.NewCLI(t, configure(t, s.fake, timeout))
	s.server = s.cli.Serve(allowTools...)
	var err error
	s.Client, err = client.Dial(s.server.Address, client.WithPatience(time.Hour))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// restart kills the server, and starts another at its address.
func (s *site) restart() {
	s.server.Kill()
	s.checkExecutions()
	s.server = s.cli.Serve(append(allowTools, "--listen", s.server.Address)...)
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
		all[run] = s.record(ctx, fmt.Sprint(run))
	}
	return all
}

// record also checks that the run took every step, within its budget.
func (s *site) record(ctx context.Context, id string) (r record) {
	got, err := s.GetRun(ctx, &pb.GetRunRequest{RunId: id})
	require.NoError(s.t, err)
	require.Equal(s.t, pb.StopReason_STOP_REASON_MAX_STEPS, got.GetRun().GetStopReason(), got.GetRun().GetError())
	compacted := false
	for step, err := range s.Steps(ctx, id, 0) {
		require.NoError(s.t, err)
		require.LessOrEqual(s.t, step.GetPromptTokens(), got.GetSpec().GetContext().GetTokenBudget())
		shown, err := s.GetPrompt(ctx, &pb.GetPromptRequest{RunId: id, Step: step.GetNumber(), ItemsAfterStep: step.GetNumber()})
		require.NoError(s.t, err)
		r.outputs = append(r.outputs, step.GetOutput())
		// Reported tokens aren't compared: they are estimated if a stream breaks between a reply's end and its usage.
		r.rest = append(r.rest, fmt.Sprint(step.GetFeedback(), step.GetCompacted(), step.GetWarnings(),
			step.GetUsage().GetModelCalls(), step.GetPromptTokens()))
		for _, call := range step.GetToolCalls() {
			r.rest = append(r.rest, call.GetResult().GetText())
		}
		for _, message := range shown.GetPrompt().GetMessages() {
			r.rest = append(r.rest, message.GetContent())
		}
		compacted = compacted || step.GetCompacted()
	}
	require.True(s.t, compacted)
	return r
}

func undisturbed(t *testing.T) (records []record, calls []modeltest.Request) {
	calm := newSite(t, time.Minute, answer)
	calm.startAll()()
	return calm.records(t.Context()), calm.fake.Requests()
}

func TestRunsSurviveKillsAndBadReplies(t *testing.T) {
	t.Parallel()
	want, calls := undisturbed(t)
	provider := newChaos(t, answer)
	s := newSite(t, patience, provider.reply)
	wait := s.startAll()
	provider.killOften(len(distinct(calls)), s.restart)
	seen := wait()

	require.Equal(t, want, s.records(t.Context()))
	for run := range seen {
		assert.Equal(t, want[run].outputs, seen[run], "what the watcher of run %d saw", run)
	}
	s.checkRepeats(calls)
	provider.report(len(distinct(calls)))
}

// checkRepeats allows only for calls that were in flight. A run makes one model call
// at a time, so only its newest may come again, and then it is the same call.
func (s *site) checkRepeats(undisturbed []modeltest.Request) {
	assert.Equal(s.t, sequences(undisturbed), sequences(s.fake.Requests()))
	assert.Empty(s.t, refusals(s.fake))
	s.checkExecutions()
	repeats := 0
	for _, count := range s.executed {
		repeats += count - 1
	}
	require.NotEmpty(s.t, s.executed)
	s.t.Logf("%d tool calls, and %d repeats of those in flight", len(s.executed), repeats)
}

// distinct has each call once: a summarizer can be asked the same thing twice.
func distinct(calls []modeltest.Request) map[[32]byte]bool {
	set := map[[32]byte]bool{}
	for _, call := range calls {
		set[fingerprint(call)] = true
	}
	return set
}

// sequences lists each run's calls in order, without immediate repeats. A run is known
// by its model's name or, in a suite, by the number in its input.
func sequences(calls []modeltest.Request) map[string][][sha256.Size]byte {
	byRun := map[string][][sha256.Size]byte{}
	for _, req := range calls {
		_, run, _ := strings.Cut(req.Model, "-")
		run += string(sampleName.Find(req.Raw))
		byRun[run] = slices.Compact(append(byRun[run], fingerprint(req)))
	}
	return byRun
}
