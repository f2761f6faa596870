//go:build unix && cluster

package soak

import (
	"strings"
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

	// converse sends its turns to so many proxies by turns. If there are two, one is killed during a call.
	converse := func(format chat.Format, label string, count int) (prompts []string) {
		var victim atomic.Pointer[enginetest.Process]
		fake := modeltest.NewStrict(t, modeltest.Rules{Window: 4000, AnySignature: true}, func(req modeltest.Request) modeltest.Response {
			if p := victim.Swap(nil); p != nil {
				p.Kill()
			}
			return task.Reply(req)
		})
		var proxies []*enginetest.Process
		for range count {
			proxies = append(proxies, cli.Proxy("--upstream", fake.Root, "--budget", "4000", "--label", "by="+label))
			defer proxies[len(proxies)-1].Kill()
		}
		a := agenttest.New("", format, "Read every file.")
		a.Stream, a.Marks = true, true
		for turn, done := 0, false; !done; turn++ {
			if turn == 20 && count > 1 {
				a.URL = "http://" + proxies[0].Address
				victim.Store(proxies[0])
				_, err := a.Step(t.Context())
				require.Error(t, err)
				proxies = proxies[1:]
			}
			a.URL = "http://" + proxies[turn%len(proxies)].Address
			done, err = a.Step(t.Context())
			require.NoError(t, err)
		}
		require.Empty(t, fake.Refusals())
		for _, req := range fake.Requests() {
			// The call that was cut off is made again.
			if prompt := strings.Join(req.Blocks(), "\n"); len(prompts) == 0 || prompt != prompts[len(prompts)-1] {
				prompts = append(prompts, prompt)
			}
		}
		assert.Len(t, fake.Requests(), len(prompts)+count-1)
		listed, err := c.ListRuns(t.Context(), &pb.ListRunsRequest{Labels: map[string]string{"by": label}})
		require.NoError(t, err)
		require.Len(t, listed.GetRuns(), 1)
		assert.EqualValues(t, len(prompts), listed.GetRuns()[0].GetStepCount())
		return prompts
	}
	for _, format := range chat.Formats {
		assert.Equal(t, converse(format, "one-"+string(format), 1), converse(format, "two-"+string(format), 2), format)
	}
}
