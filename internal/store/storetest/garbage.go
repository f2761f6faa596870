package storetest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func garbageTests() map[string]func(*fixture) {
	return map[string]func(*fixture){
		"GarbageIsWhatNothingNames": garbageIsWhatNothingNames,
		"WritingRenewsAge":          writingRenewsAge,
		"GarbageRacesWrites":        garbageRacesWrites,
	}
}

// collect spares nothing for its age.
func (f *fixture) collect() *pb.CollectGarbageResponse {
	f.Helper()
	return f.collectBefore(time.Now().AddDate(1000, 0, 0), false)
}

func (f *fixture) collectBefore(cutoff time.Time, dryRun bool) *pb.CollectGarbageResponse {
	f.Helper()
	freed, err := f.store.CollectGarbage(f.ctx, cutoff, dryRun)
	require.NoError(f, err)
	return freed
}

// instant returns a time after every write so far and before every later one,
// even on a coarse clock.
func instant() time.Time {
	time.Sleep(20 * time.Millisecond)
	defer time.Sleep(20 * time.Millisecond)
	return time.Now()
}

func garbageIsWhatNothingNames(f *fixture) {
	run := f.create("a", 0)
	named := []store.Text{store.NewText("output"), store.NewText("feedback"), store.NewText("reasoning"), store.NewText("result")}
	run.Head.Run.OutputHandle = named[3].Handle
	step := &pb.Step{Number: 1, OutputHandle: named[0].Handle, FeedbackHandle: named[1].Handle, ReasoningHandle: named[2].Handle}
	require.NoError(f, f.store.Commit(f.ctx, run, store.Turn{Steps: []*record.Step{{Step: step}}, Texts: named}))
	loose := []store.Text{store.NewText(strings.Repeat("x", 100_000))}
	for i := range 300 {
		loose = append(loose, store.NewText(fmt.Sprintf("%10d", i)))
	}
	require.NoError(f, f.store.PutTexts(f.ctx, loose...))
	capture := f.capture("12345")
	require.NoError(f, f.store.CacheAnswer(f.ctx, "key", []byte("12")))

	f.requireSame(&pb.CollectGarbageResponse{}, f.collectBefore(time.Now().AddDate(-1000, 0, 0), false))
	want := &pb.CollectGarbageResponse{Texts: 301, Captures: 1, CachedAnswers: 1, Bytes: 103_007}
	f.requireSame(want, f.collectBefore(time.Now().Add(time.Hour), true))
	f.requireSame(want, f.collect())
	f.requireSame(&pb.CollectGarbageResponse{}, f.collect())

	f.requireGone(loose[0].Handle)
	f.requireGone(capture)
	for _, text := range named {
		require.Equal(f, text.Data, f.read(text.Handle))
	}
	require.Equal(f, "spec of a", f.read(run.Head.SpecHandle))
	require.NoError(f, f.store.PutTexts(f.ctx, loose[0]))
	require.Equal(f, loose[0].Data, f.read(loose[0].Handle))
}

func writingRenewsAge(f *fixture) {
	old, renewed := store.NewText("old"), store.NewText("renewed")
	require.NoError(f, f.store.PutTexts(f.ctx, old, renewed))
	capture := f.capture("a")
	require.NoError(f, f.store.CacheAnswer(f.ctx, "key", []byte("a")))
	cutoff := instant()

	require.NoError(f, f.store.PutTexts(f.ctx, renewed))
	_, err := f.store.AppendCapture(f.ctx, &pb.AppendCaptureRequest{Handle: capture, Data: []byte("b")})
	require.NoError(f, err)
	require.NoError(f, f.store.CacheAnswer(f.ctx, "key", []byte("b")))
	f.requireSame(&pb.CollectGarbageResponse{Texts: 1, Bytes: 3}, f.collectBefore(cutoff, false))
	f.requireGone(old.Handle)
}

// Each text is garbage until the moment that a step names it.
func garbageRacesWrites(f *fixture) {
	run, collector := f.create("a", 0), f.another()
	ctx, stop := context.WithCancel(f.ctx)
	var collecting sync.WaitGroup
	defer collecting.Wait()
	defer stop()
	collecting.Go(func() {
		for ctx.Err() == nil {
			_, err := collector.store.CollectGarbage(f.ctx, time.Now().Add(time.Hour), false)
			assert.NoError(f, err)
			time.Sleep(time.Millisecond)
		}
	})
	var want []string
	for i := range 60 {
		text := store.NewText(strings.Repeat(fmt.Sprintf("%8d", i), 1+i%2*5000))
		require.NoError(f, f.store.PutTexts(f.ctx, text))
		time.Sleep(time.Duration(i%4) * 300 * time.Microsecond)
		require.NoError(f, TakeStep(f.ctx, f.store, &run, text.Data))
		want = append(want, text.Data)
	}
	stop()
	collecting.Wait()
	require.Equal(f, want, f.outputs(run, 1, 60))
}
