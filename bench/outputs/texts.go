package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// reading is what a text's lines are, counted from 0.
type reading struct {
	// parents has the lines that must be shown with each.
	parents map[int][]int
	changed []int
	// topics has, for each file, commit, directory, function or section, the lines that name it.
	topics map[string][]int
}

func newReading() reading { return reading{parents: map[int][]int{}, topics: map[string][]int{}} }

func (r reading) addTopic(n int) { r.topics[fmt.Sprint(n)] = []int{n} }

func printTexts(kinds []kind, misses bool) error {
	fmt.Println("| Output | Texts | Lines without their parents | Files, commits, functions or sections named | Changed lines kept |\n|---|--:|---|---|---|")
	for _, k := range kinds {
		var orphans, topics, changed tally
		for _, text := range k.texts {
			lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
			if len(lines) <= budgetLines {
				continue
			}
			shown, err := excerpts(text, "")
			if err != nil {
				return err
			}
			r := k.read(lines)
			orphans.add(func(method int) float64 { return float64(len(r.orphans(shown[method], lines))) })
			if lost := r.orphans(shown[0], lines); misses && len(lost) > 0 {
				fmt.Printf("line %d has no parent: %.80q, in %.80q\n", lost[0]+1, lines[lost[0]], text)
			}
			if len(r.topics) > 0 {
				topics.add(func(method int) float64 { return r.named(shown[method]) })
			}
			if len(r.changed) > 0 {
				changed.add(func(method int) float64 { return float64(shown[method].count(r.changed)) / float64(len(r.changed)) })
			}
		}
		fmt.Printf("| %s | %d | %s | %s | %s |\n", k.name, orphans.cases, orphans.sum(), topics.mean(), changed.mean())
	}
	return nil
}

func (e excerpt) count(lines []int) (shown int) {
	for _, n := range lines {
		if e.shown[n] {
			shown++
		}
	}
	return shown
}

func (r reading) orphans(e excerpt, lines []string) (orphans []int) {
	for n, line := range lines {
		if e.shown[n] && strings.TrimSpace(numberPrefix.ReplaceAllString(line, "")) != "" && e.count(r.parents[n]) < len(r.parents[n]) {
			orphans = append(orphans, n)
		}
	}
	return orphans
}

func (r reading) named(e excerpt) (share float64) {
	for _, lines := range r.topics {
		share += float64(min(1, e.count(lines))) / float64(len(r.topics))
	}
	return share
}

var (
	numberPrefix = regexp.MustCompile(`^ +\d+→`)
	matchLine    = regexp.MustCompile(`^([^: ]+):\d+:`)
	heading      = regexp.MustCompile(`^#{1,6} `)
)

func readGit(lines []string) reading {
	r := newReading()
	var commit, file, hunk []int
	for n, line := range lines {
		switch {
		case strings.HasPrefix(line, "commit "):
			commit, file, hunk = []int{n}, nil, nil
		case len(commit) == 1 && strings.HasPrefix(line, "    "):
			r.parents[commit[0]], commit = []int{n}, append(commit, n) // A hash and its subject need each other.
			r.addTopic(n)
		case strings.HasPrefix(line, "diff --"):
			file, hunk = []int{n}, nil
			r.addTopic(n)
		case strings.HasPrefix(line, "@@"):
			hunk = []int{n}
		case hunk != nil && (strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-")):
			r.changed = append(r.changed, n)
		}
		r.parents[n] = append(append(append(r.parents[n], commit...), file...), hunk...)
	}
	return r
}

func readSearch(lines []string) reading {
	r := newReading()
	for n, line := range lines {
		if match := matchLine.FindStringSubmatch(line); match != nil {
			r.topics[match[1]] = append(r.topics[match[1]], n)
		}
	}
	return r
}

func readListing(lines []string) reading {
	r, directory := newReading(), 0
	for n, line := range lines {
		if strings.HasSuffix(line, ":") {
			directory = n
			r.addTopic(n)
		}
		r.parents[n] = []int{directory}
	}
	return r
}

// readGo relies on gofmt: a function runs from "func" at the margin to "}" there.
func readGo(lines []string) reading {
	r := newReading()
	var function []int
	for n, line := range lines {
		line = numberPrefix.ReplaceAllString(line, "")
		if strings.HasPrefix(line, "func ") {
			r.addTopic(n)
			if function = nil; strings.HasSuffix(line, "{") || strings.HasSuffix(line, "(") || strings.HasSuffix(line, ",") {
				function = []int{n}
			}
		}
		if r.parents[n] = function; line == "}" {
			function = nil
		}
	}
	return r
}

func readMarkdown(lines []string) reading {
	r, fenced := newReading(), false
	var section []int
	for n, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced = !fenced
		}
		if !fenced && heading.MatchString(line) {
			section = []int{n}
			r.addTopic(n)
		}
		r.parents[n] = section
	}
	return r
}

// readIndentedJSON reads go list's packages: a line needs the brackets around it, and its package's name and path.
func readIndentedJSON(lines []string) reading {
	r := newReading()
	var open []int
	name, path := 0, 0
	for n, line := range lines {
		if line == "{" {
			find := func(key string) int {
				return n + slices.IndexFunc(lines[n:], func(line string) bool { return strings.HasPrefix(line, key) })
			}
			name, path = find("\t\"Name\""), find("\t\"ImportPath\"")
			r.addTopic(name)
		}
		if r.parents[n] = append([]int(nil), open...); len(open) > 0 && n != name {
			r.parents[n] = append(r.parents[n], name, path)
		}
		if strings.HasSuffix(line, "{") || strings.HasSuffix(line, "[") {
			open = append(open, n)
		} else if closer := strings.Trim(line, "\t,"); closer == "}" || closer == "]" {
			open = open[:len(open)-1]
		}
	}
	return r
}
