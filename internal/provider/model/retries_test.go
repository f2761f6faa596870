package model_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/modeltest"
)

func TestWhatCanSucceedIsRetried(t *testing.T) {
	for name, r := range map[string]response{
		"408": {Status: 408}, "409": {Status: 409}, "429": {Status: 429}, "500": {Status: 500}, "529": {Status: 529},
		"reset":            {Reset: true},
		"html":             {RawBody: "<html>Bad gateway</html>"},
		"cut json":         {RawBody: `{"choices":[{"message":{"content":"par`},
		"short body":       {RawBody: "{", Header: http.Header{"Content-Length": {"99"}}},
		"blank":            {RawBody: " "},
		"no choices":       {RawBody: `{"choices":[]}`},
		"numeric content":  {RawBody: `{"choices":[{"message":{"content":4}}]}`},
		"error in a 200":   {RawBody: `{"error":{"message":"upstream","code":502}}`},
		"error midway":     {RawBody: `{"choices":[{"message":{"content":"par"},"finish_reason":"error"}]}`},
		"told to":          {Status: 400, Header: http.Header{"X-Should-Retry": {"true"}}},
		"gemini's 429":     {Status: 429, RawBody: `[{"error":{"code":429,"message":"You exceeded your current quota, check your billing_details"}}]`},
		"unreadable delay": {Status: 503, Header: http.Header{"Retry-After": {"soon"}}},
	} {
		providers, server := start(t, inTurn(r, response{Text: "ok"}))
		reply, err := providers.Complete(t.Context(), ask(plain, "hi"))
		require.NoError(t, err, name)
		assert.Equal(t, "ok", reply.Text, name)
		assert.Len(t, server.Requests(), 2, name)
		assert.EqualValues(t, 1, reply.Usage.GetModelCalls(), name)
	}
}

func TestWhatCannotSucceedIsAskedOnce(t *testing.T) {
	const tooLong = model.ReasonContextTooLong
	for _, c := range []struct {
		response
		reason, says string
	}{
		{response{Status: 401, Text: "bad key"}, model.ReasonBadKey, "HTTP 401: bad key. Check the key in OPENAI_API_KEY"},
		{response{Status: 400, RawBody: `[{"error":{"code":400,"message":"API key not valid."}}]`}, model.ReasonBadKey, "API key not valid"},
		{response{Status: 403}, model.ReasonBadKey, "may use this model"},
		{response{Status: 429, RawBody: `{"error":{"message":"pay","code":"insufficient_quota"}}`}, model.ReasonQuota, "pay (insufficient_quota)"},
		{response{Status: 429, RawBody: `{"error":{"message":"pay","type":"insufficient_quota","code":null}}`}, model.ReasonQuota, "resume"},
		{response{Status: 429, RawBody: `{"error":{"code":"credit_balance_exhausted"}}`}, model.ReasonQuota, "credit"},
		{response{Status: 429, RawBody: `{"error":{"message":"no","code":"project_spend_limit_exceeded"}}`}, model.ReasonQuota, "credit"},
		{response{Status: 402}, model.ReasonQuota, "credit"},
		{response{RawBody: `{"error":{"message":"No credits","code":402}}`}, model.ReasonQuota, "No credits"},
		{response{Status: 404, RawBody: `{"error":"model 'm' not found"}`}, model.ReasonRejected, "model 'm' not found. Check the model's name"},
		{response{Status: 422, RawBody: `{"detail":"bad top_k"}`}, model.ReasonRejected, "bad top_k"},
		{response{Status: 301, Header: http.Header{"Location": {"/v2"}}}, model.ReasonRejected, "redirect to /v2"},
		{response{Status: 500, Header: http.Header{"X-Should-Retry": {"false"}}}, model.ReasonUnavailable, "HTTP 500"},
		{response{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}, model.ReasonUnavailable, "a wait of 1h0m0s"},
		{response{RawBody: "{", Header: http.Header{"Content-Length": {"999999999"}}}, model.ReasonTooLarge, "16 MiB"},
		{response{Status: 400, RawBody: `{"error":{"message":"x","code":"context_length_exceeded"}}`}, tooLong, "token_budget"},
		{response{Status: 400, Text: "Input tokens exceed the configured limit of 272000"}, tooLong, "272000"},
		{response{Status: 400, RawBody: `{"object":"error","message":"longer than the maximum model length","code":400}`}, tooLong, "400: longer than"},
		{response{Status: 500, RawBody: `{"error":{"message":"x","type":"exceed_context_size_error"}}`}, tooLong, "too long"},
		{response{Status: 400, Text: "prompt is too long: 9 tokens > 8"}, tooLong, "9 tokens > 8"},
		{response{Status: 400, RawBody: `[{"error":{"message":"input exceeds the maximum number of tokens"}}]`}, tooLong, "400: input exceeds"},
		{response{RawBody: `{"error":{"message":"This endpoint's maximum context length is 8","code":400}}`}, tooLong, "is 8"},
		{response{Status: 400, Text: "This model's maximum prompt length is 131072"}, tooLong, "131072"},
		{response{Status: 400, RawBody: `{"error":"The number of tokens to keep is greater than the context length"}`}, tooLong, "to keep"},
		{response{Status: 400, Text: "Please reduce the length of the messages or completion."}, tooLong, "Please reduce"},
		{response{Status: 400, Text: "Function tools are not supported here: use /v1/responses"}, model.ReasonRejected, "api to responses"},
		{response{Status: 413}, tooLong, "413"},
	} {
		providers, server := start(t, inTurn(c.response))
		_, err := providers.Complete(t.Context(), ask(plain, "hi"))
		require.ErrorContains(t, err, c.says)
		assert.Equal(t, c.reason, fault.Of(err).Reason, c.says)
		assert.Len(t, server.Requests(), 1, c.says)
	}
}

func TestAProviderThatStaysDownSaysWhatToDo(t *testing.T) {
	providers, server := start(t, inTurn(response{RawBody: `{"error":{"message":"Upstream melted"}}`}))
	_, err := providers.Complete(t.Context(), ask(plain, "hi"))
	require.Error(t, err)
	assert.Regexp(t, `Upstream melted\. Gave up after attempt 15, in .*then resume`, err.Error())
	assert.Equal(t, fault.Unavailable, fault.Of(err).Kind)
	assert.Len(t, server.Requests(), 15)
}

func TestACompressorStopsWaitingOnAProviderThatIsDown(t *testing.T) {
	var up atomic.Bool
	providers, server := start(t, func(request) response {
		if up.Swap(false) {
			return response{Text: "ok"}
		}
		return response{Status: 500}
	})
	attempts := func(purpose string) int {
		before := len(server.Requests())
		_, _ = providers.Complete(model.WithIdentity(t.Context(), model.Identity{Purpose: purpose}), ask(plain, "hi"))
		return len(server.Requests()) - before
	}
	assert.Equal(t, []int{15, 2, 15, 15}, []int{attempts("compress"), attempts("compress"), attempts("eval"), attempts("eval")})
	up.Store(true)
	assert.Equal(t, []int{1, 15}, []int{attempts("compress"), attempts("compress")})
}

func TestThirtyPercentFaultsFailNoCallAndKeepTheLimit(t *testing.T) {
	faults := []response{{Status: 429}, {Status: 500}, {Reset: true}, {RawBody: `{"cho`}}
	const slots = 4
	var running, overLimit atomic.Int32
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	providers, _ := start(t, func(r request) response {
		now := running.Add(1)
		defer running.Add(-1)
		if now > slots {
			overLimit.Store(now)
		} else if now == slots {
			fill()
		}
		<-full // the first requests wait until every slot is taken
		if random := rand.New(rand.NewPCG(1, uint64(r.Index))); random.Float64() < 0.3 {
			return faults[random.IntN(len(faults))]
		}
		return response{Text: "ok"}
	}, func(c *config) { c.MaxConcurrency = slots })
	var group sync.WaitGroup
	for range 200 {
		group.Go(func() {
			_, err := providers.Complete(t.Context(), ask(plain, "hi"))
			assert.NoError(t, err)
		})
	}
	group.Wait()
	assert.Zero(t, overLimit.Load(), "more requests than slots")
}

func TestRetryAfterIsObeyedAndInterruptible(t *testing.T) {
	for want, header := range map[time.Duration]http.Header{
		30 * time.Second:         {"Retry-After": {"30"}},
		20500 * time.Millisecond: {"Retry-After": {"20.5"}},
		9 * time.Second:          {"Retry-After": {"30"}, "Retry-After-Ms": {"9000"}},
	} {
		server := modeltest.New(t, inTurn(response{Status: 429, Header: header}))
		ctx, cancel := context.WithCancel(t.Context())
		providers := model.New(server.Config(), model.OnRetry(func(_ context.Context, retry model.Retry) {
			assert.Equal(t, model.Retry{Provider: "default", Model: "m", Attempt: 1, Cause: "429", Wait: want}, retry)
			cancel()
		}))
		_, err := providers.Complete(ctx, ask(plain, "hi"))
		assert.Equal(t, context.Canceled, err)
		assert.Len(t, server.Requests(), 1)
		providers.Close()
	}
}

func TestLimitsHoldBackASecondCallUntilItsDeadline(t *testing.T) {
	for name, limit := range map[string]func(*config){
		"concurrency": func(c *config) { c.MaxConcurrency = 1 },
		"requests":    func(c *config) { c.RequestsPerMinute = 1 },
		"tokens":      func(c *config) { c.TokensPerMinute = 5 },
	} {
		arrived := make(chan struct{}, 2)
		providers, server := start(t, func(request) response { arrived <- struct{}{}; return response{Hang: true} }, limit)
		first, cancelFirst := context.WithCancel(t.Context())
		done := make(chan error)
		go func() {
			_, err := providers.Complete(first, ask(plain, "hi"))
			done <- err
		}()
		<-arrived
		second, cancelSecond := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := providers.Complete(second, ask(plain, "hi"))
		assert.Equal(t, context.DeadlineExceeded, err, name)
		assert.Len(t, server.Requests(), 1, name)
		cancelSecond()
		cancelFirst()
		assert.Equal(t, context.Canceled, <-done, name)
	}
}
