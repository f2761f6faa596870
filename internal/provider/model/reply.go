package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"
)

// extras are the fields of a reply that go-openai drops.
type extras struct {
	Error   json.RawMessage
	Choices []struct {
		Error   json.RawMessage
		Message struct{ Reasoning string }
	}
}

// extras decodes the body again only if it names one of them. Inside a JSON
// string the quotes would be escaped, so a model's text can't cause that.
func (e *exchange) extras() (found extras) {
	if bytes.Contains(e.body, []byte(`error"`)) || bytes.Contains(e.body, []byte(`reasoning"`)) {
		_ = json.Unmarshal(e.body, &found) // a body that isn't JSON is reported from go-openai's error
	}
	return found
}

// problem returns the error that a reply with a good status holds, if any.
func (x extras) problem() json.RawMessage {
	switch {
	case isSet(x.Error):
		return x.Error
	case len(x.Choices) > 0 && isSet(x.Choices[0].Error):
		return x.Choices[0].Error
	}
	return nil
}

func isSet(value json.RawMessage) bool {
	switch string(value) {
	case "", "null", "false", `""`, "{}":
		return false
	}
	return true
}

// reply reads the first choice, and leaves the usage to the caller.
func (e *exchange) reply(extra extras) Reply {
	choice := &e.response.Choices[0]
	text, reasoning := choice.Message.Content, choice.Message.ReasoningContent
	for _, part := range choice.Message.MultiContent {
		switch part.Type {
		case openai.ChatMessagePartTypeText, "output_text":
			text += part.Text
		case "thinking", "reasoning":
			reasoning += part.Text
		}
	}
	if len(extra.Choices) > 0 {
		reasoning = cmp.Or(reasoning, extra.Choices[0].Message.Reasoning)
	}
	text, reasoning = splitThinking(text, reasoning)

	secrets := e.provider.secrets
	reply := Reply{
		Text: secrets.hide(text), Reasoning: secrets.hide(reasoning), NoAnswer: secrets.hide(whyNoAnswer(choice, text)),
		Model: secrets.hide(e.response.Model), FinishReason: secrets.hide(string(choice.FinishReason)),
	}
	if choice.FinishReason == openai.FinishReasonLength && reply.NoAnswer == "" {
		reply.Warnings = []string{"the model's reply was cut short at its limit on output tokens"}
	}
	return reply
}

// splitThinking moves a leading <think> block out of the text. Some chat
// templates put the opening tag in the prompt, so only the closing one comes back.
func splitThinking(text, reasoning string) (string, string) {
	const opening, closing = "<think>", "</think>"
	rest, opened := strings.CutPrefix(strings.TrimLeft(text, " \t\r\n"), opening)
	thought, answer, closed := strings.Cut(rest, closing)
	if !opened && (!closed || reasoning != "" || isAboutTags(thought)) {
		return text, reasoning
	}
	return strings.TrimLeft(answer, " \t\r\n"), cmp.Or(reasoning, strings.TrimSpace(thought))
}

// isAboutTags reports whether the closing tag after this text is one that an answer mentions.
func isAboutTags(before string) bool {
	return strings.Contains(before, "<think>") || before != "" && strings.ContainsAny(before[len(before)-1:], "`\"'")
}

func whyNoAnswer(choice *openai.ChatCompletionChoice, text string) string {
	switch {
	case choice.FinishReason == openai.FinishReasonContentFilter:
		return "the provider's content filter withheld the reply"
	case strings.TrimSpace(text) != "":
		return ""
	case choice.Message.Refusal != "":
		return "the model refused: " + secrets(nil).quote(choice.Message.Refusal)
	case choice.FinishReason == openai.FinishReasonLength:
		return "the model used up its output tokens before it answered; raise max_output_tokens"
	case len(choice.Message.ToolCalls) > 0 || choice.Message.FunctionCall != nil:
		return "the model called a tool and gave no text"
	}
	return EmptyReply
}
