package distill_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies/distill"
)

// BenchmarkLarge distills 10 MB and 100 MB of each shape of text. MB/s shows
// whether time is linear. peak/size is the most memory that the process held,
// the text included, as a multiple of the text's size. Above 3 at 100 MB it fails,
// unless the text has a structure, which takes memory for each value.
func BenchmarkLarge(b *testing.B) {
	for _, shape := range []struct {
		name, open, repeated, close string
		req                         *pb.DistillRequest
		// nests repeats close as often as repeated.
		nests, structured bool
	}{
		{name: "log", repeated: buildLog(2000, 700), req: &pb.DistillRequest{}},
		{name: "log-tokens", repeated: buildLog(2000, 700), req: &pb.DistillRequest{MaxTokens: 2000, Plain: true, Question: "which cart?", Keep: "absent"}},
		{name: "short-lines", repeated: "a\n", req: &pb.DistillRequest{}},
		{name: "empty-lines", repeated: "\n", req: &pb.DistillRequest{}},
		{name: "one-line", repeated: "word ", req: &pb.DistillRequest{Question: "which cart?"}},
		{name: "one-coloured-line", repeated: "\x1b[1msome words and then many more words \xff", req: &pb.DistillRequest{MaxTokens: 2000, Plain: true, Keep: "absent"}},
		{name: "long-lines", repeated: "\x1b[1m" + strings.Repeat("some words \xff", 80_000) + "\r\n", req: &pb.DistillRequest{Plain: true}},
		{name: "records", open: "[", repeated: `{"id":7,"state":"ok"},`, close: "0]", req: &pb.DistillRequest{}},
		{name: "sentences", repeated: "It rained all day. ", req: &pb.DistillRequest{Unit: pb.TextUnit_TEXT_UNIT_SENTENCE}},
		{name: "diff", repeated: repeat(1000, fileDiff), req: &pb.DistillRequest{}, structured: true},
		{name: "table", open: "Id,City,Reading\n", repeated: repeat(1000, "#,The harbour of Oslo,1#\n"), req: &pb.DistillRequest{}, structured: true},
		{name: "json", open: `{"all":[`, repeated: strings.TrimSpace(pods("")) + ",", close: "0]}", req: &pb.DistillRequest{MaxTokens: 4000}, structured: true},
		{name: "nested-json", repeated: `{"the next level":[`, close: "]}", req: &pb.DistillRequest{MaxTokens: 4000}, nests: true, structured: true},
	} {
		for _, megabytes := range []int{10, 100} {
			b.Run(fmt.Sprintf("%s/%dMB", shape.name, megabytes), func(b *testing.B) {
				count := megabytes * 1e6 / len(shape.repeated)
				text := shape.open + strings.Repeat(shape.repeated, count) + shape.close
				if shape.nests {
					text += strings.Repeat(shape.close, count-1)
				}
				req := proto.CloneOf(shape.req)
				req.Source = &pb.DistillRequest_Text{Text: text}
				b.SetBytes(int64(len(text)))
				peak := watchMemory()
				for b.Loop() {
					_, err := distill.Offline(req)
					require.NoError(b, err)
				}
				ratio := peak() / float64(len(text))
				b.ReportMetric(ratio, "peak/size")
				if megabytes == 100 && ratio > 3 && !shape.structured {
					b.Errorf("held %.1f times the text's size", ratio)
				}
			})
		}
	}
}

// watchMemory samples the memory held from the system until peak is called.
func watchMemory() (peak func() float64) {
	runtime.GC() // Pools empty on the second collection.
	debug.FreeOSMemory()
	stop, result := make(chan struct{}), make(chan uint64)
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		var most uint64
		for done := false; !done; {
			select {
			case <-stop:
				done = true
			case <-time.After(2 * time.Millisecond):
			}
			metrics.Read(samples)
			most = max(most, samples[0].Value.Uint64()-samples[1].Value.Uint64())
		}
		result <- most
	}()
	return func() float64 {
		close(stop)
		return float64(<-result)
	}
}
