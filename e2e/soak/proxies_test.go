//go:build unix && cluster

package soak

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestClusterProxiesServeAnyTurnAlikeThoughOneIsKilled(t *testing.T) {
	task := agenttest.Task{Calls: 24, PeekBefore: []int{14}, PeekBeside: []int{19}, Thinks: true}
	cli := enginetest.NewClusterCLI(t)
	c, err := client.Dial(cli.Serve().Address)
	require.NoError(t, err)
	defer c.Close()

	// converse sends its turns to so many proxies by turns. One call fails: if there are two
	// proxies, because the one that makes it is killed.
	converse := func(format chat.Format, label string, count int) (prompts []string) {
		const failing = 21
		var serving atomic.Pointer[enginetest.Process]
		fake := modeltest.NewStrict(t, modeltest.Rules{Window: 4000, AnySignature: true}, func(req modeltest.Request) modeltest.Response {
			if req.Index != failing {
				return task.Reply(req)
			} else if count > 1 {
				serving.Load().Kill()
			}
			return modeltest.Response{Status: http.StatusServiceUnavailable}
		})
		var proxies []*enginetest.Process
		for range count {
			proxies = append(proxies, cli.Proxy("--upstream", fake.Root, "--budget", "4000", "--label", "by="+label))
			defer proxies[len(proxies)-1].Kill()
		}
		a := agenttest.New("", format, "Read every file.")
		a.Stream, a.Marks = true, true
		for turn, done := 0, false; !done; turn++ {
			serving.Store(proxies[turn%len(proxies)])
			a.URL = "http://" + serving.Load().Address
			before := len(fake.Requests())
			if done, err = a.Step(t.Context()); err != nil {
				require.Equal(t, []int{failing, failing + 1}, []int{before, len(fake.Requests())}, err)
				proxies = []*enginetest.Process{proxies[(turn+1)%len(proxies)]}
			}
		}
		for _, req := range fake.Requests() {
			prompts = append(prompts, string(req.Raw))
		}
		assert.Equal(t, prompts[failing], prompts[failing+1])
		listed, err := c.ListRuns(t.Context(), &pb.ListRunsRequest{Labels: map[string]string{"by": label}})
		require.NoError(t, err)
		require.Len(t, listed.GetRuns(), 1)
		assert.EqualValues(t, len(prompts)-1, listed.GetRuns()[0].GetStepCount())
		return prompts
	}
	for _, format := range chat.Formats {
		assert.Equal(t, converse(format, "one-"+string(format), 1), converse(format, "two-"+string(format), 2), format)
	}
}
