package view

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/lineval/lineval/internal/text/split"
)

// Matcher returns the test for a user's pattern. One that doesn't compile is
// plain text. A unit matches as it stands, or without its colour codes and "\r".
// The test is for one goroutine.
func Matcher(pattern string) func(unit string) bool {
	matches := func(unit string) bool { return strings.Contains(unit, pattern) }
	if compiled, err := regexp.Compile(pattern); err == nil && regexp.QuoteMeta(pattern) != pattern {
		matches = compiled.MatchString
	}
	var terminal split.Terminal
	return func(unit string) bool {
		if matches(unit) {
			return true
		}
		plain := terminal.Show(unit, plainLimit)
		return len(plain) != len(unit) && matches(plain)
	}
}

// Finder returns a search for the byte ranges that a user's pattern matches, read as Matcher reads it.
func Finder(pattern string) func(unit string) [][]int {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		compiled = regexp.MustCompile(regexp.QuoteMeta(split.Valid(pattern)))
	}
	return func(unit string) [][]int { return compiled.FindAllStringIndex(unit, mostPicks) }
}

// withKeep returns the selection with the units that match `keep` added. Only
// the size of a reply limits them, and there they come before the chosen ones.
func (s *selection) withKeep() *selection {
	j := s.job
	if j.req.GetKeep() == "" {
		return s
	}
	all := j.newSelection()
	all.warnings = s.warnings
	all.addMatches(Matcher(j.req.GetKeep()))
	if len(all.picks) == 0 {
		return s
	}
	for _, p := range s.picks {
		if !all.has(p.number) {
			all.add(p)
		}
	}
	wanted := len(all.picks)
	all.settle(cost{unlimited, unlimited, maxViewBytes}, 0)
	if len(all.picks) < wanted {
		all.warn(replyWarning)
	}
	if !all.spent.within(j.limits()) {
		all.warn(fmt.Sprintf("the %ss that match keep take the view past its budget", j.Text.Noun()))
	}
	return all
}

func (s *selection) addMatches(matches func(string) bool) {
	j := s.job
	for n, unit := range j.Text.Range(j.First, j.Last) {
		if !matches(unit) {
			continue
		}
		parents, _ := j.missingParents(n, s.has, unlimited)
		for _, unit := range append(parents, n) {
			if !s.has(unit) && !s.addKept(unit) {
				return
			}
		}
	}
}

// addKept adds a unit, or as much of it as the reply holds, and reports whether there is room for more.
func (s *selection) addKept(n int) bool {
	const leastRoom = 1 << 10
	j := s.job
	text, room := j.plain(j.Text.Unit(n)), maxViewBytes-s.spent.bytes-s.marker.bytes
	if len(s.picks) == mostPicks {
		room = 0
	}
	if len(text) < room {
		if shown := split.Valid(text); len(shown) < room {
			s.add(pick{number: n, text: shown})
			return true
		}
	}
	s.warn(replyWarning)
	if room < leastRoom {
		return false
	}
	if part, ok := s.part(n, cost{1, j.limits().tokens, room / 2}); ok {
		s.add(part)
	}
	return true
}
