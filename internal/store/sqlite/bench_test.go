//go:build unix

package sqlite_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/storetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const outputBytes = 400

// modelRun stores what a model's run of so many steps would.
func modelRun(ctx context.Context, runs store.Runs, id string, steps int) error {
	head, texts := storetest.NewHead(id)
	head.Run.CreateTime, head.RequestDigest, head.Owner = timestamppb.Now(), make([]byte, 16), "12345-ABCDEFGHIJ"
	run, err := runs.CreateRun(ctx, head, texts)
	for number := int32(1); number <= int32(steps) && err == nil; number++ {
		text := store.NewText(fmt.Sprintf("%*s step %5d", outputBytes-11, id, number))
		usage := &pb.Usage{InputTokens: 3500, OutputTokens: 100, ModelCalls: 1}
		head.Run.StepCount, head.Run.OutputHandle, head.Run.Usage = number, text.Handle, usage
		step := &record.Step{
			Step:  &pb.Step{Number: number, OutputHandle: text.Handle, PromptTokens: 3500, Usage: usage},
			Notes: [][]byte{make([]byte, 100)},
		}
		err = runs.Commit(ctx, run, store.Turn{Steps: []*record.Step{step}, Texts: []store.Text{text}})
		run.Seq++
	}
	return err
}

func TestFileIsAtMostTwiceItsText(t *testing.T) {
	path := newPath(t)
	db := open(t, path)
	require.NoError(t, modelRun(t.Context(), db, "a", 1000))
	require.NoError(t, db.Close())
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 1, "nothing is left beside the database")
	ratio := float64(fileSize(t, path)) / (1000 * outputBytes)
	t.Logf("%.2f times the text", ratio)
	require.LessOrEqual(t, ratio, 2.0)
}

// reportCPU reports the process's CPU time from now on, for each unit of work.
func reportCPU(b *testing.B, units int, unit string) (done func()) {
	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start := used()
	b.ResetTimer()
	return func() { b.ReportMetric(float64((used()-start).Microseconds())/float64(units), "cpu-µs/"+unit) }
}

func BenchmarkStep(b *testing.B) {
	for _, shape := range []struct{ together, steps int }{{1, 1000}, {16, 20}, {16, 250}} {
		b.Run(fmt.Sprintf("%d-runs-of-%d", shape.together, shape.steps), func(b *testing.B) {
			db := open(b, newPath(b))
			rounds := max(1, b.N/shape.together/shape.steps)
			defer reportCPU(b, rounds*shape.together*shape.steps, "step")()
			var callers sync.WaitGroup
			for caller := range shape.together {
				callers.Go(func() {
					for round := range rounds {
						assert.NoError(b, modelRun(b.Context(), db, fmt.Sprint(caller, "-", round), shape.steps))
					}
				})
			}
			callers.Wait()
		})
	}
}

func BenchmarkOpenAndClose(b *testing.B) {
	path := newPath(b)
	require.NoError(b, open(b, path).Close())
	defer reportCPU(b, b.N, "op")()
	for range b.N {
		require.NoError(b, open(b, path).Close())
	}
}

// BenchmarkWatch measures a tenth of a second of watching 10,000 runs.
func BenchmarkWatch(b *testing.B) {
	path := newPath(b)
	db, other := open(b, path), open(b, path)
	var creators sync.WaitGroup
	for i := range 10_000 {
		creators.Go(func() {
			head, texts := storetest.NewHead(fmt.Sprint(i))
			run, err := db.CreateRun(b.Context(), head, texts)
			assert.NoError(b, err)
			db.Watch(run, func(store.Change) {})
		})
	}
	creators.Wait()
	time.Sleep(2 * time.Second)
	for _, writes := range []bool{false, true} {
		b.Run(fmt.Sprint("another-process-writes=", writes), func(b *testing.B) {
			defer reportCPU(b, b.N, "op")()
			for range b.N {
				if writes {
					require.NoError(b, other.PutTexts(b.Context(), store.NewText("x")))
				}
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
}
