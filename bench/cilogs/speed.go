package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"time"

	pb "github.com/lineval/lineval/proto/lineval/v1"
	offline "github.com/lineval/lineval/strategies/distill"
)

// printSpeed distills the logs one after another, and then joined as one text,
// beside grep on the same bytes.
func printSpeed(logs []buildLog) error {
	texts := make([]string, len(logs))
	for i, log := range logs {
		texts[i] = log.text
	}
	joined := strings.Join(texts, "")
	grep, err := grepTime(joined)
	if err != nil {
		return fmt.Errorf("running grep: %w", err)
	}
	row := func(name string, took timing) {
		megabytes := float64(len(joined)) / 1e6
		fmt.Printf("| %s | %.0f | %.0f | %.1f |\n", name, megabytes/took.wall.Seconds(), megabytes/took.cpu.Seconds(), took.cpu.Seconds()/grep.cpu.Seconds())
	}
	fmt.Printf("%d MB of logs, the best of %d runs\n\n| Work | MB/s | MB per CPU second | CPU time, as a multiple of grep's |\n|---|---|---|---|\n", len(joined)/1e6, tries)
	row("`grep -ciE 'error\\|fail'`, in the C locale", grep)
	for _, work := range []struct {
		name  string
		texts []string
		req   *pb.DistillRequest
	}{
		{"Each log in turn, 120 lines", texts, &pb.DistillRequest{}},
		{"Each log in turn, 2,000 tokens, plain", texts, &pb.DistillRequest{MaxTokens: 2000, Plain: true}},
		{"Each log in turn, 120 lines, with a question", texts, &pb.DistillRequest{Question: "Why did the database migration time out?"}},
		{"All as one text, 120 lines", []string{joined}, &pb.DistillRequest{}},
	} {
		took, err := fastest(func() error {
			for _, text := range work.texts {
				work.req.Source = &pb.DistillRequest_Text{Text: text}
				if _, err := offline.Offline(work.req); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		row(work.name, took)
	}
	return nil
}

const tries = 3

type timing struct{ wall, cpu time.Duration }

func fastest(work func() error) (timing, error) {
	best := timing{math.MaxInt64, math.MaxInt64}
	for range tries {
		start, cpu := time.Now(), cpuTime()
		if err := work(); err != nil {
			return timing{}, err
		}
		best = timing{min(best.wall, time.Since(start)), min(best.cpu, cpuTime()-cpu)}
	}
	return best, nil
}

func grepTime(text string) (timing, error) {
	file, err := os.CreateTemp("", "cilogs")
	if err != nil {
		return timing{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		return timing{}, err
	}
	return fastest(func() error {
		grep := exec.Command("grep", "-ciE", "error|fail", file.Name())
		grep.Env = append(os.Environ(), "LC_ALL=C")
		_, err := grep.Output() // With its output discarded, grep would stop at the first match.
		return err
	})
}
