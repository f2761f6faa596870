package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/lineval/lineval/bench/internal/corpus"
	"github.com/lineval/lineval/strategies"
)

var rooms = []int{8000, 16000}

// isName reports whether a word is an identifier with an underscore or a
// change from lower to upper case.
func isName(word string) bool {
	if len(word) < 4 || word[0] <= '9' {
		return false
	}
	for i := range len(word) {
		if word[i] == '_' || i > 0 && word[i-1] >= 'a' && word[i] >= 'A' && word[i] <= 'Z' {
			return true
		}
	}
	return false
}

func partsWords(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

type set map[string]bool

// mentions are the names and the lines of a text.
type mentions [2]set

func mentionsOf(text string) mentions {
	m := mentions{set{}, set{}}
	for name := range strings.FieldsFuncSeq(text, partsWords) {
		if isName(name) {
			m[0][name] = true
		}
	}
	for line := range strings.SplitSeq(text, "\n") {
		if line = strings.TrimSpace(line); utf8.RuneCountInString(line) >= 20 {
			m[1][line] = true
		}
	}
	return m
}

// lookBacks returns what each output repeats from an earlier item, and not from the input.
func lookBacks(t *corpus.Transcript) []mentions {
	input, earlier := mentionsOf(t.Input), mentionsOf("")
	all := make([]mentions, len(t.Outputs))
	for i, output := range t.Outputs {
		said, heard := mentionsOf(output), mentionsOf(t.Feedback[i])
		for kind := range said {
			all[i][kind] = maps.Clone(said[kind])
			maps.DeleteFunc(all[i][kind], func(text string, _ bool) bool { return !earlier[kind][text] || input[kind][text] })
			maps.Copy(earlier[kind], said[kind])
			maps.Copy(earlier[kind], heard[kind])
		}
	}
	return all
}

// shows reports whether a prompt has a name as a whole identifier, or a line as a whole line.
func shows(prompt, text string, kind int) bool {
	for at := 0; ; at++ {
		found := strings.Index(prompt[at:], text)
		if found < 0 {
			return false
		}
		at += found
		line := prompt[strings.LastIndexByte(prompt[:at], '\n')+1:]
		if line, _, _ = strings.Cut(line, "\n"); mentionsOf(line)[kind][text] {
			return true
		}
	}
}

// score holds, for names, lines and reused characters, how many of how many.
type score [3]struct{ hit, of int }

func (s *score) add(more score) {
	for i := range s {
		s[i].hit, s[i].of = s[i].hit+more[i].hit, s[i].of+more[i].of
	}
}

func (s score) String() string {
	share := func(i int) float64 { return float64(s[i].hit) / float64(max(s[i].of, 1)) }
	return fmt.Sprintf("%.3f / %.3f / %.3f", share(0), share(1), share(2))
}

// measure scores the steps at which the whole history no longer fits.
func measure(t *corpus.Transcript, wanted []mentions, strategy string, room int) (s score, err error) {
	whole, before := 0, ""
	err = replay(t, withRoom(strategy, t, room), func(step int, fitted strategies.Fitted) {
		var texts []string
		for _, m := range fitted.Prompt.GetMessages() {
			texts = append(texts, m.GetContent())
		}
		prompt := strings.Join(texts, "\n")[len(t.Input):]
		if whole > room {
			for kind, texts := range wanted[step] {
				for text := range texts {
					if s[kind].of++; shows(prompt, text, kind) {
						s[kind].hit++
					}
				}
			}
			s[2].hit += utf8.RuneCountInString(sharedStart(before, prompt))
			s[2].of += utf8.RuneCountInString(prompt)
		}
		whole += utf8.RuneCountInString(t.Outputs[step]) + utf8.RuneCountInString(t.Feedback[step])
		before = prompt
	})
	return s, err
}

func sharedStart(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return strings.ToValidUTF8(b[:n], "")
}

func printRecall(transcripts []*corpus.Transcript, baselines bool) error {
	wanted := make([][]mentions, len(transcripts))
	for i, t := range transcripts {
		wanted[i] = lookBacks(t)
	}
	names := []string{"distance"}
	if baselines {
		names = []string{"window", "mask", "distance"}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "names / lines / reuse\ttranscripts\t%d characters of room\t%d\n", rooms[0], rooms[1])
	for _, name := range names {
		// The scores of all the transcripts are under "".
		scores := map[string][2]score{}
		for i, t := range transcripts {
			for r, room := range rooms {
				s, err := measure(t, wanted[i], name, room)
				if err != nil {
					return err
				}
				for _, group := range []string{"", t.Repository()} {
					sums := scores[group]
					sums[r].add(s)
					scores[group] = sums
				}
			}
		}
		for _, group := range slices.Sorted(maps.Keys(scores)) {
			if group == "" {
				fmt.Fprintf(table, "%s\tall %d\t%v\t%v\n", name, len(transcripts), scores[group][0], scores[group][1])
			} else if len(scores) > 2 {
				fmt.Fprintf(table, "\t%s\t%v\t%v\n", group, scores[group][0], scores[group][1])
			}
		}
	}
	return table.Flush()
}
