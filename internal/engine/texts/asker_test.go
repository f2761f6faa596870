package texts_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// threeAsks is a log of some 300,000 characters, with an error in each ask.
func threeAsks() string { return buildLog(1000, 280, 10, 500, 990) }

func tooLong() modeltest.Response {
	return modeltest.Response{Status: http.StatusBadRequest, Text: "This model's maximum context length is 4096 tokens."}
}

func windowedService(t *testing.T, window int, reply func(modeltest.Request) modeltest.Response) (*texts.Service, *modeltest.Server) {
	server := modeltest.New(t, reply)
	config := server.Config()
	provider := config.Providers[model.DefaultProvider]
	provider.Models = map[string]model.Settings{"m": {Window: window}}
	config.Providers[model.DefaultProvider] = provider
	return texts.New(openTexts(t), openModels(t, config)), server
}

func TestALongTextIsAskedInPartsThatShareTheBudget(t *testing.T) {
	s, server := modelService(t, func(r modeltest.Request) modeltest.Response {
		response := choosesErrors(r)
		if slices.Contains(rowsOf(r, ""), 1) {
			response.Text += " 700" // A row of another ask.
		}
		return response
	})
	reply := distill(t, s, withModel(threeAsks(), 20))
	assert.Equal(t, []int{10, 500, 990}, numbersIn(reply.GetKept()))
	assert.EqualValues(t, 3, reply.GetAsks())
	assert.EqualValues(t, 3, reply.GetUsage().GetModelCalls())

	var rows, shares []int
	for _, r := range server.Requests() {
		assert.LessOrEqual(t, len(promptOf(r)), 120_000)
		rows, shares = append(rows, rowsOf(r, "")...), append(shares, shareOf(r))
	}
	assert.ElementsMatch(t, []int{6, 7, 7}, shares)
	slices.Sort(rows)
	assert.Equal(t, numbersIn([]*pb.Span{{First: 1, Last: 1000}}), rows)
}

func TestTheOfflineSelectorCoversAnUnansweredAsk(t *testing.T) {
	s, _ := modelService(t, func(r modeltest.Request) modeltest.Response {
		if slices.Contains(rowsOf(r, ""), 500) {
			return modeltest.Response{Status: http.StatusBadRequest, Text: "out of order"}
		}
		return choosesErrors(r)
	})
	for range 2 { // An incomplete answer isn't cached.
		reply := distill(t, s, withModel(threeAsks(), 20))
		assert.Subset(t, numbersIn(reply.GetKept()), []int{10, 500, 990})
		assert.LessOrEqual(t, reply.GetKeptCount(), int32(20))
		assert.Equal(t, []int32{3, 1}, []int32{reply.GetAsks(), reply.GetUnanswered()})
		assert.Equal(t, "m", reply.GetModel())
		assert.Regexp(t, "1 of 3 asks got no reply.*out of order", warningsOf(reply))
	}
}

func TestAsksFitAConfiguredWindow(t *testing.T) {
	s, server := windowedService(t, 1000, choosesErrors)
	reply := distill(t, s, withModel(buildLog(300, 0, 7, 290), 20))
	assert.Equal(t, []int{7, 290}, numbersIn(reply.GetKept()))
	counter, err := tokens.Get("")
	require.NoError(t, err)
	for _, r := range server.Requests() {
		assert.Less(t, counter.Count(promptOf(r)), 700)
	}
}

func TestAnAskThatIsTooLongIsCutSmaller(t *testing.T) {
	var refusals atomic.Int32
	s, server := modelService(t, func(r modeltest.Request) modeltest.Response {
		if len(promptOf(r)) > 20_000 {
			refusals.Add(1)
			return tooLong()
		}
		return choosesErrors(r)
	})
	reply := distill(t, s, withModel(threeAsks(), 40))
	assert.Equal(t, []int{10, 500, 990}, numbersIn(reply.GetKept()))
	assert.Empty(t, reply.GetWarnings())
	assert.EqualValues(t, 3+2, refusals.Load(), "after the first three, one ask at a time finds the size")
	assert.Len(t, server.Requests(), int(reply.GetAsks()+refusals.Load()))
	assert.Less(t, reply.GetAsks(), int32(23))
}

func TestAProviderThatRefusesEverythingGetsFewCalls(t *testing.T) {
	s, server := modelService(t, func(modeltest.Request) modeltest.Response { return tooLong() })
	reply := distill(t, s, withModel(threeAsks(), 40))
	assert.Subset(t, numbersIn(reply.GetKept()), []int{10, 500, 990})
	assert.Equal(t, reply.GetAsks(), reply.GetUnanswered())
	assert.Less(t, len(server.Requests()), 60)
}

// heldModel answers once it is released.
type heldModel struct {
	model.Client
	calls   atomic.Int32
	release chan struct{}
}

func (m *heldModel) Complete(context.Context, model.Request) (model.Reply, error) {
	m.calls.Add(1)
	<-m.release
	return model.Reply{Text: "NONE"}, nil
}

func TestTheGateBoundsTheAsksOfAllCallers(t *testing.T) {
	models := openModels(t, modeltest.New(t, says("unused")).Config())
	synctest.Test(t, func(t *testing.T) {
		held := &heldModel{Client: models, release: make(chan struct{})}
		s := texts.New(openTexts(t), held, texts.WithGate(4))
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(func() {
				_, err := s.Distill(t.Context(), withModel(threeAsks(), 20))
				assert.NoError(t, err)
			})
		}
		synctest.Wait()
		assert.EqualValues(t, 4, held.calls.Load())
		close(held.release)
		callers.Wait()
		assert.EqualValues(t, 9, held.calls.Load())
	})
}

func TestCancellingEndsTheAsksAndFreesTheGate(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s, server := modelService(t, func(r modeltest.Request) modeltest.Response {
		cancel()
		return modeltest.Response{Hang: r.Index == 0, Text: "1"}
	}, texts.WithGate(1))
	_, err := s.Distill(ctx, withModel(threeAsks(), 20))
	require.ErrorIs(t, err, context.Canceled)
	assert.Len(t, server.Requests(), 1)
	assert.Equal(t, []int{1}, numbersIn(distill(t, s, withModel(buildLog(9, 0), 1)).GetKept()))
}

// identities notes whom each call is for.
type identities struct {
	model.Client
	seen []model.Identity
}

func (c *identities) Complete(ctx context.Context, request model.Request) (model.Reply, error) {
	c.seen = append(c.seen, model.IdentityOf(ctx))
	return c.Client.Complete(ctx, request)
}

func TestAsksKeepTheCallersIdentity(t *testing.T) {
	models := &identities{Client: openModels(t, modeltest.New(t, says("1")).Config())}
	s := texts.New(openTexts(t), models, texts.WithoutCache())
	for _, id := range []model.Identity{{}, {Run: "r", Step: 4}, {Run: "r", Purpose: "compress"}} {
		_, err := s.Distill(model.WithIdentity(t.Context(), id), withModel("a\nb\n", 1))
		require.NoError(t, err)
	}
	assert.Equal(t, []model.Identity{{Purpose: "distill"}, {Run: "r", Step: 4, Purpose: "distill"}, {Run: "r", Purpose: "compress"}}, models.seen)
}
