package storetest

import (
	"math"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func textTests() map[string]func(*fixture) {
	return map[string]func(*fixture){
		"AnyRangeOfAnyText":      anyRangeOfAnyText,
		"UnknownHandles":         unknownHandles,
		"CaptureGrowsByAnyPiece": captureGrowsByAnyPiece,
		"CaptureRefusals":        captureRefusals,
		"RacingAppendsAllLand":   racingAppendsAllLand,
		"CachedAnswers":          cachedAnswers,
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // It never fails.
	return data
}

func anyRangeOfAnyText(f *fixture) {
	for _, size := range []int64{0, 1, 1<<15 - 1, 1 << 15, 1<<15 + 1, 1 << 16, 100_000} {
		text := store.NewText(string(noise(int(size))))
		require.NoError(f, f.store.PutTexts(f.ctx, text, text))
		require.NoError(f, f.store.PutTexts(f.ctx, text))
		for _, offset := range []int64{0, 1, 1<<15 - 1, 1 << 15, size, math.MaxInt64} {
			for _, length := range []int64{-1, 0, 1, 2, 1 << 15, 40_000, math.MaxInt64} {
				want := text.Data[min(offset, size):]
				if length >= 0 {
					want = want[:min(length, int64(len(want)))]
				}
				got, whole, err := f.store.ReadText(f.ctx, text.Handle, offset, length)
				require.NoError(f, err)
				require.Equal(f, size, whole)
				require.True(f, want == got, "%d bytes from %d of %d", length, offset, size)
			}
		}
	}
}

func unknownHandles(f *fixture) {
	text := store.NewText("kept")
	require.NoError(f, f.store.PutTexts(f.ctx, text))
	f.requireGone("")
	for _, handle := range []string{
		store.NewText("other").Handle, strings.ToUpper(text.Handle), text.Handle[:16], text.Handle + "00",
		"../lineval.db", "cap-", "cap-\x00" + text.Handle, "%",
	} {
		f.requireGone(handle)
		_, err := f.store.AppendCapture(f.ctx, &pb.AppendCaptureRequest{Handle: handle})
		f.requireFault(err, fault.NotFound, store.ReasonHandleNotFound)
	}
}

func (f *fixture) capture(data string) string {
	f.Helper()
	reply, err := f.store.AppendCapture(f.ctx, &pb.AppendCaptureRequest{Data: []byte(data)})
	require.NoError(f, err)
	require.EqualValues(f, len(data), reply.Size)
	return reply.Handle
}

// Pieces repeat and overlap, as a client's retries would.
func captureGrowsByAnyPiece(f *fixture) {
	random := rand.New(rand.NewPCG(3, 4))
	data, handle := noise(600_000), f.capture("")
	require.NotEqual(f, handle, f.capture(""))
	require.Empty(f, f.read(handle))
	for size := int64(0); size < int64(len(data)); {
		offset := max(0, size-[]int64{0, 0, 5, 40_000}[random.IntN(4)])
		end := min(offset+[]int64{0, 1, 700, 1<<15 - offset%(1<<15), 70_000}[random.IntN(5)], int64(len(data)))
		reply, err := f.store.AppendCapture(f.ctx, &pb.AppendCaptureRequest{Handle: handle, Offset: &offset, Data: data[offset:end]})
		require.NoError(f, err)
		size = max(size, end)
		f.requireSame(&pb.AppendCaptureResponse{Handle: handle, Size: size}, reply)
	}
	require.True(f, string(data) == f.another().read(handle))
}

func captureRefusals(f *fixture) {
	handle, text := f.capture("abc"), store.NewText("finished")
	require.NoError(f, f.store.PutTexts(f.ctx, text))
	try := func(handle string, offset int64, data string) error {
		_, err := f.store.AppendCapture(f.ctx, &pb.AppendCaptureRequest{Handle: handle, Offset: &offset, Data: []byte(data)})
		return err
	}
	f.requireFault(try(handle, 2, "xd"), fault.Aborted, store.ReasonCaptureConflict)
	f.requireFault(try(handle, 4, "e"), fault.OutOfRange, store.ReasonCaptureGap)
	f.requireFault(try(handle, math.MaxInt64, "e"), fault.OutOfRange, store.ReasonCaptureGap)
	f.requireFault(try(text.Handle, 8, "!"), fault.Precondition, store.ReasonNotACapture)
	require.Equal(f, "offset", fault.Of(try(handle, -1, "")).Field)
	f.requireFault(try("", 1, "a"), fault.OutOfRange, store.ReasonCaptureGap)
	require.Equal(f, "abc", f.read(handle))
	require.Equal(f, "finished", f.read(text.Handle))
	require.EqualValues(f, 1, f.collect().Captures, "a refused start leaves nothing")
}

func racingAppendsAllLand(f *fixture) {
	handle := f.capture("")
	pieces := []string{"<one>", "<two>", "<" + strings.Repeat("three", 2000) + ">"}
	var writers sync.WaitGroup
	for i, process := range []*fixture{f, f, f.another()} {
		writers.Go(func() {
			for range 10 {
				_, err := process.store.AppendCapture(f.ctx, &pb.AppendCaptureRequest{Handle: handle, Data: []byte(pieces[i])})
				assert.NoError(f, err)
			}
		})
	}
	writers.Wait()
	all := f.read(handle)
	require.Len(f, all, 10*len(strings.Join(pieces, "")))
	for _, piece := range pieces {
		require.Equal(f, 10, strings.Count(all, piece))
	}
}

func cachedAnswers(f *fixture) {
	key := string(noise(10_000))
	for _, answer := range [][]byte{nil, {0, 1}, noise(100_000), {}} {
		if answer != nil {
			require.NoError(f, f.store.CacheAnswer(f.ctx, key, answer))
		}
		got, err := f.store.CachedAnswer(f.ctx, key)
		require.NoError(f, err)
		require.Equal(f, answer, got)
	}
}
