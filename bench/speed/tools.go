//go:build linux

package main

import (
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var (
	workC = work{runs: 100, steps: 20, parallel: 16, tool: "function"}
	workD = work{runs: 1, steps: 1000, parallel: 1, budget: 4000, tool: "function"}
)

// The schema is of plain values, so this can't fail.
var echoSchema, _ = structpb.NewStruct(map[string]any{
	"type": "object", "properties": map[string]any{"text": map[string]any{"type": "string"}}, "required": []any{"text"},
})

// tools are the bare loop's, by kind.
var tools = map[string][]*pb.Tool{
	"function": {{Name: "echo", Description: "Returns its text.", Parameters: echoSchema, Kind: &pb.Tool_Expression{Expression: "args.text"}}},
	"command":  {{Name: "echo", Description: "Returns its text.", Parameters: echoSchema, Kind: &pb.Tool_Command{Command: &pb.CommandEval{Argv: []string{"cat"}}}}},
}

func (b *bench) toolRuns() error {
	if _, err := b.compare("C", "A with a tool call in each step", workC); err != nil {
		return err
	}
	w := workC
	w.tool = "command"
	_, err := b.compare("C, by a command", "the tool is `cat`", w)
	return err
}

func (b *bench) oneLongToolRun() error {
	if _, err := b.compare("D", "B with a tool call in each step", workD); err != nil {
		return err
	}
	w := workD
	w.window = true
	_, err := b.compare("D, window", "with the strategy `window` in place of `distance`", w)
	return err
}

func (b *bench) hundredTimesLonger() error {
	lineval, longer := b.ours(), workD
	longer.steps *= 100
	// Each measurement takes over a minute.
	defer func(repeats int) { b.repeats = repeats }(b.repeats)
	b.repeats = min(b.repeats, 3)
	costs, err := b.medians(entry{"D, taking turns with the next", lineval, workD}, entry{"D at 100,000 steps", lineval, longer})
	if err != nil {
		return err
	}
	b.report.add("D at 100,000 steps: CPU for a step", "%.2f× that at 1,000", costs[1].cpuMillis/costs[0].cpuMillis)
	b.report.add("D at 100,000 steps: memory", "%s, against %s at 1,000", mebibytes(costs[1].peakBytes), mebibytes(costs[0].peakBytes))
	return nil
}
