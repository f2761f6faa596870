package main

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var longWord = regexp.MustCompile(`\pL{5,}`)

// shortTurns makes a chat of one sentence a turn out of a real one, and asks about single
// turns. A question has one word of its turn, and two from others to mislead.
func shortTurns(h *history) (questions []question, err error) {
	const turns, count, leastWords = 900, 40, 4
	var sentences []string
	for _, m := range h.Messages {
		text := split.Split(m.Text(), pb.TextUnit_TEXT_UNIT_SENTENCE)
		for n := 1; n <= text.Len() && len(sentences) < turns; n++ {
			start, end := text.Bounds(n)
			if sentence := strings.TrimSpace(m.Text()[start:end]); len(longWord.FindAllString(sentence, leastWords)) == leastWords {
				sentences = append(sentences, sentence)
			}
		}
	}
	if len(sentences) < turns {
		return nil, fmt.Errorf("it has only %d sentences", len(sentences))
	}
	h.Messages = nil
	for i, sentence := range sentences {
		h.Messages = append(h.Messages, chat.NewText([]chat.Role{chat.User, chat.Assistant}[i%2], sentence))
	}
	h.Messages = h.Format.Convert(h.Messages)
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(turn int) []string {
		words := longWord.FindAllString(sentences[turn], -1)
		random.Shuffle(len(words), func(a, b int) { words[a], words[b] = words[b], words[a] })
		return words
	}
	for range count {
		turn := 1 + random.IntN(turns-1)
		text := fmt.Sprintf("What was said of %s, %s and %s?", pick(random.IntN(turns))[0], pick(turn)[0], pick(random.IntN(turns))[0])
		questions = append(questions, question{At: turns, Question: text, Evidence: []string{sentences[turn]}})
	}
	return questions, nil
}
