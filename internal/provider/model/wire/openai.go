package wire

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// chatStream assembles the chunks of OpenAI's Chat Completions.
type chatStream struct {
	reply   node
	choices []*node
	stopped bool
}

// maxChoices is OpenAI's limit on n.
const maxChoices = 128

func (s *chatStream) add(chunk gjson.Result) (delta Delta, last bool) {
	for key, value := range fieldsOf(chunk) {
		if key != "choices" {
			s.reply.field(key).update(value)
			continue
		}
		for _, choice := range elementsOf(value) {
			if index := choice.Get("index").Uint(); index == 0 {
				delta = s.addChoice(0, choice)
			} else if index < maxChoices {
				s.addChoice(int(index), choice)
			}
		}
	}
	return delta, false
}

func (s *chatStream) addChoice(index int, choice gjson.Result) (delta Delta) {
	for len(s.choices) <= index {
		s.choices = append(s.choices, &node{kind: objectNode})
	}
	for key, value := range fieldsOf(choice) {
		switch key {
		case "delta":
			s.choices[index].field("message").merge(value)
			delta = chatTexts(value)
		case "logprobs":
			s.choices[index].field(key).merge(value)
		case "message":
			// Some servers repeat the message so far beside each delta.
			if !choice.Get("delta").Exists() {
				s.choices[index].field(key).update(value)
			}
		default:
			s.stopped = s.stopped || key == "finish_reason" && value.Str != ""
			s.choices[index].field(key).update(value)
		}
	}
	return delta
}

func (s *chatStream) finished() bool { return s.stopped }

func (s *chatStream) body() string {
	for _, choice := range s.choices {
		if calls := choice.field("message").find("tool_calls"); calls != nil {
			for _, call := range calls.children {
				call.children = slices.DeleteFunc(call.children, func(field *node) bool { return field.key == "index" })
			}
		}
	}
	s.reply.field("object").set(`"chat.completion"`)
	choices := s.reply.field("choices")
	choices.kind, choices.children = arrayNode, s.choices
	return s.reply.String()
}

// chatTexts reads a message or a delta.
func chatTexts(message gjson.Result) (texts Delta) {
	var named string
	for key, value := range fieldsOf(message) {
		switch key {
		case "reasoning_content", "reasoning":
			named = cmp.Or(named, value.Str)
		case "content":
			texts.Text = value.Str
			for _, part := range elementsOf(value) {
				switch text := part.Get("text").Str; part.Get("type").Str {
				case "text", "output_text":
					texts.Text += text
				case "thinking", "reasoning":
					// Mistral nests its reasoning in a list.
					texts.Reasoning += text + part.Get("thinking").Str + joinTexts(part, "thinking.#.text", "")
				}
			}
		}
	}
	texts.Reasoning = named + texts.Reasoning
	return texts
}

func readChat(root gjson.Result, reply *Reply) ([]string, error) {
	choice := root.Get("choices.0")
	if !choice.IsObject() {
		return nil, errors.New("it has no choices")
	}
	message := choice.Get("message")
	texts := chatTexts(message)
	reply.Text, reply.Reasoning = texts.Text, texts.Reasoning
	reply.Refusal, reply.FinishReason = message.Get("refusal").Str, choice.Get("finish_reason").Str
	if !message.IsObject() {
		return nil, nil
	}
	return []string{repairChatMessage(message)}, nil
}

// repairChatMessage fills in what some servers leave out, and the next request can't do without.
func repairChatMessage(message gjson.Result) string {
	raw := message.Raw
	if message.Get("role").Str != "assistant" {
		raw = set(raw, "role", `"assistant"`)
	}
	list := message.Get("tool_calls")
	calls := elementsOf(list)
	if list.IsArray() && len(calls) == 0 {
		raw, _ = sjson.Delete(raw, "tool_calls") // the path is a plain key
	}
	seen := map[string]bool{"": true}
	for i, call := range calls {
		path, id := "tool_calls."+strconv.Itoa(i), call.Get("id").Str
		if seen[id] {
			const length = 9 // the only one that Mistral takes
			raw = set(raw, path+".id", quote(rand.Text()[:length]))
		}
		seen[id] = true
		if call.Get("type").Str == "" {
			raw = set(raw, path+".type", `"function"`)
		}
		if arguments := call.Get("function.arguments"); call.Get("function").IsObject() && arguments.Str == "" {
			raw = set(raw, path+".function.arguments", quote(cmp.Or(arguments.String(), "{}")))
		}
	}
	return raw
}
