// Package tasks makes long-horizon problems from a seed. A sample's `messages`
// var is a JSON array for script feedback: the reports, then the question, then
// End, which the spec stops on.
package tasks

import (
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// End is the feedback to the answer.
const End = "END"

// Options size a data set. The same options always give the same samples.
type Options struct {
	Seed    uint64
	Samples int
	// Reports is how many messages come before the question.
	Reports int
	// Filler is how many lines that don't matter each report has.
	Filler int
}

// Names lists the tasks.
func Names() []string { return []string{"key-recall", "running-sum"} }

// A problem is a sample before filler is added. Its facts go one to a report,
// and an empty one means none.
type problem struct {
	input, question, target string
	facts                   []string
}

// Generate returns a task's samples. Asking for more keeps the earlier ones as they were.
func Generate(task string, o Options) (iter.Seq[*pb.Sample], error) {
	newProblem, known := map[string]func(*rand.Rand, int) problem{"key-recall": keyRecall, "running-sum": runningSum}[task]
	switch {
	case !known:
		return nil, fmt.Errorf("no task is named %q; the tasks are %s", task, strings.Join(Names(), " and "))
	case o.Samples < 1:
		return nil, fmt.Errorf("samples must be at least 1, not %d", o.Samples)
	case o.Reports < 1 || o.Reports > 10_000:
		return nil, fmt.Errorf("reports must be from 1 to 10,000, not %d", o.Reports)
	case o.Filler < 1 || o.Filler > 1000:
		return nil, fmt.Errorf("filler must be from 1 to 1,000 lines, not %d", o.Filler)
	}
	return func(yield func(*pb.Sample) bool) {
		for i := range o.Samples {
			r := rand.New(rand.NewPCG(o.Seed, uint64(i)))
			p := newProblem(r, o.Reports)
			sample := &pb.Sample{
				Id:     strconv.Itoa(i + 1),
				Input:  p.input,
				Target: p.target,
				Vars:   map[string]string{"messages": p.messages(r, o.Filler)},
			}
			if !yield(sample) {
				return
			}
		}
	}, nil
}

func (p problem) messages(r *rand.Rand, filler int) string {
	messages := make([]string, 0, len(p.facts)+2)
	for i, fact := range p.facts {
		lines := []string{fmt.Sprintf("Report %d", i+1)}
		factAt := r.IntN(filler + 1)
		for line := range filler + 1 {
			switch {
			case line != factAt:
				lines = append(lines, fillerLine(r))
			case fact != "":
				lines = append(lines, fact)
			}
		}
		messages = append(messages, strings.Join(lines, "\n"))
	}
	encoded, _ := json.Marshal(append(messages, p.question, End)) // Strings always encode.
	return string(encoded)
}

// keyRecall gives up to three codes in the first half of the reports, and asks
// for one. Which one can't be known until the question.
func keyRecall(r *rand.Rand, reports int) problem {
	p := problem{
		input: "You will get a depot's reports, one at a time. A few give the code of a locker. " +
			"Reply briefly to each. The last message asks for one of the codes: reply with that code alone.",
		facts: make([]string, reports),
	}
	lockers := strings.Fields("amber birch cobalt delta ember fjord garnet hazel indigo juniper")
	names, places := r.Perm(len(lockers)), r.Perm((reports+1)/2)
	for i, place := range places[:min(3, len(places))] {
		const letters = "ABCDEFGHJKLMNPQRSTUVWXYZ"
		code := fmt.Sprintf("%c%c-%04d", letters[r.IntN(len(letters))], letters[r.IntN(len(letters))], r.IntN(10_000))
		p.facts[place] = fmt.Sprintf("The code of locker %s is %s.", lockers[names[i]], code)
		if i == 0 {
			p.question, p.target = fmt.Sprintf("What is the code of locker %s?", lockers[names[i]]), code
		}
	}
	return p
}

// runningSum changes a total in every report, so every one of them matters,
// unless the model carries the total forward.
func runningSum(r *rand.Rand, reports int) problem {
	total := 100 + r.IntN(900)
	p := problem{
		input: fmt.Sprintf("A depot holds %d crates. You will get its reports, one at a time, and each says how many crates came in or went out. "+
			"Reply briefly to each. The last message asks how many crates there are: reply with that number alone.", total),
		question: "How many crates does the depot hold now?",
	}
	for range reports {
		change := 2 + r.IntN(98)
		if r.IntN(2) == 0 && change <= total {
			total -= change
			p.facts = append(p.facts, fmt.Sprintf("%d crates went out.", change))
		} else {
			total += change
			p.facts = append(p.facts, fmt.Sprintf("%d crates came in.", change))
		}
	}
	p.target = strconv.Itoa(total)
	return p
}

// fillerLine has numbers and tags of its own, so that neither marks a fact out.
func fillerLine(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	return fmt.Sprintf("%s %c%d %s %s.",
		pick("Forklift", "Conveyor", "Scanner", "Gate", "Truck", "Freezer", "Ramp", "Printer"),
		'A'+r.IntN(26), 10+r.IntN(90),
		pick("was inspected", "was cleaned", "stood idle", "was repaired", "ran slowly", "was restarted"),
		pick("before noon", "after lunch", "overnight", "at the handover", "in the rain", fmt.Sprintf("for %d minutes", 5+r.IntN(50))))
}
