package model_test

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/modeltest"
)

// watch returns a request, and the text that each of its attempts has delivered.
func watch() (model.Request, map[int]string) {
	r, texts := ask(plain, "hi"), map[int]string{}
	r.OnDelta = func(d model.Delta) { texts[d.Attempt] += d.Reasoning + d.Text }
	return r, texts
}

func TestDeltasAddUpToTheReplyWithoutKeys(t *testing.T) {
	eachAPI(t, func(t *testing.T, api func(*config)) {
		for _, unstreamed := range []bool{false, true} {
			providers, _ := start(t, inTurn(response{Reasoning: "hm, ", Text: "é " + modeltest.Key + " sk-", Unstreamed: unstreamed}), api)
			r, texts := watch()
			reply, err := providers.Complete(t.Context(), r)
			require.NoError(t, err)
			assert.Equal(t, "é [key] sk-", reply.Text)
			assert.Equal(t, map[int]string{1: "hm, é [key] sk-"}, texts)
			assert.NotContains(t, reply.Messages[len(reply.Messages)-1].Raw, modeltest.Key)
		}
	})
}

func TestTextArrivesBeforeTheStreamEnds(t *testing.T) {
	for _, api := range apis {
		seen := make(chan struct{}, 3)
		firstDelta := map[string]int{model.APIChat: 1, model.APIResponses: 4, model.APIAnthropic: 3}[api]
		providers, _ := start(t, inTurn(response{Text: "abc", BeforeEvent: func(i int) bool {
			if i == firstDelta+1 {
				<-seen
			}
			return true
		}}), speaking(api))
		r := ask(plain, "hi")
		r.OnDelta = func(model.Delta) { seen <- struct{}{} }
		_, err := providers.Complete(t.Context(), r)
		assert.NoError(t, err, api)
	}
}

func TestABrokenStreamIsRetriedAndNeverTakenForAReply(t *testing.T) {
	for _, api := range apis {
		for _, broken := range []response{
			{Text: "wrong", StreamError: "overloaded"},
			{Text: "wrong", BeforeEvent: func(i int) bool { return i < 4 }},
			{Text: "wrong", BeforeEvent: func(i int) bool {
				if i == 4 {
					panic(http.ErrAbortHandler)
				}
				return true
			}},
		} {
			providers, _ := start(t, inTurn(broken, response{Text: "right"}), speaking(api))
			r, texts := watch()
			reply, err := providers.Complete(t.Context(), r)
			require.NoError(t, err, api)
			assert.Equal(t, []string{"right", "right"}, []string{reply.Text, texts[2]}, api)
		}
	}
}

func TestStreamsKeepTheirConnection(t *testing.T) {
	for _, api := range apis {
		providers, _ := start(t, inTurn(response{Text: "ok"}), speaking(api))
		reused := 0
		ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
			if c.Reused {
				reused++
			}
		}})
		for range 5 {
			_, err := providers.Complete(ctx, ask(plain, "hi"))
			require.NoError(t, err)
		}
		assert.Positive(t, reused, api)
	}
}

func TestChatStreamsAsServersWriteThem(t *testing.T) {
	const hi = `data: {"choices":[{"delta":{"content":"hi"}}]}` + "\n\n"
	for body, want := range map[string]string{
		strings.Repeat(": busy\n\n", 400) + hi + "data: [DONE]":               "hi",
		strings.ReplaceAll(hi+"data:\n\n"+hi+"data:[DONE]\n\n", "\n", "\r\n"): "hihi",
		hi + `data: {"choices":[{"finish_reason":"stop"}]}` + "\n\n":          "hi",
		hi:                                      model.ReasonUnavailable,
		hi + "data: {\"cho\n\ndata: [DONE]\n\n": model.ReasonUnavailable,
		`event: error` + "\n" + `data: {"error":{"message":"greater than the context length"}}` + "\n\n": model.ReasonContextTooLong,
		hi + `data: {"error":"prompt is too long"}` + "\n\ndata: [DONE]\n\n":                             model.ReasonContextTooLong,
		hi + `error: {"type":"exceed_context_size_error"}` + "\n\ndata: [DONE]\n\n":                      model.ReasonContextTooLong,
		hi + `data: {"id":"a","error":{"code":402,"message":"pay"}}` + "\n\n":                            model.ReasonQuota,
	} {
		for _, contentType := range []string{"text/event-stream", "text/plain"} {
			reply, err := complete(t, response{RawBody: body, Header: http.Header{"Content-Type": {contentType}}}, "hi",
				func(c *config) { c.Retry.MaxAttempts = 1 })
			if err != nil {
				reply.Text = fault.Of(err).Reason
			}
			assert.Equal(t, want, reply.Text, body)
		}
	}
}

func TestWhatAnEndpointRefusesIsLeftOutFromThenOn(t *testing.T) {
	for _, c := range []struct{ api, field, refusal string }{
		{model.APIChat, "stream_options", "Unrecognized request argument supplied: stream_options"},
		{model.APIResponses, "include", "Encrypted content is not supported with this model."},
	} {
		providers, server := start(t, func(r request) response {
			if r.Body[c.field] != nil {
				return response{Status: 400, Text: c.refusal}
			}
			return response{Text: "ok"}
		}, speaking(c.api))
		for range 2 {
			_, err := providers.Complete(t.Context(), ask(plain, "hi"))
			require.NoError(t, err)
		}
		assert.Len(t, server.Requests(), 3)
	}
}
