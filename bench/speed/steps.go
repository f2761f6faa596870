//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	input      = "Find why the migration test fails, and fix it. Say what you try at each step."
	replyBytes = 400
)

// work is runs of a model eval. With a budget the context is distance, or a peer's window.
type work struct {
	runs, steps, parallel, budget int
	streamed                      bool
	// tool, if set, is the kind that answers each reply's one call: "function" or "command".
	tool string
	// window gives lineval the strategy that the bare loop has.
	window bool
}

var (
	workA = work{runs: 100, steps: 20, parallel: 16}
	workB = work{runs: 1, steps: 1000, parallel: 1, budget: 4000}
)

// path is where the mock model answers as the work needs.
func (w work) path() string {
	switch {
	case w.streamed:
		return "/stream"
	case w.tool != "":
		return "/tools"
	}
	return "/v1"
}

func (w work) spec() *pb.RunSpec {
	context := &pb.ContextStrategy{Kind: &pb.ContextStrategy_Simple{Simple: &pb.SimpleContext{}}}
	if w.budget > 0 {
		context = &pb.ContextStrategy{Kind: &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{}}, TokenBudget: int32(w.budget)}
	}
	if w.window {
		context.Kind = &pb.ContextStrategy_Window{Window: &pb.WindowContext{}}
	}
	return &pb.RunSpec{
		Input:   new(input),
		Eval:    &pb.Eval{Kind: &pb.Eval_Model{Model: &pb.ModelEval{Name: "instant"}}},
		Context: context,
		Tools:   tools[w.tool],
		Limits:  &pb.Limits{MaxSteps: int32(w.steps)},
	}
}

func (w work) evaluate(ctx context.Context, s *server) error {
	var group errgroup.Group
	group.SetLimit(w.parallel)
	for i := range w.runs {
		group.Go(func() error {
			reply, err := s.Evaluate(ctx, &pb.EvaluateRequest{Spec: w.spec(), RunId: "run-" + strconv.Itoa(i)})
			return cmp.Or(err, finishedAt(reply.GetRun(), w.steps))
		})
	}
	return group.Wait()
}

func finishedAt(run *pb.Run, steps int) error {
	if run.GetState() != pb.RunState_RUN_STATE_FINISHED || int(run.GetStepCount()) != steps {
		return fmt.Errorf("a run is %v after %d steps of %d: %s", run.GetState(), run.GetStepCount(), steps, run.GetError())
	}
	return nil
}

// contender does some work in a process of its own.
type contender struct {
	name string
	do   func(w work, database string) (used, error)
}

func (b *bench) ours() contender {
	return contender{"lineval", func(w work, database string) (used, error) {
		return b.withServer(database, b.mock.url+w.path(), w.evaluate)
	}}
}

func (b *bench) peer(command ...string) func(work, string) (used, error) {
	return func(w work, database string) (used, error) {
		began := time.Now()
		p, err := start(b.mock.url+w.path(), append(command,
			strconv.Itoa(w.runs), strconv.Itoa(w.steps), strconv.Itoa(w.parallel), strconv.Itoa(w.budget), input, database)...)
		if err != nil {
			return used{}, err
		}
		_, _ = p.stdout.ReadString('\n') // if it failed, end says so
		wall := time.Since(began)
		u, err := p.end(p.stdin.Close)
		u.wall, u.databaseBytes = wall, sizeOf(database)
		return u, err
	}
}

// cost is that of each further step, but for the peak and the database, which are the whole work's.
type cost struct{ cpuMillis, wallMillis, peakBytes, databaseBytes, requestBytes float64 }

// stepCost takes away a process that does a single step, and so start-up.
func (b *bench) stepCost(c contender, w work) (cost, error) {
	single := w
	single.runs, single.steps, single.parallel = 1, 1, 1
	one, err := b.once(c, single)
	if err != nil {
		return cost{}, err
	}
	all, err := b.once(c, w)
	further := float64(w.runs*w.steps - 1)
	return cost{
		cpuMillis: millis(all.cpu-one.cpu) / further, wallMillis: millis(all.wall-one.wall) / further,
		peakBytes: float64(all.peakBytes), databaseBytes: float64(all.databaseBytes), requestBytes: float64(all.requestBytes),
	}, err
}

func (b *bench) once(c contender, w work) (used, error) {
	database, err := b.newDatabase()
	if err != nil {
		return used{}, err
	}
	defer os.RemoveAll(filepath.Dir(database))
	u, err := c.do(w, database)
	if err != nil {
		return u, err
	}
	stats, err := b.mock.expect(w.runs * w.steps)
	u.requestBytes = stats.RequestBytes / (w.runs * w.steps)
	return u, err
}

type entry struct {
	label string
	contender
	work
}

// medians lets the entries take turns, so that a busy moment hits them alike.
func (b *bench) medians(entries ...entry) ([]cost, error) {
	costs := make([][]cost, len(entries))
	for range b.repeats {
		for i, e := range entries {
			c, err := b.stepCost(e.contender, e.work)
			if err != nil {
				return nil, err
			}
			costs[i] = append(costs[i], c)
		}
	}
	middles := make([]cost, len(entries))
	for i, all := range costs {
		middles[i] = cost{
			cpuMillis:     medianOf(all, func(c cost) float64 { return c.cpuMillis }),
			wallMillis:    medianOf(all, func(c cost) float64 { return c.wallMillis }),
			peakBytes:     medianOf(all, func(c cost) float64 { return c.peakBytes }),
			databaseBytes: medianOf(all, func(c cost) float64 { return c.databaseBytes }),
			requestBytes:  all[0].requestBytes,
		}
		slices.SortFunc(all, func(x, y cost) int { return cmp.Compare(x.cpuMillis, y.cpuMillis) })
		b.report.addCost(entries[i].label, entries[i].name, middles[i], all[0], all[len(all)-1])
	}
	return middles, nil
}

func (b *bench) compare(label, title string, w work) (ours cost, err error) {
	entries := []entry{{label, b.ours(), w}, {label, contender{"bare loop", b.peer(b.tool("bare"), "-stream="+strconv.FormatBool(w.streamed), "-tool="+w.tool)}, w}}
	if w.budget > 0 && w.tool == "" {
		entries = append(entries, entry{label, contender{"bare loop that counts tokens", b.peer(b.tool("bare"), "-count")}, w})
	}
	if b.langGraph && !w.streamed && w.tool == "" {
		entries = append(entries, entry{label, contender{"LangGraph", b.peer("node", b.tool("langgraph", "loop.js"))}, w})
	}
	costs, err := b.medians(entries...)
	if err != nil {
		return cost{}, err
	}
	work := label + ": " + title
	for i, peer := range entries[1:] {
		ratio := costs[0].cpuMillis / costs[1+i].cpuMillis
		if peer.name == "LangGraph" {
			b.report.add(work, "1/%.1f of the CPU of LangGraph", 1/ratio)
		} else {
			b.report.add(work, "%.2f× the CPU of the %s", ratio, peer.name)
		}
		work = label
	}
	return costs[0], nil
}

func (b *bench) manyRuns() error {
	_, err := b.compare("A", "100 runs of 20 steps, 16 at a time, simple context", workA)
	return err
}

func (b *bench) streamedRuns() error {
	w := workA
	w.streamed = true
	_, err := b.compare("A, streamed", "each reply in 100 events", w)
	return err
}

func (b *bench) oneLongRun() error {
	ours, err := b.compare("B", "one run of 1,000 steps, distance, 4,000 tokens", workB)
	if err != nil {
		return err
	}
	ratio := ours.databaseBytes / float64(workB.steps*replyBytes+len(input))
	b.report.add("B's database", "%.2f× the raw text", ratio)
	return nil
}
