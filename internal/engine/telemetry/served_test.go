package telemetry_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/telemetry"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	private = "confidential-text"
	token   = "the-servers-token"
)

// spans is an OTLP collector.
type spans struct {
	mu  sync.Mutex
	raw []byte
}

func (s *spans) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raw = append(s.raw, body...)
}

// byPath names each span by its ancestors and itself.
func (s *spans) byPath(t *testing.T) (paths []string, first map[string]*otlp.Span) {
	var export collector.ExportTraceServiceRequest
	require.NoError(t, proto.Unmarshal(s.raw, &export))
	var all []*otlp.Span
	byID := map[string]*otlp.Span{}
	for _, resource := range export.GetResourceSpans() {
		for _, span := range resource.GetScopeSpans()[0].GetSpans() {
			all, byID[string(span.GetSpanId())] = append(all, span), span
		}
	}
	first = map[string]*otlp.Span{}
	for _, span := range all {
		path := ""
		for s := span; s != nil; s = byID[string(s.GetParentSpanId())] {
			path = "/" + strings.TrimPrefix(s.GetName(), "lineval.v1.EvalService/") + path
		}
		if paths = append(paths, path); first[path] == nil {
			first[path] = span
		}
	}
	slices.Sort(paths)
	return paths, first
}

func scrape(t *testing.T, url, token string) (int, string) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(page)
}

func TestASpanNamesTheAPIThatItsProviderSpeaks(t *testing.T) {
	fake := modeltest.New(t, func(modeltest.Request) modeltest.Response { return modeltest.Response{Text: "hi"} })
	for api, want := range map[string]string{"responses": "openai", "anthropic": "anthropic"} {
		exported := &spans{}
		otel := httptest.NewServer(exported)
		config, spec := filepath.Join(t.TempDir(), "config.yaml"), filepath.Join(t.TempDir(), "spec.yaml")
		require.NoError(t, os.WriteFile(config, []byte("providers: {p: {api: "+api+", base_url: '"+fake.URL+"'}}"), 0o600))
		require.NoError(t, os.WriteFile(spec, []byte("{input: x, limits: {max_steps: 1}, eval: {model: {name: m, provider: p}}}"), 0o600))
		enginetest.NewCLI(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+otel.URL).Run("run", spec, "--config", config)
		otel.Close()

		_, first := exported.byPath(t)
		assert.Regexp(t, `gen_ai.provider.name"\s+value:\s*{string_value:\s*"`+want+`"`, first["/Evaluate/run/step/chat m"].String())
	}
}

func TestAServerReportsItsWorkButNoTextOrKey(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs SIGTERM")
	}
	echo := private + " " + modeltest.Key
	fake := modeltest.New(t, func(r modeltest.Request) modeltest.Response {
		switch {
		case r.Model == "broken":
			return modeltest.Response{Status: 400, Text: echo}
		case r.Index == 0:
			return modeltest.Response{Status: 503, Text: echo}
		}
		return modeltest.Response{Text: echo, Reasoning: echo, InputTokens: 10, OutputTokens: 3}
	})
	exported := &spans{}
	otel := httptest.NewServer(exported)
	defer otel.Close()
	server := enginetest.NewCLI(t, "OPENAI_BASE_URL="+fake.URL, "OPENAI_API_KEY="+modeltest.Key, "LINEVAL_TOKEN="+token,
		"OTEL_EXPORTER_OTLP_ENDPOINT="+otel.URL).Serve("--metrics-listen", "127.0.0.1:0", "--log-level", "debug")
	c, err := client.Dial(server.Address, client.WithToken(token))
	require.NoError(t, err)
	defer c.Close()

	const traceID = "0123456789abcdef"
	ctx := metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-30313233343536373839616263646566-0000000000000001-01")
	for _, eval := range []string{"{model: {name: good, temperature: 0}}", "{model: {name: broken}}", "{expression: '" + private + " +'}"} {
		_, _ = c.Evaluate(ctx, &pb.EvaluateRequest{Spec: enginetest.Spec(t, "{input: "+private+", limits: {max_steps: 2}, eval: "+eval+"}")})
	}

	url := "http://" + regexp.MustCompile(`serving metrics" address=(\S+)`).FindStringSubmatch(server.Log())[1] + "/metrics"
	status, page := scrape(t, url, "wrong")
	assert.Equal(t, http.StatusUnauthorized, status)
	enginetest.Eventually(t, func() bool {
		_, page = scrape(t, url, token)
		return strings.Contains(page, "\nlineval_runs_active 0\n")
	})
	parser := expfmt.NewTextParser(prometheus.LegacyValidation)
	_, err = parser.TextToMetricFamilies(strings.NewReader(page))
	require.NoError(t, err)
	for _, line := range []string{
		`lineval_steps_total 2`,
		`lineval_runs_ended_total{reason="MAX_STEPS",state="FINISHED"} 1`,
		`lineval_runs_ended_total{reason="PROVIDER_REJECTED",state="FAILED"} 1`,
		`lineval_model_calls_total{model="good",outcome="OK",provider="default",purpose="eval"} 2`,
		`lineval_model_retries_total{cause="503",model="good",provider="default"} 1`,
		`lineval_model_tokens_total{model="good",provider="default",type="input"} 20`,
		`grpc_server_handled_total{grpc_code="InvalidArgument",grpc_method="Evaluate",grpc_service="lineval.v1.EvalService"} 1`,
	} {
		assert.Contains(t, page, "\n"+line+"\n")
	}

	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	require.NoError(t, server.Wait())
	exported.mu.Lock()
	defer exported.mu.Unlock()
	paths, first := exported.byPath(t)
	assert.Equal(t, []string{
		"/Evaluate", "/Evaluate", "/Evaluate", "/Evaluate/run", "/Evaluate/run",
		"/Evaluate/run/step", "/Evaluate/run/step", "/Evaluate/run/step",
		"/Evaluate/run/step/chat broken", "/Evaluate/run/step/chat good", "/Evaluate/run/step/chat good",
	}, paths)
	call := first["/Evaluate/run/step/chat good"]
	assert.Equal(t, traceID, string(call.GetTraceId()))
	assert.Len(t, call.GetEvents(), 1)
	assert.Regexp(t, `gen_ai.usage.input_tokens"\s+value:\s*{int_value:\s*10}`, call.String())
	assert.Equal(t, "PROVIDER_REJECTED", first["/Evaluate/run/step/chat broken"].GetStatus().GetMessage())

	assert.Contains(t, server.Log(), "will be tried again")
	for name, text := range map[string]string{"log": server.Log(), "metrics": page, "traces": string(exported.raw)} {
		for _, secret := range []string{private, modeltest.Key, token} {
			assert.False(t, strings.Contains(text, secret), "%q is in the %s", secret, name)
		}
	}
}

func TestWhenOffItCostsNothing(t *testing.T) {

	t.Setenv("OTEL_TRACES_EXPORTER", "none")
	off, err := telemetry.New(t.Context(), telemetry.Options{})
	require.NoError(t, err)
	require.Nil(t, off)
	assert.Empty(t, off.ServerOptions())
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		run := off.StartRun(context.Background(), nil)
		run.InStep(context.Background(), 1)
		off.StepStored(run, nil)
		off.RunEnded(nil)
		run.Stop(nil)
		off.Close()
	}))
}
