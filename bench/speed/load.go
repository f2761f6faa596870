//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func (b *bench) waitingRuns() error {
	w := work{runs: 10_000, steps: 5, parallel: 10_000}
	database, err := b.newDatabase()
	if err != nil {
		return err
	}
	u, err := b.withServer(database, b.mock.url+"/slow", w.evaluate)
	if err != nil {
		return err
	}
	stats, err := b.mock.expect(w.runs * w.steps)
	if err != nil {
		return err
	}
	b.report.add("10,000 runs at once, of 5 steps, with a model that takes 1 s",
		"%s, none failed, %.1f s, up to %d calls at once", mebibytes(float64(u.peakBytes)), u.wall.Seconds(), stats.MostAtOnce)
	return nil
}

func (b *bench) cutPages() error {
	request := &pb.CutPagesRequest{Budget: 200}
	for i := range int32(20) {
		request.Lengths = append(request.Lengths, 10+i*37%60)
	}
	database, err := b.newDatabase()
	if err != nil {
		return err
	}
	var pairs [][2]float64
	_, err = b.withServer(database, b.mock.url+"/v1", func(_ context.Context, s *server) error {
		for range b.repeats {
			pages, err := b.ghz(s, "lineval.v1.EvalService/CutPages", request)
			if err != nil {
				return err
			}
			health, err := b.ghz(s, "grpc.health.v1.Health/Check", &grpc_health_v1.HealthCheckRequest{Service: "lineval.v1.EvalService"})
			if err != nil {
				return err
			}
			pairs = append(pairs, [2]float64{pages, health})
		}
		return nil
	})
	if err != nil {
		return err
	}
	ratio := medianOf(pairs, func(p [2]float64) float64 { return p[0] / p[1] })
	b.report.add("CutPages of 20 lengths, with ghz",
		"%.2f× the health check's rate (%.0f a second)", ratio, medianOf(pairs, func(p [2]float64) float64 { return p[0] }))
	return nil
}

// ghz returns calls a second, from 50 callers.
func (b *bench) ghz(s *server, method string, request proto.Message) (float64, error) {
	const calls = 20_000
	file := filepath.Join(b.scratch, "request.bin")
	data, err := proto.Marshal(request)
	if err != nil {
		return 0, err
	}
	if err := os.WriteFile(file, data, 0o600); err != nil {
		return 0, err
	}
	var result struct {
		RPS      float64
		Statuses map[string]int `json:"statusCodeDistribution"`
	}
	err = runForJSON(exec.Command(b.tool("ghz"), "--insecure", "--call", method, "--binary-file", file,
		"--total", strconv.Itoa(calls), "--concurrency", "50", "--format", "json", s.address), &result)
	if err == nil && result.Statuses["OK"] != calls {
		err = fmt.Errorf("%s gave %v", method, result.Statuses)
	}
	return result.RPS, err
}

func runForJSON(cmd *exec.Cmd, into any) error {
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", cmd.Path, err)
	}
	return json.Unmarshal(output, into)
}

// coldStart times whole processes. The first run, which makes the database, isn't counted.
func (b *bench) coldStart() error {
	database, err := b.newDatabase()
	if err != nil {
		return err
	}
	spec := filepath.Join(b.scratch, "step.yaml")
	if err := os.WriteFile(spec, []byte("input: hello\neval: {expression: 'previous + \"!\"'}\nlimits: {max_steps: 1}\n"), 0o600); err != nil {
		return err
	}
	var all [2][]used
	for range 1 + 40*b.repeats {
		for i, cmd := range []*exec.Cmd{exec.Command(b.lineval, "run", spec, "--db", database), exec.Command(b.tool("hello"))} {
			began := time.Now()
			if output, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w: %s", cmd.Path, err, output)
			}
			all[i] = append(all[i], used{wall: time.Since(began), cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()})
		}
	}
	for _, measure := range []struct {
		name string
		of   func(used) float64
	}{{"CPU", func(u used) float64 { return millis(u.cpu) }}, {"wall", func(u used) float64 { return millis(u.wall) }}} {
		ours, hello := medianOf(all[0][1:], measure.of), medianOf(all[1][1:], measure.of)
		b.report.add("`lineval run` of one expression step, cold: "+measure.name+" time",
			"%.1f× a Go program that only prints (%.1f ms, against %.2f)", ours/hello, ours, hello)
	}
	return nil
}
