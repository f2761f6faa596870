package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/estimate"
	"github.com/lineval/lineval/internal/compress/history/conversation"
)

// question follows a chat's first At messages.
type question struct {
	At       int
	Question string
	Evidence []string
}

func givenQuestions(h *history) ([]question, error) {
	var file struct{ Questions []question }
	err := json.Unmarshal([]byte(h.text), &file)
	return file.Questions, err
}

// printEvidence prints the mean share of a question's evidence that its prompt shows.
func printEvidence(chats []history, room int, questionsOf func(*history) ([]question, error)) error {
	for _, name := range []string{"window", "distance"} {
		var sum, count float64
		var each []string
		for _, h := range chats {
			questions, err := questionsOf(&h)
			if err != nil {
				return fmt.Errorf("%s: %w", h.name, err)
			}
			before := sum
			for _, q := range questions {
				shown, err := evidenceShown(h, name, room, q)
				if err != nil {
					return fmt.Errorf("%s: %w", h.name, err)
				}
				sum, count = sum+shown, count+1
			}
			each = append(each, fmt.Sprintf("%.2f", (sum-before)/float64(len(questions))))
		}
		fmt.Printf("%-8s  %.3f of the evidence, over %.0f questions (by chat: %s)\n", name, sum/count, count, strings.Join(each, " "))
	}
	return nil
}

// evidenceShown fits the history, and then the history and the question.
func evidenceShown(h history, name string, room int, q question) (float64, error) {
	replay, err := estimate.New(h.opening(), estimate.UsualPrice)
	if err != nil {
		return 0, err
	}
	strategy := proto.CloneOf(estimate.Strategies[name])
	strategy.TokenBudget = int32(replay.Head + room)
	c, err := conversation.New(conversation.Options{Strategy: strategy, Format: h.Format})
	if err != nil {
		return 0, err
	}
	var fitted conversation.Fitted
	for _, messages := range [][]chat.Message{h.Messages[:q.At], {chat.NewText(chat.User, q.Question)}} {
		c.Append(messages...)
		if fitted, err = c.Fit(conversation.Limits{}); err != nil {
			return 0, err
		}
	}
	text, shown := textOf(fitted.Messages), 0
	for _, sentence := range q.Evidence {
		if strings.Contains(text, sentence) {
			shown++
		}
	}
	return float64(shown) / float64(len(q.Evidence)), nil
}
