package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func event(resp *pb.WatchRunResponse) string {
	switch {
	case resp.GetStep() != nil:
		return fmt.Sprint(resp.GetStep().GetNumber())
	case resp.GetRun() != nil:
		return resp.GetRun().GetState().String()
	}
	return "heartbeat"
}

func TestWatchGivesEveryStepOnceFromAnyPointAndAcrossARestart(t *testing.T) {
	reply, held, _ := modeltest.HoldAt(2, ramble)
	e, fake := startWithModel(t, reply)
	id := e.background(fourCalls)
	<-held
	var events []string
	for resp, err := range e.Watch(t.Context(), id, 1) {
		require.NoError(t, err)
		if events = append(events, event(resp)); len(events) == 2 {
			e.Restart(enginetest.WithModel(fake))
		}
	}
	assert.Equal(t, []string{"2", running.String(), "3", "4", finished.String()}, events)

	for resp, err := range e.Watch(t.Context(), id, 99) {
		require.NoError(t, err)
		assert.Equal(t, finished.String(), event(resp))
	}
}

func TestWatchSendsHeartbeatsAndEachWait(t *testing.T) {
	e := start(t, func(parts *setup.Server) { parts.Heartbeat = 10 * time.Millisecond })
	id := e.run(`eval: {client: }`).GetId()
	stream, err := e.WatchRun(t.Context(), &pb.WatchRunRequest{RunId: id})
	require.NoError(t, err)
	expect := func(want string) {
		for {
			resp, err := stream.Recv()
			require.NoError(t, err)
			if got := event(resp); got != "heartbeat" || want == got {
				require.Equal(t, want, got)
				return
			}
		}
	}
	expect(waiting.String())
	expect("heartbeat")
	e.advance(&pb.AdvanceRequest{RunId: id, Step: 1, Text: "a"})
	expect("1")
	expect(waiting.String())
	e.cancel(id)
	expect(cancelled.String())
}

func TestAWatcherThatDoesNotReadHoldsNothingUp(t *testing.T) {
	reply, held, release := modeltest.HoldAt(0, ramble)
	e, _ := startWithModel(t, reply)
	// The steps come to far more than the stream's flow-control window.
	id := e.background(`{input: ` + strings.Repeat("x", 100_000) + `, eval: {model: {name: m, prompt: hi}},
		feedback: {expression: input}, context: {tokenizer: chars}, limits: {max_steps: 40}}`)
	slow, err := client.Dial(e.Address, client.WithDialOptions(grpc.WithStaticStreamWindowSize(64<<10)))
	require.NoError(t, err)
	defer slow.Close()
	<-held
	stream, err := slow.WatchRun(t.Context(), &pb.WatchRunRequest{RunId: id})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.NoError(t, err)
	close(release)
	e.await(id, finished)

	for want := int32(1); want <= 40; want++ {
		resp, err := stream.Recv()
		require.NoError(t, err)
		require.Equal(t, want, resp.GetStep().GetNumber())
	}
}
