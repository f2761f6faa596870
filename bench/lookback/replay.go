package main

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/lineval/lineval/bench/internal/corpus"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
	"github.com/lineval/lineval/strategies/distill"
)

func strategyNamed(name string) *pb.ContextStrategy {
	switch name {
	case "window":
		return &pb.ContextStrategy{Kind: &pb.ContextStrategy_Window{Window: &pb.WindowContext{}}}
	case "mask":
		return &pb.ContextStrategy{Kind: &pb.ContextStrategy_Mask{Mask: &pb.MaskContext{}}}
	}
	return &pb.ContextStrategy{Kind: &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{}}}
}

// withRoom is a strategy with its defaults, and a budget of the input and room more characters.
func withRoom(name string, t *corpus.Transcript, room int) *pb.ContextStrategy {
	strategy := strategyNamed(name)
	strategy.Tokenizer, strategy.TokenBudget = "chars", int32(utf8.RuneCountInString(t.Input)+room)
	return strategy
}

// replay runs a transcript as a script eval with script feedback, and visits
// each step's prompt. Steps count from 0 here.
func replay(t *corpus.Transcript, strategy *pb.ContextStrategy, visit func(step int, fitted strategies.Fitted)) error {
	history, err := strategies.NewHistory(t.Spec(strategy))
	if err != nil {
		return fmt.Errorf("%s: %w", t.ID, err)
	}
	for i := range t.Outputs {
		ask := strategies.Ask{Step: int32(i + 1)}
		fitted, err := history.Fit(ask)
		for err == nil && fitted.Need != nil {
			view, failure := distill.Offline(fitted.Need.Distill)
			history.Supply(strategies.Result{Distilled: view, Err: failure})
			fitted, err = history.Fit(ask)
		}
		if err == nil && fitted.Prompt.GetTokenCount() > strategy.GetTokenBudget() {
			err = fmt.Errorf("the prompt has %d tokens", fitted.Prompt.GetTokenCount())
		}
		if err != nil {
			return fmt.Errorf("%s, step %d: %w", t.ID, ask.Step, err)
		}
		visit(i, fitted)
		history.Append(ask.Step, pb.Role_ROLE_OUTPUT, t.Outputs[i])
		history.Append(ask.Step, pb.Role_ROLE_FEEDBACK, t.Feedback[i])
	}
	return nil
}

func printPrompts(transcripts []*corpus.Transcript, at int) error {
	for _, t := range transcripts {
		err := replay(t, withRoom("distance", t, rooms[0]), func(step int, fitted strategies.Fitted) {
			if step+1 != at {
				return
			}
			fmt.Printf("======== %s\n", t.ID)
			for _, m := range fitted.Prompt.GetMessages() {
				text := m.GetContent()
				if len(text) >= len(t.Input) && text[:len(t.Input)] == t.Input {
					text = "(the input)" + text[len(t.Input):]
				}
				fmt.Printf("-------- %s\n%s\n", m.GetRole(), text)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func printCosts(transcripts []*corpus.Transcript, budget int) error {
	strategy := strategyNamed("distance")
	strategy.TokenBudget = int32(budget)
	var steps, compactions, largest, noteBytes int
	var plain, compacting time.Duration
	for _, t := range transcripts {
		last := time.Now()
		err := replay(t, strategy, func(_ int, fitted strategies.Fitted) {
			steps, noteBytes, largest = steps+1, noteBytes+len(fitted.Note), max(largest, int(fitted.Prompt.GetTokenCount()))
			if fitted.Compacted {
				compactions++
				compacting += time.Since(last)
			} else {
				plain += time.Since(last)
			}
			last = time.Now()
		})
		if err != nil {
			return err
		}
	}
	fmt.Printf("%d transcripts, %d steps, %d compactions; the largest prompt has %d tokens; notes take %d bytes a step\n",
		len(transcripts), steps, compactions, largest, noteBytes/steps)
	fmt.Printf("a step that compacts takes %v, and any other %v\n",
		(compacting / time.Duration(max(compactions, 1))).Round(time.Microsecond), (plain / time.Duration(steps-compactions)).Round(time.Microsecond))
	return nil
}
