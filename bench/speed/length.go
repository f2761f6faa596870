//go:build linux

package main

import (
	"cmp"
	"context"
	"time"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func (b *bench) tenTimesLonger() error {
	lineval, longer := b.ours(), workB
	longer.steps *= 10
	costs, err := b.medians(entry{"B, taking turns with the next", lineval, workB}, entry{"B at 10,000 steps", lineval, longer})
	if err != nil {
		return err
	}
	ratio := costs[1].cpuMillis / costs[0].cpuMillis
	b.report.add("B at 10,000 steps: CPU for a step", "%.2f× that at 1,000", ratio)
	b.report.add("B at 10,000 steps: memory", "%s, against %s at 1,000", mebibytes(costs[1].peakBytes), mebibytes(costs[0].peakBytes))

	short, long := &revisited{work: workB}, &revisited{work: longer}
	if err := b.revisit(short, long); err != nil {
		return err
	}
	for i, name := range []string{"resuming", "GetPrompt"} {
		before, after := medianOf(short.times[i], millis), medianOf(long.times[i], millis)
		b.report.add("B at 10,000 steps: "+name, "%.2f ms, against %.2f at 1,000", after, before)
	}
	return nil
}

// revisited is a finished run, and how long it took to resume it and to read its prompts.
type revisited struct {
	work
	database string
	times    [2][]time.Duration
}

// revisit finishes two runs, starts their servers again, and visits them in turn.
func (b *bench) revisit(first, second *revisited) (err error) {
	const visits = 100 // enough to span several compactions
	url, calls := b.mock.url+"/v1", first.steps+second.steps+2*visits
	for _, r := range []*revisited{first, second} {
		if r.database, err = b.newDatabase(); err != nil {
			return err
		}
		if _, err := b.withServer(r.database, url, r.evaluate); err != nil {
			return err
		}
	}
	_, err = b.withServer(first.database, url, func(_ context.Context, one *server) error {
		_, err := b.withServer(second.database, url, func(ctx context.Context, other *server) error {
			for range visits {
				if err := cmp.Or(first.visit(ctx, one), second.visit(ctx, other)); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	})
	if err == nil {
		_, err = b.mock.expect(calls)
	}
	return err
}

// visit resumes the run for one step, and reads that step's prompt.
func (r *revisited) visit(ctx context.Context, s *server) error {
	r.steps++
	began := time.Now()
	reply, err := s.ResumeRun(ctx, &pb.ResumeRunRequest{RunId: "run-0", Limits: &pb.Limits{MaxSteps: int32(r.steps)}})
	resumed := time.Now()
	if err := cmp.Or(err, finishedAt(reply.GetRun(), r.steps)); err != nil {
		return err
	}
	_, err = s.GetPrompt(ctx, &pb.GetPromptRequest{RunId: "run-0", Step: int32(r.steps)})
	r.times[0], r.times[1] = append(r.times[0], resumed.Sub(began)), append(r.times[1], time.Since(resumed))
	return err
}
