//go:build browser && unix

package viewer_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/frontend/report"
	"github.com/lineval/lineval/internal/testkit/enginetest"
)

// loop also reports this process's CPU time, which is the server's and not the browser's.
func loop(b *testing.B, work func()) {
	cpu := func() int64 {
		var used syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
		return used.Utime.Nano() + used.Stime.Nano()
	}
	start := cpu()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64(cpu()-start)/1e6/float64(b.N), "cpu-ms/op")
}

// BenchmarkOpen times a fresh page, from its address to an element that shows that it is drawn.
func BenchmarkOpen(b *testing.B) {
	engine, tab := enginetest.New(b), newBrowser(b)
	evaluate(b, engine, "long", longRun+"limits: {max_steps: 30000}")
	runSuite(b, engine, "large", largeSuite, problems(10_000))
	site := serve(b, engine)
	for _, page := range [][3]string{
		{"list", "", "#open-long"},
		{"chat", "run=long&step=29000", "#step-29000"},
		{"prompt", "run=long&step=29000&tab=prompt", "#prompt"},
		{"tiers", "run=long&step=29000&tab=tiers", "#tier-map"},
		{"find", "run=long&find=item_312", "#left-0"},
		{"suite", "suite=large", "#samples"},
		{"sample", "run=large.s9998.v2.e1&tab=prompt", "#variant-0"},
	} {
		b.Run(page[0], func(b *testing.B) {
			loop(b, func() { tab.open(site+"#"+page[1], page[2]) })
		})
	}
}

func BenchmarkReport(b *testing.B) {
	engine := enginetest.New(b)
	for _, steps := range []int{300, 1000, 3000} {
		id := fmt.Sprint(steps)
		evaluate(b, engine, id, longRun+"limits: {max_steps: "+id+"}")
		b.Run(id, func(b *testing.B) {
			loop(b, func() { writeReport(b, engine, id, report.DefaultMaxSteps) })
		})
	}
}
