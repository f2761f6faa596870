package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	registry *prometheus.Registry

	runsActive         prometheus.Gauge
	steps, compactions prometheus.Counter
	promptTokens       prometheus.Observer

	callsActive                                        *metric[prometheus.Gauge]
	runsEnded, calls, retries, modelTokens, cost, rpcs *metric[prometheus.Counter]
	callSeconds, rpcSeconds                            *metric[prometheus.Observer]
}

func newMetrics() *metrics {
	// A process may embed several engines, so each has a registry of its own.
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(registry)
	counter := func(name, help string, labelNames ...string) *metric[prometheus.Counter] {
		return newMetric(auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labelNames).WithLabelValues, len(labelNames))
	}
	gauge := func(name, help string, labelNames ...string) *metric[prometheus.Gauge] {
		return newMetric(auto.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labelNames).WithLabelValues, len(labelNames))
	}
	histogram := func(name, help string, buckets []float64, labelNames ...string) *metric[prometheus.Observer] {
		options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
		return newMetric(auto.NewHistogramVec(options, labelNames).WithLabelValues, len(labelNames))
	}
	seconds := []float64{0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300}
	tokens := []float64{256, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072, 262144, 1048576}

	return &metrics{
		registry: registry,

		runsActive:   gauge("lineval_runs_active", "Runs that this process is driving.").with(),
		runsEnded:    counter("lineval_runs_ended_total", "Runs that finished, failed or were cancelled.", "state", "reason"),
		steps:        counter("lineval_steps_total", "Steps finished.").with(),
		compactions:  counter("lineval_compactions_total", "Finished steps whose context was compacted.").with(),
		promptTokens: histogram("lineval_prompt_tokens", "Size of each finished step's prompt.", tokens).with(),

		callsActive: gauge("lineval_model_calls_active", "Model calls under way, queued or backing off.", "provider"),
		calls:       counter("lineval_model_calls_total", "Model calls that ended.", "provider", "model", "purpose", "outcome"),
		callSeconds: histogram("lineval_model_call_seconds", "Time of a model call, with its waits and retries.", seconds, "provider", "model"),
		retries:     counter("lineval_model_retries_total", "Attempts that failed and were made again.", "provider", "model", "cause"),
		modelTokens: counter("lineval_model_tokens_total", "Tokens used. cached_input is part of input.", "provider", "model", "type"),
		cost:        counter("lineval_model_cost_usd_total", "Cost of the calls to models that have a price.", "provider", "model"),

		rpcs:       counter("grpc_server_handled_total", "RPCs that ended.", "grpc_service", "grpc_method", "grpc_code"),
		rpcSeconds: histogram("grpc_server_handling_seconds", "Time of an RPC.", seconds, "grpc_service", "grpc_method"),
	}
}

// Handler serves the metrics at /metrics, if they are on.
func (t *Telemetry) Handler() http.Handler {
	routes := http.NewServeMux()
	if t != nil && t.metrics != nil {
		routes.Handle("GET /metrics", promhttp.HandlerFor(t.metrics.registry, promhttp.HandlerOpts{}))
	}
	return routes
}
