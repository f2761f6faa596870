package telemetry

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	mostLabels = 4
	// Callers choose models' names, so without these limits they could grow memory at will.
	mostSeries   = 2000
	longestLabel = 200
	overflow     = "other"
)

type labels [mostLabels]string

// family is a metric in Prometheus's text format. The official client isn't used
// because it reads /proc and registers collectors at every start of the program.
type family struct {
	name, kind, help string
	labelNames       []string
	bounds           []float64 // of a histogram's buckets

	mu     sync.Mutex
	series map[labels]*series
}

type series struct {
	sum    float64
	counts []uint64 // of each bucket alone, and last of what is above them all
}

// add adds to a counter or gauge, or observes a value in a histogram.
func (f *family) add(value float64, with labels) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.seriesFor(with)
	bucket, _ := slices.BinarySearch(f.bounds, value)
	s.sum += value
	s.counts[bucket]++
}

func (f *family) seriesFor(with labels) *series {
	if s, ok := f.series[with]; ok {
		return s
	}
	for i := range f.labelNames {
		if len(f.series) >= mostSeries || len(with[i]) > longestLabel {
			with[i] = overflow
		}
	}
	if f.series == nil {
		f.series = map[labels]*series{}
	}
	if f.series[with] == nil {
		f.series[with] = &series{counts: make([]uint64, len(f.bounds)+1)}
	}
	return f.series[with]
}

// write must be given a buffer, since it holds the lock.
func (f *family) write(to io.Writer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fmt.Fprintf(to, "# HELP %s %s\n# TYPE %s %s\n", f.name, f.help, f.name, f.kind)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, with := range slices.SortedFunc(maps.Keys(f.series), func(a, b labels) int { return slices.Compare(a[:], b[:]) }) {
		var pairs []string
		for i, name := range f.labelNames {
			pairs = append(pairs, name+`="`+escape.Replace(strings.ToValidUTF8(with[i], "\ufffd"))+`"`)
		}
		s := f.series[with]
		if f.bounds == nil {
			writeSample(to, f.name, pairs, s.sum)
			continue
		}
		total := 0.0
		for i, count := range s.counts {
			bound := "+Inf"
			if i < len(f.bounds) {
				bound = number(f.bounds[i])
			}
			total += float64(count)
			writeSample(to, f.name+"_bucket", append(pairs, `le="`+bound+`"`), total)
		}
		writeSample(to, f.name+"_sum", pairs, s.sum)
		writeSample(to, f.name+"_count", pairs, total)
	}
}

func writeSample(to io.Writer, name string, pairs []string, value float64) {
	if len(pairs) > 0 {
		name += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintln(to, name, number(value))
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
