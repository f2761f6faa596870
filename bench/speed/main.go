//go:build linux

// Command speed measures lineval beside its peers, and prints the tables of
// docs/benchmarks.md. `make bench` builds what it needs and runs it.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// bench is one run of the benchmark.
type bench struct {
	lineval, tools, data string
	repeats              int
	histories            int
	langGraph            bool
	scratch              string
	mock                 *mock
	report               report
}

var parts = []struct {
	name    string
	measure func(*bench) error
}{
	{"a", (*bench).manyRuns},
	{"streamed", (*bench).streamedRuns},
	{"b", (*bench).oneLongRun},
	{"long", (*bench).tenTimesLonger},
	{"tools", (*bench).toolRuns},
	{"tool-run", (*bench).oneLongToolRun},
	{"long-tool-run", (*bench).hundredTimesLonger},
	{"tokens", (*bench).countTokens},
	{"distill", (*bench).distillLogs},
	{"pages", (*bench).cutPages},
	{"waiting", (*bench).waitingRuns},
	{"cold", (*bench).coldStart},
	{"proxy", withCodingLogs((*bench).proxiedTurns)},
	{"other-proxies", withCodingLogs((*bench).otherProxies)},
	{"million", withCodingLogs((*bench).longProxiedTurns)},
	{"compress", compressWith("messages", asStructs)},
	{"compress-json", compressWith("messages_json", asJSON)},
	{"recorded", withCodingLogs((*bench).recordedTurns)},
	{"streams", withCodingLogs((*bench).manyStreams)},
	{"limits", (*bench).proxyLimits},
	{"run-limits", (*bench).runLimits},
}

func main() {
	log.SetFlags(0)
	var b bench
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	flag.StringVar(&b.lineval, "lineval", "bin/lineval", "the binary to measure")
	flag.StringVar(&b.tools, "tools", "", "the folder in which `make bench` built the peers")
	flag.StringVar(&b.data, "data", "../shared/data", "the folder of real texts; without it, their rows are left out")
	flag.IntVar(&b.repeats, "repeats", 11, "how many measurements each median is taken from")
	flag.BoolVar(&b.langGraph, "langgraph", true, "measure LangGraph too, which takes most of the time")
	flag.IntVar(&b.histories, "histories", 30, "how many of the coding agent's histories to use")
	only := flag.String("only", strings.Join(names, ","), "the parts to run")
	page := flag.String("write", "", "a Markdown page whose tables to replace")
	flag.Parse()

	chosen := strings.Split(*only, ",")
	if b.repeats < 1 || b.histories < 1 || slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
		log.Fatalf("-repeats and -histories must be 1 or more, and -only from %s", strings.Join(names, ","))
	}
	err := b.run(chosen)
	fmt.Print(b.report.markdown())
	if err == nil && *page != "" {
		err = b.report.writeInto(*page)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(chosen []string) (err error) {
	// The temporary folder is often in memory, where syncing would cost nothing.
	if b.scratch, err = os.MkdirTemp(b.tools, "scratch"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if b.mock, err = startMock(b.tool("mockmodel")); err != nil {
		return err
	}
	defer b.mock.stop()
	for _, part := range parts {
		if !slices.Contains(chosen, part.name) {
			continue
		}
		log.Printf("measuring %s", part.name)
		if err := part.measure(b); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

func (b *bench) tool(path ...string) string {
	return filepath.Join(b.tools, filepath.Join(path...))
}

// newDatabase returns a path in a folder of its own.
func (b *bench) newDatabase() (string, error) {
	folder, err := os.MkdirTemp(b.scratch, "db")
	return filepath.Join(folder, "runs.db"), err
}
