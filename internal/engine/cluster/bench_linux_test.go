//go:build cluster

package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lineval/lineval/internal/engine/cluster"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/testkit/clustertest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const twentySteps = `{input: task, eval: {model: {name: m}}, context: {simple: {}}, limits: {max_steps: 20}}`

func replyAfter(delay time.Duration) func(modeltest.Request) modeltest.Response {
	return func(req modeltest.Request) modeltest.Response {
		text := fmt.Sprintf("%9d ", req.Index) + strings.Repeat("and so the work goes on again ", 13)
		return modeltest.Response{Text: text, Delay: delay, InputTokens: 100, OutputTokens: 100}
	}
}

func (s *site) storedSteps() (steps float64) {
	runs, err := s.db.ListRuns(s.t.Context(), store.RunFilter{})
	require.NoError(s.t, err)
	for _, run := range runs {
		steps += float64(run.Head.GetRun().GetStepCount())
	}
	return steps
}

// BenchmarkWorkers has a model that takes 200 ms, 8 slots on each worker, and
// more runs than the workers can finish.
func BenchmarkWorkers(b *testing.B) {
	const slots, window = 8, 20 * time.Second
	for _, workers := range []int{1, 2, 4} {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			s := newSite(b, cluster.DefaultFailover, replyAfter(200*time.Millisecond))
			for run := range workers * slots * 8 {
				s.start(fmt.Sprint(run), twentySteps)
			}
			for range workers {
				s.work(fmt.Sprint("--max-runs=", slots))
			}
			time.Sleep(3 * time.Second)
			before, start := s.storedSteps(), time.Now()
			time.Sleep(window)
			b.ReportMetric((s.storedSteps()-before)/time.Since(start).Seconds(), "steps/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkStepCost has a model that answers at once. One turn for each activity
// is what a model that takes 10 seconds or more comes to.
func BenchmarkStepCost(b *testing.B) {
	const runs, together = 100, 16
	for _, turns := range []int{cluster.DefaultTurnsPerActivity, 1} {
		b.Run(fmt.Sprint("turns-per-activity=", turns), func(b *testing.B) {
			s := newSite(b, cluster.DefaultFailover, replyAfter(0))
			worker := s.work(fmt.Sprint("--turns-per-activity=", turns))
			request := &pb.EvaluateRequest{Spec: enginetest.Spec(b, twentySteps)}
			_, err := s.Evaluate(b.Context(), request) // It loads the vocabulary.
			require.NoError(b, err)
			parts := map[string]int{
				"api": s.api.Process.Pid, "worker": worker.Process.Pid,
				"postgres": clustertest.PID(b, clustertest.Postgres), "temporal": clustertest.PID(b, clustertest.Temporal),
			}
			before, bytes, start := cpuSeconds(b, parts), s.tableBytes(), time.Now()
			var callers errgroup.Group
			callers.SetLimit(together)
			for range runs {
				callers.Go(func() error {
					reply, err := s.Evaluate(b.Context(), request)
					assert.EqualValues(b, 20, reply.GetRun().GetStepCount())
					return err
				})
			}
			require.NoError(b, callers.Wait())
			const steps = runs * 20
			b.ReportMetric(steps/time.Since(start).Seconds(), "steps/s")
			for name, seconds := range cpuSeconds(b, parts) {
				b.ReportMetric((seconds-before[name])*1000/steps, name+"-cpu-ms/step")
			}
			b.ReportMetric((s.tableBytes()-bytes)/steps, "stored-B/step")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// cpuSeconds counts each process with its children, dead or alive.
func cpuSeconds(b *testing.B, pids map[string]int) map[string]float64 {
	const ticksPerSecond = 100
	processes, err := procfs.AllProcs()
	require.NoError(b, err)
	used := map[string]float64{}
	for _, process := range processes {
		stat, err := process.Stat()
		for name, pid := range pids {
			if err == nil && (stat.PID == pid || stat.PPID == pid) {
				used[name] += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
			}
		}
	}
	return used
}

func (s *site) tableBytes() (bytes float64) {
	conn, err := pgx.Connect(s.t.Context(), s.cli.DB)
	require.NoError(s.t, err)
	defer conn.Close(s.t.Context())
	require.NoError(s.t, conn.QueryRow(s.t.Context(),
		`SELECT sum(pg_total_relation_size(tablename::regclass))::float8 FROM pg_tables WHERE schemaname = current_schema()`).Scan(&bytes))
	return bytes
}
