//go:build linux

package main

import (
	"fmt"
	"log"
	"time"

	"github.com/lineval/lineval/internal/compress/estimate"
)

const agentBudget = 32_000

// replayed is what a proxy took and gave over all the logs.
type replayed struct {
	*proxy
	turns, overBudget int
	cpu               time.Duration
	estimate.Result
}

func (r replayed) perTurn() float64 { return millis(r.cpu) / float64(r.turns) }

type proxyStarter func(upstream string) (*proxy, error)

// replayThrough sends each log through each proxy in turn, so that all meet the same load on the machine.
func replayThrough(all []agentLog, streamed bool, starters ...proxyStarter) ([]replayed, error) {
	upstream := newProvider()
	defer upstream.Close()
	results := make([]replayed, len(starters))
	for i, start := range starters {
		p, err := start(upstream.URL)
		if err != nil {
			return nil, err
		}
		defer p.stop()
		// The first calls load what a program puts off loading.
		warm := &dialogue{streamed: streamed}
		warm.agentLog, _ = longLog("0", stepsOf(all[:1]), 0, 0, 3)
		for _, at := range warm.replies(0) {
			if _, err := upstream.ask(p.url, warm, at); err != nil {
				return nil, fmt.Errorf("%s: %w", p.name, err)
			}
		}
		results[i].proxy = p
	}
	for n, l := range all {
		replay, err := estimate.New(l.Log, estimate.UsualPrice)
		if err != nil {
			return nil, err
		}
		for i := range results {
			if err := results[i].add(upstream, replay, &dialogue{agentLog: l, streamed: streamed}); err != nil {
				return nil, fmt.Errorf("%s, log %d: %w", results[i].name, n+1, err)
			}
		}
		if (n+1)%10 == 0 {
			log.Printf("replayed %d of %d logs", n+1, len(all))
		}
	}
	return results, nil
}

func (r *replayed) add(upstream *provider, replay *estimate.Replay, d *dialogue) error {
	before := r.cpuSoFar()
	for _, at := range replay.Replies() {
		if _, err := upstream.ask(r.url, d, at); err != nil {
			return err
		}
	}
	r.cpu, r.turns = r.cpu+r.cpuSoFar()-before, r.turns+len(d.prompts)
	r.Add(replay.Score(d.prompts, agentBudget))
	for _, prompt := range d.prompts {
		if prompt.Tokens > agentBudget {
			r.overBudget++
		}
	}
	return nil
}

func (b *bench) withinBudget(upstream string) (*proxy, error) {
	return b.ourProxy(upstream, agentBudget)
}

func (b *bench) proxiedTurns(all []agentLog) error {
	for _, way := range []string{"whole", "streamed"} {
		results, err := replayThrough(all, way == "streamed", b.withinBudget, b.validProxy)
		if err != nil {
			return err
		}
		ours, bare := results[0].perTurn(), results[1].perTurn()
		b.report.add(fmt.Sprintf("The proxy, on %d turns of a coding agent, with %s replies: CPU for a turn", results[0].turns, way),
			"%.2f× a proxy that only runs `json.Valid` (%.2f ms, against %.2f)", ours/bare, ours, bare)
	}
	return nil
}

func (b *bench) otherProxies(all []agentLog) error {
	results, err := replayThrough(all, false, b.validProxy, b.withinBudget, b.liteLLM,
		func(upstream string) (*proxy, error) { return b.headroom(upstream, "cache") },
		func(upstream string) (*proxy, error) { return b.headroom(upstream, "token") })
	if err != nil {
		return err
	}
	whole, ours := results[0], results[1]
	for _, r := range results[1:] {
		b.report.add("The same turns beside other proxies: "+r.name,
			"%.1f ms of CPU a turn (%.1f× lineval's), bill %.2f, whole calls %.2f, %d prompts over 32,000 tokens",
			r.perTurn(), r.perTurn()/ours.perTurn(), r.Bill/whole.Bill, float64(r.Calls.Shown)/float64(r.Calls.Needed), r.overBudget)
	}
	return nil
}
