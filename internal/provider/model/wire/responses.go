package wire

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// responsesStream assembles the events of OpenAI's Responses.
type responsesStream struct {
	response string
	// items are the finished ones, by index. Only there is encrypted_content sure to be whole.
	items map[int64]string
}

func (s *responsesStream) add(event gjson.Result) (delta Delta, last bool) {
	switch event.Get("type").Str {
	case "response.output_text.delta":
		delta.Text = event.Get("delta").Str
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		delta.Reasoning = event.Get("delta").Str
	case "response.output_item.done":
		if s.items == nil {
			s.items = map[int64]string{}
		}
		index := int64(len(s.items))
		if given := event.Get("output_index"); given.Exists() {
			index = given.Int()
		}
		s.items[index] = cmp.Or(event.Get("item").Raw, "null")
	case "response.completed", "response.incomplete", "response.failed":
		s.response, last = "{}", true
		if response := event.Get("response"); response.IsObject() {
			s.response = response.Raw
		}
	}
	return delta, last
}

func (s *responsesStream) finished() bool { return false }

func (s *responsesStream) body() string {
	if int64(len(s.items)) < gjson.Get(s.response, "output.#").Int() {
		return s.response
	}
	var items []string
	for _, index := range slices.Sorted(maps.Keys(s.items)) {
		items = append(items, s.items[index])
	}
	return set(s.response, "output", array(items))
}

func readResponses(root gjson.Result, reply *Reply) ([]string, error) {
	output := root.Get("output")
	if !output.IsArray() {
		return nil, errors.New("it has no output")
	}
	reply.FinishReason = cmp.Or(root.Get("incomplete_details.reason").Str, root.Get("status").Str)
	var items, texts, reasoning []string
	sendable := 0
	for _, item := range output.Array() {
		items = append(items, item.Raw)
		switch item.Get("type").Str {
		case "reasoning":
			if text := cmp.Or(joinTexts(item, "summary.#.text", "\n"), joinTexts(item, "content.#.text", "")); text != "" {
				reasoning = append(reasoning, text)
			}
			// A reasoning item with nothing after it can't be sent back.
			continue
		case "message":
			texts = append(texts, joinTexts(item, "content.#.text", ""))
			reply.Refusal += joinTexts(item, "content.#.refusal", "")
		}
		sendable = len(items)
	}
	reply.Text, reply.Reasoning = strings.Join(texts, "\n"), strings.Join(reasoning, "\n")
	return items[:sendable], nil
}
