//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lineval/lineval/client"
)

const (
	shortHistory, longHistory = 100_000, 1_000_000
	// laterTurns are measured after each history. They are the same steps whatever its length.
	laterTurns = 200
)

// longTurn is the mean of the turns that didn't compact, in the proxy and in one that only runs json.Valid.
type longTurn struct {
	cpu, bareCPU, megabytes float64
	// stored is the database's size over that of the last request.
	stored float64
}

func (b *bench) longProxiedTurns(all []agentLog) error {
	steps := stepsOf(all)
	for _, budget := range []int{agentBudget, 2 * longHistory} {
		var turns [2]longTurn
		for i, tokens := range []int{shortHistory, longHistory} {
			l, tail := longLog("0", steps, 0, tokens, laterTurns/4)
			var err error
			if turns[i], err = b.longTurn(l, tail, budget); err != nil {
				return err
			}
		}
		short, long := turns[0], turns[1]
		b.report.add(fmt.Sprintf("A proxied turn that doesn't compact, after 1,000,000 tokens, at a budget of %d", budget),
			"%.1f ms of CPU (%.2f× `json.Valid`'s), or %.1f ms for each MB of request, against %.1f after 100,000; the database is %.2f× the history",
			long.cpu, long.cpu/long.bareCPU, long.cpu/long.megabytes, short.cpu/short.megabytes, long.stored)
	}
	return nil
}

func (b *bench) longTurn(l agentLog, tail, budget int) (mean longTurn, err error) {
	upstream := newProvider()
	defer upstream.Close()
	ours, err := b.ourProxy(upstream.URL, budget)
	if err != nil {
		return mean, err
	}
	defer ours.stop()
	bare, err := b.validProxy(upstream.URL)
	if err != nil {
		return mean, err
	}
	defer bare.stop()
	fitted, whole, size, turns := &dialogue{agentLog: l}, &dialogue{agentLog: l}, 0.0, 0.0
	for _, at := range l.replies(tail) {
		before, bareBefore := ours.cpuSoFar(), bare.cpuSoFar()
		if _, err := upstream.ask(ours.url, fitted, at); err != nil {
			return mean, err
		}
		if _, err := upstream.ask(bare.url, whole, at); err != nil {
			return mean, err
		}
		if size = float64(len(fitted.body(at))); at > tail && !fitted.changedPrefix() {
			mean.cpu, mean.bareCPU = mean.cpu+millis(ours.cpuSoFar()-before), mean.bareCPU+millis(bare.cpuSoFar()-bareBefore)
			mean.megabytes, turns = mean.megabytes+size/1e6, turns+1
		}
	}
	ours.stop()
	return longTurn{mean.cpu / turns, mean.bareCPU / turns, mean.megabytes / turns, float64(sizeOf(ours.database)) / size}, nil
}

// recordedTurn is the server's mean CPU in milliseconds, over all turns and over those that didn't compact.
type recordedTurn struct{ all, plain float64 }

func (b *bench) recordedTurns(all []agentLog) error {
	steps := stepsOf(all)
	var means [3]recordedTurn
	for i, tokens := range []int{shortHistory, longHistory, 2 * longHistory} {
		l, tail := longLog("0", steps, 0, tokens, laterTurns)
		database, err := b.newDatabase()
		if err != nil {
			return err
		}
		if _, err := b.withServer(database, b.mock.url, func(ctx context.Context, s *server) (err error) {
			means[i], err = recordLoop(ctx, s, l, tail)
			return err
		}); err != nil {
			return err
		}
	}
	b.report.add("A recorded loop's turn after 100,000, 1,000,000 and 2,000,000 tokens: the server's CPU",
		"%.1f, %.1f and %.1f ms if it doesn't compact; %.1f, %.1f and %.1f ms with compactions",
		means[0].plain, means[1].plain, means[2].plain, means[0].all, means[1].all, means[2].all)
	return nil
}

// recordLoop measures the turns after the one at tail, which takes all the history before it.
func recordLoop(ctx context.Context, s *server, l agentLog, tail int) (mean recordedTurn, err error) {
	c, err := client.Dial(s.address)
	if err != nil {
		return mean, err
	}
	defer c.Close()
	loop := client.Record[json.RawMessage](c, agentBudget, &client.RecordOptions{Tools: []json.RawMessage{json.RawMessage(l.Tools[0])}})
	added, turns, plainTurns := 0, 0.0, 0.0
	for _, at := range l.replies(tail) {
		for ; added < at; added++ {
			loop.Add(json.RawMessage(l.Messages[added].Raw))
		}
		before := s.cpuSoFar()
		_, fitted, err := loop.Fit(ctx)
		if err != nil {
			return mean, err
		} else if at == tail {
			continue
		}
		taken := millis(s.cpuSoFar() - before)
		if mean.all, turns = mean.all+taken, turns+1; !fitted.GetCompacted() {
			mean.plain, plainTurns = mean.plain+taken, plainTurns+1
		}
	}
	return recordedTurn{mean.all / turns, mean.plain / plainTurns}, nil
}

func (b *bench) manyStreams(all []agentLog) error {
	const streams, turns = 500, 4
	steps, upstream := stepsOf(all), newProvider()
	defer upstream.Close()
	p, err := b.withinBudget(upstream.URL)
	if err != nil {
		return err
	}
	defer p.stop()

	l, tail := longLog("alone", steps, 0, shortHistory, laterTurns/4)
	alone, delays := &dialogue{agentLog: l, streamed: true}, []time.Duration{}
	for _, at := range l.replies(tail) {
		delay, err := upstream.ask(p.url, alone, at)
		if err != nil {
			return err
		}
		delays = append(delays, delay)
	}
	b.report.add("One proxied stream, after 100,000 tokens: the delay of its first byte",
		"%.1f ms at the median, and %.0f ms when the proxy first sees the history", medianOf(delays, millis), millis(delays[0]))

	// Each turn's streams stay open until all of them have begun.
	var open [turns]sync.WaitGroup
	var dialogues []func() error
	for turn := range turns {
		open[turn].Add(streams)
	}
	for i := range streams {
		d := &dialogue{name: strconv.Itoa(i), streamed: true}
		l, tail := longLog(d.name, steps, i*len(steps)/streams, shortHistory, turns)
		var begun atomic.Int32
		d.agentLog, d.midStream = l, func() {
			all := &open[begun.Add(1)-1]
			all.Done()
			all.Wait()
		}
		dialogues = append(dialogues, func() (err error) {
			for _, at := range l.replies(tail) {
				if _, err = upstream.ask(p.url, d, at); err != nil {
					break
				}
			}
			for begun.Load() < turns {
				open[begun.Add(1)-1].Done()
			}
			return err
		})
	}
	var group errgroup.Group
	before := p.cpuSoFar()
	for _, converse := range dialogues {
		group.Go(converse)
	}
	if err := group.Wait(); err != nil {
		return err
	}
	cpu := p.cpuSoFar() - before
	b.report.add("500 proxied streams at once, for 4 turns after 100,000 tokens that are new to the proxy",
		"%s, none failed, %.0f s of CPU", mebibytes(float64(p.stop().peakBytes)), cpu.Seconds())
	return nil
}
