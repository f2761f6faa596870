//go:build linux

package main

import (
	"cmp"
	"context"
	"time"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// flat is how much more anything may cost at 10,000 steps than at 1,000.
const flat = 1.25

func (b *bench) tenTimesLonger() error {
	lineval, longer := b.contenders()[0], workB
	longer.steps *= 10
	costs, err := b.medians(entry{"B again", lineval, workB}, entry{"B at 10,000 steps", lineval, longer})
	if err != nil {
		return err
	}
	ratio := costs[1].cpuMillis / costs[0].cpuMillis
	b.report.add("B at 10,000 steps", "a step at most 1.25× that at 1,000", ratio <= flat, "%.2f×", ratio)
	b.report.add("B at 10,000 steps", "memory flat (1.25×)", costs[1].peakBytes <= flat*costs[0].peakBytes,
		"%s, from %s", mebibytes(costs[1].peakBytes), mebibytes(costs[0].peakBytes))

	short, err := b.revisit(workB)
	if err != nil {
		return err
	}
	long, err := b.revisit(longer)
	if err != nil {
		return err
	}
	for i, name := range []string{"resuming", "GetPrompt"} {
		b.report.add("B at 10,000 steps", name+" no slower (1.25×)", long[i] <= flat*short[i], "%.2f ms, from %.2f", long[i], short[i])
	}
	return nil
}

// revisit restarts a server on a finished run, and returns the median milliseconds
// of resuming it for one step and of reading that step's prompt.
func (b *bench) revisit(w work) (medians [2]float64, err error) {
	const visits = 200 // enough to span several compactions
	database, err := b.newDatabase()
	if err != nil {
		return medians, err
	}
	if _, err := b.withServer(database, b.mock.url+"/v1", w.evaluate); err != nil {
		return medians, err
	}
	var resumes, prompts []time.Duration
	_, err = b.withServer(database, b.mock.url+"/v1", func(ctx context.Context, s *server) error {
		for step := w.steps + 1; step <= w.steps+visits; step++ {
			began := time.Now()
			reply, err := s.ResumeRun(ctx, &pb.ResumeRunRequest{RunId: "run-0", Limits: &pb.Limits{MaxSteps: int32(step)}})
			resumed := time.Now()
			if err := cmp.Or(err, finishedAt(reply.GetRun(), step)); err != nil {
				return err
			}
			if _, err := s.GetPrompt(ctx, &pb.GetPromptRequest{RunId: "run-0", Step: int32(step)}); err != nil {
				return err
			}
			resumes, prompts = append(resumes, resumed.Sub(began)), append(prompts, time.Since(resumed))
		}
		return nil
	})
	if err != nil {
		return medians, err
	}
	_, err = b.mock.expect(w.steps + visits)
	return [2]float64{medianOf(resumes, millis), medianOf(prompts, millis)}, err
}
