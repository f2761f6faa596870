package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/estimate"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/text/tokens"
)

func textOf(messages []chat.Message) string {
	var text strings.Builder
	for _, m := range messages {
		fmt.Fprintf(&text, "-------- %s\n", m.Role)
		for p := range m.All() {
			if p.Text != "" {
				fmt.Fprintln(&text, strings.TrimPrefix(p.Name+" ", " ")+p.Text)
			}
		}
	}
	return text.String()
}

// eachPrompt visits a history's prompts under distance, with the time that each took.
func eachPrompt(h history, room int, visit func(conversation.Fitted, time.Duration)) error {
	replay, err := estimate.New(h.Log, estimate.UsualPrice)
	if err != nil {
		return err
	}
	last := time.Now()
	_, err = replay.Run(estimate.Strategies["distance"], replay.Head+room, func(fitted conversation.Fitted) {
		visit(fitted, time.Since(last))
		last = time.Now()
	})
	return err
}

// printPrompts prints a late prompt of each history, without its system messages.
func printPrompts(all []history, room int) error {
	for _, h := range all {
		var prompts [][]chat.Message
		err := eachPrompt(h, room, func(fitted conversation.Fitted, _ time.Duration) {
			if fitted.Changed {
				prompts = append(prompts, slices.DeleteFunc(slices.Clone(fitted.Messages), func(m chat.Message) bool { return m.Role == chat.System }))
			}
		})
		if err != nil {
			return err
		}
		if len(prompts) > 0 {
			fmt.Printf("======== %s\n%s", h.name, textOf(prompts[len(prompts)*2/3]))
		}
	}
	return nil
}

// markers are all that lineval writes, but for the tool and the arguments in a call's line.
var markers = regexp.MustCompile(`\[…[^\]\n]*\]|(?m)^\[#\d+ \w+\]?|</?quoted_history>|(?m)^(?:Excerpts of the|Recalled from) earlier steps.*`)

// printCosts prints what compactions take, and the markers' share of the room after them.
func printCosts(all []history, room int) error {
	counter, err := tokens.Get(tokens.Default)
	if err != nil {
		return err
	}
	var times []time.Duration
	var marked, most int
	for _, h := range all {
		err := eachPrompt(h, room, func(fitted conversation.Fitted, took time.Duration) {
			if fitted.Compacted {
				count := counter.Count(strings.Join(markers.FindAllString(textOf(fitted.Messages), -1), "\n"))
				times, marked, most = append(times, took), marked+count, max(most, count)
			}
		})
		if err != nil {
			return err
		}
	}
	if slices.Sort(times); len(times) == 0 {
		return fmt.Errorf("every history fits in %d tokens", room)
	}
	fmt.Printf("%d compactions: %v at the median, %v at most; markers take %.3f of the room, and %.3f at most\n", len(times),
		times[len(times)/2].Round(time.Microsecond), times[len(times)-1].Round(time.Microsecond),
		float64(marked)/float64(len(times)*room), float64(most)/float64(room))
	return nil
}
