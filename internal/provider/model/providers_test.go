package model_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	request  = modeltest.Request
	response = modeltest.Response
	config   = model.ProviderConfig
)

var plain = &pb.ModelEval{Name: "m"}

func ask(m *pb.ModelEval, text string) model.Request {
	return model.TextRequest(m, []*pb.ChatMessage{{Role: "user", Content: text}})
}

// inTurn gives each response once, and the last from then on.
func inTurn(responses ...response) func(request) response {
	return func(r request) response { return responses[min(r.Index, len(responses)-1)] }
}

func start(t *testing.T, reply func(request) response, changes ...func(*config)) (*model.Providers, *modeltest.Server) {
	server := modeltest.New(t, reply)
	return clientOf(t, server, changes...), server
}

func clientOf(t *testing.T, server *modeltest.Server, changes ...func(*config)) *model.Providers {
	c := server.Config()
	provider := c.Providers[model.DefaultProvider]
	for _, change := range changes {
		change(&provider)
	}
	c.Providers[model.DefaultProvider] = provider
	providers := model.New(c)
	t.Cleanup(providers.Close)
	return providers
}

func extraBody(t *testing.T, fields map[string]any) *structpb.Struct {
	body, err := structpb.NewStruct(fields)
	require.NoError(t, err)
	return body
}

func TestRequestHoldsExactlyWhatWasSet(t *testing.T) {
	providers, server := start(t, inTurn(response{Text: "ok"}))
	text := "a \"quoted\" \\ line\n\t\x00\x1b<日本語>\u2028"
	messages := []any{map[string]any{"role": "user", "content": text}}
	for _, m := range []*pb.ModelEval{
		{Name: "gpt-5", Temperature: new(0.0), Seed: new(int32(0)), MaxOutputTokens: 7,
			ExtraBody: extraBody(t, map[string]any{"top_p": 0.5, "stop": []any{"x"}, "a.b": 1})},
		{Name: "ada"},
	} {
		_, err := providers.Complete(t.Context(), ask(m, text))
		require.NoError(t, err)
	}
	got, withUsage := server.Requests(), map[string]any{"include_usage": true}
	assert.Equal(t, map[string]any{"model": "gpt-5", "messages": messages, "temperature": 0.0, "seed": 0.0,
		"max_tokens": 7.0, "top_p": 0.5, "stop": []any{"x"}, "a.b": 1.0, "stream": true, "stream_options": withUsage}, got[0].Body)
	assert.Equal(t, map[string]any{"model": "ada", "messages": messages, "stream": true, "stream_options": withUsage}, got[1].Body)
	assert.Equal(t, "Bearer "+modeltest.Key, got[0].Header.Get("Authorization"))
}

func TestKeyHeaderAndWholeEndpointURL(t *testing.T) {
	providers, server := start(t, inTurn(response{Text: "ok"}), func(c *config) {
		c.BaseURL += "/chat/completions/?api-version=1"
		c.KeyHeader, c.Headers = "api-key", map[string]string{"x-title": "evals"}
	})
	_, err := providers.Complete(t.Context(), ask(plain, "hi"))
	require.NoError(t, err)
	header := server.Requests()[0].Header
	assert.Equal(t, []string{modeltest.Key, "evals", ""},
		[]string{header.Get("Api-Key"), header.Get("X-Title"), header.Get("Authorization")})
}

func TestMaxTokensFieldIsLearnedUnlessConfigured(t *testing.T) {
	reply := func(r request) response {
		if r.Body["max_tokens"] != nil {
			return response{Status: 400, Text: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}
		}
		return response{Text: "ok"}
	}
	limited := &pb.ModelEval{Name: "o3", MaxOutputTokens: 9}
	providers, server := start(t, reply)
	for range 2 {
		_, err := providers.Complete(t.Context(), ask(limited, "hi"))
		require.NoError(t, err)
	}
	require.Len(t, server.Requests(), 3)
	assert.Equal(t, 9.0, server.Requests()[2].Body["max_completion_tokens"])

	providers, _ = start(t, reply, func(c *config) { c.MaxTokensField = "max_tokens" })
	_, err := providers.Complete(t.Context(), ask(limited, "hi"))
	assert.True(t, fault.Is(err, model.ReasonRejected))
}

func TestCheckNamesTheField(t *testing.T) {
	providers, server := start(t, inTurn(response{}))
	for field, m := range map[string]*pb.ModelEval{
		"name":                  nil,
		"provider":              {Name: "m", Provider: "elsewhere"},
		"temperature":           {Name: "m", Temperature: new(-1.0)},
		"max_output_tokens":     {Name: "m", MaxOutputTokens: -1},
		"extra_body.model":      {Name: "m", ExtraBody: extraBody(t, map[string]any{"model": "x"})},
		"extra_body.Messages":   {Name: "m", ExtraBody: extraBody(t, map[string]any{"Messages": nil})},
		"extra_body.stream":     {Name: "m", ExtraBody: extraBody(t, map[string]any{"stream": true})},
		"extra_body.max_tokens": {Name: "m", MaxOutputTokens: 1, ExtraBody: extraBody(t, map[string]any{"max_tokens": 2})},
	} {
		_, err := providers.Complete(t.Context(), ask(m, "hi"))
		require.Error(t, err, field)
		assert.Equal(t, field, fault.Of(err).Field)
	}
	assert.Empty(t, server.Requests())
}

func TestKeysStayOutOfErrorsAndReplies(t *testing.T) {
	key := modeltest.Key
	for _, r := range []response{
		{Status: 401, Text: "Incorrect API key provided: " + key},
		{Status: 401, Text: "Incorrect API key provided: " + key[:18] + "****"},
		{Status: 500, RawBody: "<pre>" + strings.Repeat("x", 580) + "Bearer " + key},
		{RawBody: `{"error":{"message":"` + key + `"}}`},
		{RawBody: key},
		{Status: 307, Header: http.Header{"Location": {"/login?key=" + key}}},
	} {
		providers, _ := start(t, inTurn(r))
		_, err := providers.Complete(t.Context(), ask(plain, "hi"))
		require.Error(t, err)
		assert.NotContains(t, err.Error(), key[:8])
		assert.NotContains(t, err.Error(), key[10:18])
	}

	providers, _ := start(t, inTurn(response{Text: "it is " + key, Reasoning: key}))
	reply, err := providers.Complete(t.Context(), ask(plain, "hi"))
	require.NoError(t, err)
	assert.Equal(t, []string{"it is [key]", "[key]"}, []string{reply.Text, reply.Reasoning})
}

func TestCredentialsInTheURLAreSentButNotShown(t *testing.T) {
	echo := func(r request) response {
		return response{Status: 403, Text: r.Header.Get("Authorization") + " hunter2hunter2 swordfish"}
	}
	providers, server := start(t, echo, func(c *config) {
		c.Key, c.BaseURL = "", strings.Replace(c.BaseURL, "//", "//me:hunter2hunter2@", 1)+"?key=swordfish"
	})
	_, err := providers.Complete(t.Context(), ask(plain, "hi"))
	assert.ErrorContains(t, err, "("+server.URL+"): HTTP 403: Basic [key] [key] [key].")
}
