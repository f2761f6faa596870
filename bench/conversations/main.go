// Command conversations measures and checks the fitting of message lists on real
// histories. `lineval estimate` gives the figures for agents.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/lineval/lineval/bench/internal/corpus"
	"github.com/lineval/lineval/internal/chat/logs"
)

func main() {
	data := flag.String("data", "", "an archive of histories, or a folder that it was unpacked into")
	only := flag.String("only", "", "use only the files whose path starts with one of these, parted by commas")
	room := flag.Int("room", 8000, "the tokens beside the head")
	flag.Parse()
	files, err := corpus.Files(*data)
	maps.DeleteFunc(files, func(name, _ string) bool {
		return !slices.ContainsFunc(strings.Split(*only, ","), func(start string) bool { return strings.HasPrefix(name, start) })
	})
	var all []history
	if err == nil {
		all, err = read(files)
	}
	switch job := flag.Arg(0); {
	case err != nil:
	case job == "evidence":
		err = printEvidence(all, *room, givenQuestions)
	case job == "short-turns":
		err = printEvidence(all, *room, shortTurns)
	case job == "check":
		err = checkAll(all)
	case job == "show":
		err = printPrompts(all, *room)
	case job == "costs":
		err = printCosts(all, *room)
	default:
		err = errors.New("name a job after the flags: evidence, short-turns, check, show or costs")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "conversations:", err)
		os.Exit(1)
	}
}

// history is a conversation, with its file's name and text.
type history struct {
	logs.Log
	name, text string
}

// opening is enough of the history to count its head.
func (h history) opening() logs.Log {
	const messages = 6
	h.Messages = h.Messages[:min(messages, len(h.Messages))]
	return h.Log
}

func read(files map[string]string) (all []history, err error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		found, err := logs.Read([]byte(files[name]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, log := range found {
			all = append(all, history{log, name, files[name]})
		}
	}
	if len(all) == 0 {
		return nil, errors.New("there are no such histories")
	}
	return all, nil
}
