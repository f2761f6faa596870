package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	replySize     = 400
	bytesPerToken = 4
	// No reply comes twice in one measurement, so storing each text once saves nothing.
	replyCount = 110_000
)

const vocabulary = `the to a of and in is that it for with this we on not as be now so if when from test file
function value error should because before after first then check call returns change fails passes line case
result input output query table index cache request handler parser model field method module option default
empty missing wrong expected found update remove create read write open close retry timeout limit order
column schema migration import package version branch commit build config path string number list record
second still again already only every other same next last new old small large simple nested optional`

// makeReplies returns seeded texts like an agent's: sentences, and now and then a command.
func makeReplies() []string {
	random := rand.New(rand.NewPCG(1, 1))
	words := strings.Fields(vocabulary)
	common := func() string { return words[random.IntN(1+random.IntN(len(words)))] }
	noun := func() string { return words[20+random.IntN(len(words)-20)] }
	replies := make([]string, replyCount)
	for i := range replies {
		var text strings.Builder
		for text.Len() < replySize {
			if random.IntN(4) == 0 {
				fmt.Fprintf(&text, "grep -n \"%s_%s\" src/%s/%s.py | head -%d\n", noun(), noun(), noun(), noun(), random.IntN(200))
				continue
			}
			text.WriteString("The " + noun())
			for range 6 + random.IntN(12) {
				text.WriteString(" " + common())
			}
			fmt.Fprintf(&text, " at line %d.%s", random.IntN(3000), []string{" ", "\n"}[random.IntN(2)])
		}
		replies[i] = text.String()[:replySize]
	}
	return replies
}
