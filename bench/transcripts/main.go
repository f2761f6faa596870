// Command transcripts runs real agent transcripts through the engine under
// distance compression, and checks every prompt against the invariants.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/lineval/lineval/bench/internal/corpus"
	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/client/embedded"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type figures struct {
	steps, rawTokens, largestPrompt, compactions, peeked int
	time                                                 time.Duration
}

func main() {
	data := flag.String("data", "../shared/data", "the folder with transcript.json and transcripts.tar.xz")
	budget := flag.Int("budget", 8000, "the token budget")
	flag.Parse()
	if err := run(context.Background(), *data, *budget); err != nil {
		fmt.Fprintln(os.Stderr, "transcripts:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, data string, budget int) (err error) {
	dir, err := os.MkdirTemp("", "transcripts")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c, err := embedded.Open(ctx, embedded.Options{Database: filepath.Join(dir, "lineval.db")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()

	fmt.Println("| Transcripts | Steps | Raw tokens | Largest prompt | Compactions | Folded items read back | Time to run |")
	fmt.Println("|---|---|---|---|---|---|---|")
	for _, name := range []string{"transcript.json", "transcripts.tar.xz"} {
		transcripts, err := corpus.Transcripts(filepath.Join(data, name), "")
		if err != nil {
			return err
		}
		var f figures
		for _, t := range transcripts {
			if err := replay(ctx, c, t, budget, &f); err != nil {
				return fmt.Errorf("%s: %w", t.ID, err)
			}
		}
		fmt.Printf("| %d in %s | %d | %d | %d | %d | %d | %.2f s |\n",
			len(transcripts), name, f.steps, f.rawTokens, f.largestPrompt, f.compactions, f.peeked, f.time.Seconds())
	}
	return nil
}

func replay(ctx context.Context, c *client.Client, t *corpus.Transcript, budget int, f *figures) error {
	distance := &pb.ContextStrategy{Kind: &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{}}, TokenBudget: int32(budget)}
	began := time.Now()
	run, err := c.Run(ctx, t.Spec(distance), nil)
	f.time += time.Since(began)
	if err != nil {
		return err
	}
	if int(run.GetStepCount()) != len(t.Outputs) {
		return fmt.Errorf("the run ended after %d steps: %s%s", run.GetStepCount(), run.GetStopDetail(), run.GetError())
	}
	check := &checker{client: c, input: t.Input, budget: budget, peeked: map[string]bool{}}
	for step, err := range c.Steps(ctx, run.GetId(), 0) {
		if err != nil {
			return err
		}
		shown, err := c.Prompt(ctx, &pb.GetPromptRequest{RunId: run.GetId(), Step: step.GetNumber()})
		if err == nil {
			err = check.step(ctx, step, shown)
		}
		if err != nil {
			return fmt.Errorf("step %d: %w", step.GetNumber(), err)
		}
		check.history = append(check.history, t.Outputs[step.GetNumber()-1], t.Feedback[step.GetNumber()-1])
		f.steps++
		f.largestPrompt = max(f.largestPrompt, int(step.GetPromptTokens()))
		if step.GetCompacted() {
			f.compactions++
		}
	}
	raw, err := check.count(ctx, append(check.history, t.Input)...)
	f.rawTokens, f.peeked = f.rawTokens+raw, f.peeked+len(check.peeked)
	return err
}
