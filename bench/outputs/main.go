// Command outputs measures offline distillation on what commands other than
// builds print: diffs, searches, listings, source files, JSON and tables. It
// judges views with its own readers, and never with the splitter that it tests.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"

	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies/distill"
)

// The budget is that of `lineval distill --lines 40`.
const budgetLines, budgetTokens = 40, 4000

func main() {
	agents := flag.String("agents", "../shared/data/agents.tar.xz", "the archive of agents' histories, or a folder that it was unpacked into")
	revision := flag.String("revision", "2723200", "the commit of this repository whose history is read")
	misses := flag.Bool("misses", false, "also list what Distill got wrong")
	flag.Parse()
	if err := run(*agents, *revision, *misses); err != nil {
		fmt.Fprintln(os.Stderr, "outputs:", err)
		os.Exit(1)
	}
}

func run(agents, revision string, misses bool) error {
	results, err := toolResults(agents)
	if err != nil {
		return err
	}
	in := &inputs{revision: revision, results: results}
	texts, sets := in.texts(), in.recordSets()
	if in.err != nil {
		return in.err
	}
	fmt.Printf("In %d lines. Each cell is Distill / flat Distill / head / tail; head and tail get as many bytes as Distill's view.\n\n", budgetLines)
	if err := printTexts(texts, misses); err != nil {
		return err
	}
	return printRecords(sets, misses)
}

// excerpt is what one method shows of a text.
type excerpt struct {
	text string
	// shown has the lines, from 0, that it shows in whole or in part.
	shown map[int]bool
}

const methods = 4

// excerpts returns what Distill, flat Distill, head and tail show.
func excerpts(text, question string) (all [methods]excerpt, err error) {
	for i, flat := range []bool{false, true} {
		res, err := distill.Offline(&pb.DistillRequest{
			Source: &pb.DistillRequest_Data{Data: []byte(text)}, Question: question, MaxLines: budgetLines, MaxTokens: budgetTokens, Flat: flat,
		})
		if err != nil {
			return all, err
		}
		all[i] = excerpt{res.GetView(), map[int]bool{}}
		for _, span := range res.GetKept() {
			for n := span.GetFirst(); n <= span.GetLast(); n++ {
				all[i].shown[int(n)-1] = true
			}
		}
		for row := range strings.Lines(res.GetView()) {
			var n int
			if _, err := fmt.Sscanf(row, "[… part of line %d", &n); err == nil {
				all[i].shown[n-1] = true
			}
		}
	}
	size := min(len(all[0].text), len(text))
	all[2], all[3] = excerpt{text[:size], map[int]bool{}}, excerpt{text[len(text)-size:], map[int]bool{}}
	for n := range strings.Count(all[2].text, "\n") {
		all[2].shown[n] = true
	}
	for n := strings.Count(text[:len(text)-size], "\n") + 1; n < strings.Count(text, "\n"); n++ {
		all[3].shown[n] = true
	}
	return all, nil
}

// tally is a mean, or a sum, for each method.
type tally struct {
	sums  [methods]float64
	cases int
}

func (t *tally) add(score func(method int) float64) {
	for method := range t.sums {
		t.sums[method] += score(method)
	}
	t.cases++
}

func (t *tally) format(verb string, divisor int) string {
	if t.cases == 0 {
		return ""
	}
	cells := make([]string, methods)
	for method, sum := range t.sums {
		cells[method] = fmt.Sprintf(verb, sum/float64(divisor))
	}
	return strings.Join(cells, " / ")
}

func (t *tally) mean() string { return t.format("%.2f", t.cases) }
func (t *tally) sum() string  { return t.format("%.0f", 1) }
