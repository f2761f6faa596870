package telemetry

import (
	"bytes"
	"net/http"
	runtimemetrics "runtime/metrics"
	"time"
)

type metrics struct {
	all     []*family
	started time.Time

	runsActive, runsEnded, steps, compactions, promptTokens      *family
	callsActive, calls, callSeconds, retries, modelTokens, spent *family
	rpcs, rpcSeconds                                             *family
}

func newMetrics() *metrics {
	m := &metrics{started: time.Now()}
	define := func(kind, name, help string, bounds []float64, labelNames ...string) *family {
		f := &family{name: name, kind: kind, help: help, bounds: bounds, labelNames: labelNames}
		if len(labelNames) == 0 {
			f.seriesFor(labels{})
		}
		m.all = append(m.all, f)
		return f
	}
	seconds := []float64{0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300}
	tokens := []float64{256, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 1048576}

	m.runsActive = define("gauge", "lineval_runs_active", "Runs that this process is driving.", nil)
	m.runsEnded = define("counter", "lineval_runs_ended_total", "Runs that finished, failed or were cancelled.", nil, "state", "reason")
	m.steps = define("counter", "lineval_steps_total", "Steps finished.", nil)
	m.compactions = define("counter", "lineval_compactions_total", "Finished steps whose context was compacted.", nil)
	m.promptTokens = define("histogram", "lineval_prompt_tokens", "Size of each finished step's prompt.", tokens)

	m.callsActive = define("gauge", "lineval_model_calls_active", "Model calls under way, queued or backing off.", nil, "provider")
	m.calls = define("counter", "lineval_model_calls_total", "Model calls that ended.", nil, "provider", "model", "purpose", "outcome")
	m.callSeconds = define("histogram", "lineval_model_call_seconds", "Time of a model call, with its waits and retries.", seconds, "provider", "model")
	m.retries = define("counter", "lineval_model_retries_total", "Attempts that failed and were made again.", nil, "provider", "model", "cause")
	m.modelTokens = define("counter", "lineval_model_tokens_total", "Tokens used. cached_input is part of input.", nil, "provider", "model", "type")
	m.spent = define("counter", "lineval_model_cost_usd_total", "Cost of the calls to models that have a price.", nil, "provider", "model")

	m.rpcs = define("counter", "grpc_server_handled_total", "RPCs that ended.", nil, "grpc_service", "grpc_method", "grpc_code")
	m.rpcSeconds = define("histogram", "grpc_server_handling_seconds", "Time of an RPC.", seconds, "grpc_service", "grpc_method")
	return m
}

// Handler serves the metrics at /metrics, if they are on.
func (t *Telemetry) Handler() http.Handler {
	routes := http.NewServeMux()
	if t == nil || t.metrics == nil {
		return routes
	}
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		var page bytes.Buffer
		for _, f := range append(t.metrics.process(), t.metrics.all...) {
			f.write(&page)
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = page.WriteTo(w)
	})
	return routes
}

// process returns the Go runtime's figures, under the names that dashboards know.
func (m *metrics) process() []*family {
	gauge := func(name, help string, value float64) *family {
		f := &family{name: name, kind: "gauge", help: help}
		f.add(value, labels{})
		return f
	}
	read := func(name string) float64 {
		samples := []runtimemetrics.Sample{{Name: name}}
		runtimemetrics.Read(samples)
		return float64(samples[0].Value.Uint64())
	}
	return []*family{
		gauge("go_goroutines", "Goroutines that exist.", read("/sched/goroutines:goroutines")),
		gauge("go_memstats_heap_alloc_bytes", "Bytes of objects on the heap.", read("/memory/classes/heap/objects:bytes")),
		gauge("go_memstats_sys_bytes", "Bytes obtained from the system.", read("/memory/classes/total:bytes")),
		gauge("process_start_time_seconds", "When the process started, in Unix time.", float64(m.started.Unix())),
	}
}
