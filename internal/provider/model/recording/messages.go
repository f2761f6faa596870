package recording

import (
	"strings"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
)

func storeMessages(messages []chat.Message) (stored []message) {
	for _, m := range messages {
		switch {
		case model.IsPlainText(m):
			stored = append(stored, message{Role: string(m.Role), Content: strings.ToValidUTF8(m.Parts[0].Text, "\ufffd")})
		case m.Raw == "":
			// Of the formats, only Anthropic's has room for all that a result can hold.
			stored = append(stored, storeMessages(chat.Anthropic.Convert([]chat.Message{m}))...)
		default:
			stored = append(stored, message{string(m.Role), m.Raw, m.Format})
		}
	}
	return stored
}

// textReply returns the messages of a reply that is only its text.
func textReply(text string) []chat.Message {
	if text == "" {
		return nil
	}
	return chat.OpenAI.Convert([]chat.Message{chat.NewText(chat.Assistant, text)})
}

func (r *reply) messages() ([]chat.Message, error) {
	if len(r.Messages) == 0 {
		return textReply(*r.Text), nil
	}
	var list []string
	for _, m := range r.Messages {
		list = append(list, m.Content)
	}
	return r.Messages[0].Format.Read([]byte("[" + strings.Join(list, ",") + "]"))
}
