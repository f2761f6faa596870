//go:build unix && cluster

package soak

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/clustertest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	slots    = 16
	failover = "--failover=3s"
)

// cluster is two API servers and two workers.
type cluster struct {
	t       *testing.T
	cli     *enginetest.CLI
	fake    *modeltest.Server
	flags   []string
	apis    [2]*enginetest.Process
	clients [2]*client.Client
	workers [2]*enginetest.Process

	// The provider holds back its answers past the quota, so that every fault
	// finds work under way on a machine of any speed.
	answered, quota atomic.Int64
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, flags: append([]string{failover, "--workspaces", t.TempDir()}, allowTools...)}
	c.fake = modeltest.NewStrict(t, modeltest.Rules{}, func(req modeltest.Request) modeltest.Response {
		for req.Context.Err() == nil {
			if n := c.answered.Load(); n < c.quota.Load() && c.answered.CompareAndSwap(n, n+1) {
				break
			}
			time.Sleep(5 * time.Millisecond)
		}
		reply := answer(req)
		reply.Delay = 50 * time.Millisecond // So that a kill finds calls in flight.
		return reply
	})
	c.cli = enginetest.NewClusterCLI(t, configure(t, c.fake, time.Hour))
	for i := range 2 {
		c.apis[i], c.workers[i] = c.cli.Serve(c.flags...), c.work()
		var err error
		c.clients[i], err = client.Dial(c.apis[i].Address, client.WithPatience(time.Hour))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, c.clients[i].Close()) })
		_, err = c.clients[i].ListRuns(t.Context(), &pb.ListRunsRequest{})
		require.NoError(t, err)
	}
	return c
}

func (c *cluster) work() *enginetest.Process {
	return c.cli.Work(append(c.flags, fmt.Sprint("--max-runs=", slots), "--turns-per-activity=10")...)
}

// follow starts a run through one server, watches it through the other, and
// returns the outputs seen.
func (c *cluster) follow(run int, spec *pb.RunSpec) (seen []string) {
	id, ctx := fmt.Sprint(run), c.t.Context()
	for ctx.Err() == nil {
		_, err := c.clients[run%2].Evaluate(ctx, &pb.EvaluateRequest{RunId: id, Spec: spec, Background: true})
		if err == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	for event, err := range c.clients[1-run%2].Watch(ctx, id, 0) {
		if ctx.Err() == nil && assert.NoError(c.t, err) && event.GetStep() != nil {
			seen = append(seen, event.GetStep().GetOutput())
		}
	}
	return seen
}

func (c *cluster) awaitAnswers(count int64) {
	for deadline := time.Now().Add(2 * time.Minute); c.answered.Load() < count; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("the runs hang:\n%s\n%s", c.workers[0].Log(), c.workers[1].Log())
		}
	}
}

// strike kills API servers and workers in turn, and replaces them.
func (c *cluster) strike(number int, random *rand.Rand) {
	if which := random.IntN(2); number%2 == 0 {
		c.apis[which].Kill()
		c.apis[which] = c.cli.Serve(append(c.flags, "--listen", c.apis[which].Address)...)
	} else {
		c.workers[which].Kill()
		c.workers[which] = c.work()
	}
}

func TestClusterLosesNothingWhileEveryPartIsKilled(t *testing.T) {
	want, calls := undisturbed(t)
	c := newCluster(t)
	seen := make([][]string, *runs)
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for run := range seen {
		spec := specOf(t, run)
		callers.Go(func() { seen[run] = c.follow(run, spec) })
	}

	random, faults := rand.New(rand.NewPCG(*seed, 0)), *kills+2
	crashes := map[int]clustertest.Server{faults / 3: clustertest.Postgres, 2 * faults / 3: clustertest.Temporal}
	share, killed := int64(len(calls)/(faults+1)), 0
	for fault := range faults {
		c.quota.Store(int64(fault+1) * share)
		c.awaitAnswers(int64(fault)*share + random.Int64N(share) + 1)
		if server, crash := crashes[fault]; crash {
			clustertest.Crash(t, server)
			c.quota.Add(share / 2) // These answers arrive while it is down.
			clustertest.Start(t, server)
		} else {
			c.strike(killed, random)
			killed++
		}
	}
	c.quota.Store(math.MaxInt64)
	c.awaitAnswers(int64(len(calls)))
	callers.Wait()

	require.Equal(t, want, (&site{t: t, Client: c.clients[0]}).records(t.Context()))
	for run := range seen {
		assert.Equal(t, want[run].outputs, seen[run], "what the watcher of run %d saw", run)
	}
	assert.Equal(t, distinct(calls), distinct(c.fake.Requests()))
	repeats := len(c.fake.Requests()) - len(calls)
	assert.LessOrEqual(t, repeats, faults*min(*runs, 2*slots), "more than can have been in flight")
	t.Logf("%d kills and 2 crashed servers over %d runs of %d steps: %d calls, and %d repeats of calls in flight",
		killed, *runs, *steps, len(calls), repeats)
}
