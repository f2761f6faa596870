package httpapi_test

import (
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/frontend/httpapi"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const threeSteps = `{"run_id": "r", "spec": {"input": "a", "eval": {"expression": "previous + 'b'"}, "limits": {"maxSteps": 3}}}`

// serve returns a function that posts JSON, with further headers as names and values.
func serve(t *testing.T, api httpapi.API) func(method, body string, headers ...string) (int, string) {
	site := httptest.NewServer(api.Handler())
	t.Cleanup(site.Close)
	return func(method, body string, headers ...string) (int, string) {
		req, err := http.NewRequest(http.MethodPost, site.URL+"/lineval.v1."+method, strings.NewReader(body))
		require.NoError(t, err)
		req.Header.Set("Content-Type", "application/json")
		for i := 0; i < len(headers); i += 2 {
			req.Header.Set(headers[i], headers[i+1])
		}
		req.Host = req.Header.Get("Host")
		resp, err := site.Client().Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		reply, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return resp.StatusCode, string(reply)
	}
}

func TestCallsAndStreams(t *testing.T) {
	post := serve(t, httpapi.API{Conn: enginetest.New(t).Conn()})
	code, reply := post("EvalService/Evaluate", threeSteps)
	require.Equal(t, http.StatusOK, code, reply)
	assert.Equal(t, "abbb", gjson.Get(reply, "run.output").Str)

	_, reply = post("EvalService/WatchRun", "\x00\x00\x00\x00\x0d"+`{"runId":"r"}`, "Content-Type", "application/connect+json")
	var events []string
	for reply != "" {
		end := 5 + binary.BigEndian.Uint32([]byte(reply[1:5]))
		events, reply = append(events, gjson.Get(reply[5:end], "[step.output,run.state,error]").Raw), reply[end:]
	}
	assert.Equal(t, []string{`["ab"]`, `["abb"]`, `["abbb"]`, `["RUN_STATE_FINISHED"]`, `[]`}, events)

	code, reply = post("EvalService/GetRun", `{"runId": "other"}`, "Content-Type", "application/json; charset=utf-8")
	assert.Equal(t, http.StatusNotFound, code)
	assert.Equal(t, "RUN_NOT_FOUND", gjson.Get(reply, "details.0.debug.reason").Str, reply)
}

func TestMistakesAreExplained(t *testing.T) {
	post := serve(t, httpapi.API{Conn: enginetest.New(t).Conn()})
	for _, c := range []struct {
		method, body, contentType string
		code                      int
		says                      string
	}{
		{"EvalService/Evaluate", `{"spec": {"imput": "a"}}`, "application/json", 400, "imput"},
		{"EvalService/Evaluate", `{"spec": {"input": "a"}}`, "application/json", 400, "spec.eval"},
		{"SuiteService/ListSuites", `{`, "application/json", 400, "invalid_argument"},
		{"SuiteService/ListSuites", `{}`, "application/x-www-form-urlencoded", 415, "application/json"},
		{"SuiteService/WatchSuite", `{}`, "application/json", 415, "application/connect+json"},
	} {
		code, reply := post(c.method, c.body, "Content-Type", c.contentType)
		assert.Equal(t, c.code, code, c)
		assert.Contains(t, reply, c.says, c)
	}
}

func TestARefusedCallStartsNothing(t *testing.T) {
	engine := enginetest.New(t)
	post := serve(t, httpapi.API{Conn: engine.Conn(), Token: "secret"})
	readOnly := serve(t, httpapi.API{Conn: engine.Conn(), ReadOnly: true})
	for reason, headers := range map[string][]string{
		"TOKEN_MISSING":  nil,
		"TOKEN_WRONG":    {"Authorization", "Bearer guess"},
		"ORIGIN_REFUSED": {"Authorization", "Bearer secret", "Origin", "https://other.example"},
		"HOST_REFUSED":   {"Authorization", "Bearer secret", "Host", "other.example"},
	} {
		code, reply := post("EvalService/Evaluate", threeSteps, headers...)
		assert.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, code)
		assert.Equal(t, reason, gjson.Get(reply, "details.0.debug.reason").Str, reply)
	}
	for _, method := range []string{"EvalService/Evaluate", "EvalService/DeleteRun", "EvalService/CollectGarbage", "EvalService/Distill", "SuiteService/StartSuite"} {
		_, reply := readOnly(method, threeSteps)
		assert.Equal(t, "READ_ONLY", gjson.Get(reply, "details.0.debug.reason").Str, method)
	}
	listed, err := engine.ListRuns(t.Context(), &pb.ListRunsRequest{})
	require.NoError(t, err)
	require.Empty(t, listed.GetRuns())

	code, _ := post("EvalService/Evaluate", threeSteps, "Authorization", "Bearer secret")
	assert.Equal(t, http.StatusOK, code)
	_, reply := readOnly("EvalService/ListRuns", "{}")
	assert.Equal(t, "r", gjson.Get(reply, "runs.0.id").Str)
}
