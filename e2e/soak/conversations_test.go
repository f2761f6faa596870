//go:build unix

package soak

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const proxyBudget = 3000

var agentName = regexp.MustCompile(`agent \d+`)

// proxied is agents behind a proxy: in each format, streamed and not.
type proxied struct {
	t     *testing.T
	cli   *enginetest.CLI
	fake  *modeltest.Server
	proxy *enginetest.Process
	work  sync.WaitGroup
}

func agents() int { return max(*runs*2/3, 6) }

// workOn has the model call a tool at each step, and peek now and then.
func workOn(req modeltest.Request) modeltest.Response {
	reply := agenttest.Task{Calls: *steps, PeekBefore: []int{9, 25}, PeekBeside: []int{12, 33}, Thinks: req.Format != string(chat.Anthropic)}.Reply(req)
	sum := fingerprint(req)
	reply.ID = fmt.Sprintf("%x", sum[:6])
	return reply
}

func startAgents(t *testing.T, timeout time.Duration, reply func(modeltest.Request) modeltest.Response) *proxied {
	// The provider counts a little differently, and refuses what is well over the budget.
	p := &proxied{t: t, cli: enginetest.NewCLI(t), fake: modeltest.NewStrict(t, modeltest.Rules{Window: proxyBudget * 21 / 20}, reply)}
	p.listen("127.0.0.1:0")
	t.Cleanup(p.work.Wait)
	for i := range agents() {
		agent := agenttest.New("http://"+p.proxy.Address, chat.Formats[i%3], fmt.Sprintf("You are agent %d. Read every file, and report.", i))
		agent.Stream, agent.Marks = i%2 == 0, true
		// As SDKs do, an agent sends the same request again after any failure.
		p.work.Go(func() {
			for done := false; !done && t.Context().Err() == nil; {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				var err error
				if done, err = agent.Step(ctx); err != nil {
					time.Sleep(20 * time.Millisecond)
				}
				cancel()
			}
		})
	}
	return p
}

func (p *proxied) listen(address string) {
	p.proxy = p.cli.Proxy("--upstream", p.fake.Root, "--budget", fmt.Sprint(proxyBudget), "--listen", address)
}

func (p *proxied) restart() {
	p.proxy.Kill()
	p.listen(p.proxy.Address)
}

// conversation is one agent's, as the provider and the database have it.
type conversation struct {
	prompts [][]string
	stored  string
}

// conversations waits for the agents, and checks that a prompt's start changed only at a compaction.
func (p *proxied) conversations() map[string]conversation {
	p.work.Wait()
	require.Empty(p.t, refusals(p.fake))
	requests := map[string][]modeltest.Request{}
	for _, req := range p.fake.Requests() {
		name := string(agentName.Find(req.Raw))
		if !slices.ContainsFunc(requests[name], func(earlier modeltest.Request) bool { return string(earlier.Raw) == string(req.Raw) }) {
			requests[name] = append(requests[name], req)
		}
	}
	c, err := client.Dial(p.cli.Serve().Address)
	require.NoError(p.t, err)
	defer c.Close()
	all := map[string]conversation{}
	for run, err := range c.Runs(p.t.Context(), &pb.ListRunsRequest{}) {
		require.NoError(p.t, err)
		// A first request that comes again before the proxy has seen its caller leave
		// starts a run of its own, as two agents with one task must.
		if run.GetStepCount() == 0 {
			continue
		}
		found := conversation{stored: p.cli.Run("export", run.GetId()).Stdout}
		name := agentName.FindString(found.stored)
		if _, twice := all[name]; twice {
			p.t.Fatalf("%s has two runs:\n%s", name, p.cli.Run("runs").Stdout)
		}
		var compactions []int
		for step, err := range c.Steps(p.t.Context(), run.GetId(), 0) {
			require.NoError(p.t, err)
			if assert.LessOrEqual(p.t, step.GetPromptTokens(), int32(proxyBudget)); step.GetCompacted() {
				compactions = append(compactions, int(step.GetNumber())-1)
			}
		}
		require.NotEmpty(p.t, compactions)
		assert.Equal(p.t, compactions, agenttest.Edits(requests[name]), name)
		for _, req := range requests[name] {
			found.prompts = append(found.prompts, req.Blocks())
		}
		all[name] = found
	}
	require.Len(p.t, all, agents())
	return all
}

func TestProxiedConversationsSurviveKillsAndBadReplies(t *testing.T) {
	t.Parallel()
	calm := startAgents(t, time.Minute, workOn)
	want, calls := calm.conversations(), len(calm.fake.Requests())

	provider := newChaos(t, workOn)
	p := startAgents(t, patience, provider.reply)
	provider.killOften(calls, p.restart)

	for name, got := range p.conversations() {
		require.Equal(t, want[name], got, name)
	}
	provider.report(calls)
}
