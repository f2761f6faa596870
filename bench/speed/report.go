//go:build linux

package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// report is the rows of the two tables.
type report struct{ figures, costs strings.Builder }

func (r *report) add(work, format string, args ...any) {
	fmt.Fprintf(&r.figures, "| %s | %s |\n", work, fmt.Sprintf(format, args...))
}

func (r *report) addCost(work, name string, c, cheapest, dearest cost) {
	database := "none"
	if c.databaseBytes > 0 {
		database = mebibytes(c.databaseBytes)
	}
	fmt.Fprintf(&r.costs, "| %s | %s | %.2f (%.2f to %.2f) | %.2f | %s | %s | %.1f kB |\n",
		work, name, c.cpuMillis, cheapest.cpuMillis, dearest.cpuMillis, c.wallMillis,
		mebibytes(c.peakBytes), database, c.requestBytes/1000)
}

func (r *report) markdown() string {
	text := "| Work | Measured |\n|---|---|\n" + r.figures.String()
	if r.costs.Len() > 0 {
		text += "\n| Work | Program | CPU ms a step (range) | Wall ms a step | Peak memory | Database | Mean request |\n" +
			"|---|---|--:|--:|--:|--:|--:|\n" + r.costs.String()
	}
	var kibibytes float64
	_, _ = fmt.Sscan(procField("meminfo", "MemTotal"), &kibibytes)
	return text + fmt.Sprintf("\nMeasured on %d cores of an %s with %.0f GiB, Linux, %s.\n",
		runtime.NumCPU(), procField("cpuinfo", "model name"), kibibytes/(1<<20), runtime.Version())
}

func procField(file, name string) string {
	data, _ := os.ReadFile("/proc/" + file)
	_, rest, _ := strings.Cut(string(data), name)
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Trim(line, ": \t")
}

func (r *report) writeInto(path string) error {
	const opening, closing = "<!-- make bench-docs writes from here -->\n", "<!-- to here -->"
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), opening)
	_, after, found := strings.Cut(rest, closing)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", path, opening, closing)
	}
	return os.WriteFile(path, []byte(before+opening+"\n"+r.markdown()+"\n"+closing+after), 0o666)
}

func medianOf[T any](items []T, value func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func mebibytes(bytes float64) string { return fmt.Sprintf("%.1f MiB", bytes/(1<<20)) }
