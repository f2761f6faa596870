// Command transcripts runs real agent transcripts through the engine under
// distance compression, and checks every prompt against the invariants.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/client/embedded"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type transcript struct {
	ID, Input         string
	Outputs, Feedback []string
}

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
	if output, err := exec.Command("tar", "-xf", filepath.Join(data, "transcripts.tar.xz"), "-C", dir).CombinedOutput(); err != nil {
		return fmt.Errorf("unpacking: %w: %s", err, output)
	}
	archive, err := filepath.Glob(filepath.Join(dir, "*.json"))
	if err != nil {
		return err
	}
	c, err := embedded.Open(ctx, embedded.Options{Database: filepath.Join(dir, "lineval.db")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()

	fmt.Println("| Transcripts | Steps | Raw tokens | Largest prompt | Compactions | Folded items read back | Time to run |")
	fmt.Println("|---|---|---|---|---|---|---|")
	for _, row := range []struct {
		name  string
		paths []string
	}{{"transcript.json", []string{filepath.Join(data, "transcript.json")}}, {fmt.Sprint("all ", len(archive)), archive}} {
		var f figures
		for _, path := range row.paths {
			if err := replay(ctx, c, path, budget, &f); err != nil {
				return fmt.Errorf("%s: %w", filepath.Base(path), err)
			}
		}
		fmt.Printf("| %s | %d | %d | %d | %d | %d | %.2f s |\n", row.name, f.steps, f.rawTokens, f.largestPrompt, f.compactions, f.peeked, f.time.Seconds())
	}
	return nil
}

func replay(ctx context.Context, c *client.Client, path string, budget int, f *figures) error {
	var t transcript
	file, err := os.ReadFile(path)
	if err = errors.Join(err, json.Unmarshal(file, &t)); err != nil {
		return err
	}
	script := func(texts []string) *pb.Eval {
		return &pb.Eval{Kind: &pb.Eval_Script{Script: &pb.ScriptEval{Outputs: texts}}}
	}
	began := time.Now()
	run, err := c.Run(ctx, &pb.RunSpec{
		Input: &t.Input, Eval: script(t.Outputs), Feedback: script(t.Feedback), Limits: &pb.Limits{MaxSteps: 1000},
		Context: &pb.ContextStrategy{Kind: &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{}}, TokenBudget: int32(budget)},
	}, nil)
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
