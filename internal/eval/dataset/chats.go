package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// HasChats reports whether a data set's samples are conversations, which need no input.
func HasChats(spec *pb.Dataset) bool { return spec.GetTurnsField()+spec.GetMessagesField() != "" }

// leadField returns the field that marks a table's header or a JSON sample, and the option that names it.
func leadField(spec *pb.Dataset) (field, option string) {
	switch {
	case spec.GetMessagesField() != "":
		return spec.GetMessagesField(), "messages_field"
	case spec.GetTurnsField() != "" && spec.GetInputField() == "":
		return spec.GetTurnsField(), "turns_field"
	}
	return inputField(spec), "input_field"
}

// Opening returns the text that a sample's first reply answers.
func Opening(sample *pb.Sample) string {
	if sample.GetInput() != "" {
		return sample.GetInput()
	}
	for _, message := range slices.Backward(sample.GetMessages()) {
		if message.GetFields()["role"].GetStringValue() == string(chat.User) {
			data, _ := json.Marshal(message.AsMap()["content"]) // It came from JSON.
			return textOf(gjson.ParseBytes(data))
		}
	}
	if len(sample.GetTurns()) > 0 {
		return sample.GetTurns()[0]
	}
	return ""
}

// HasBlank reports whether a sample has nothing to start from, or a message with nothing in it.
func HasBlank(sample *pb.Sample) bool {
	if len(sample.GetMessages()) == 0 {
		return strings.TrimSpace(Opening(sample)) == ""
	}
	return slices.ContainsFunc(sample.GetMessages(), func(message *structpb.Struct) bool {
		return isBlank(message, chat.System) || isBlank(message, chat.User)
	})
}

func isBlank(message *structpb.Struct, role chat.Role) bool {
	content := message.GetFields()["content"]
	return message.GetFields()["role"].GetStringValue() == string(role) &&
		strings.TrimSpace(content.GetStringValue()) == "" && len(content.GetListValue().GetValues()) == 0
}

// textOf returns a message's content without its media.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.String()
	}
	var texts []string
	for _, text := range content.Get("#.text").Array() {
		texts = append(texts, text.String())
	}
	return strings.Join(texts, "\n")
}

// readChat gives a sample its turns and messages, and returns the fields that held them.
func (r *row) readChat(sample *pb.Sample, spec *pb.Dataset) (used []int, err error) {
	if field := spec.GetMessagesField(); field != "" {
		i := r.locate(field)
		if sample.Messages, err = readMessages(r.values[i]); err != nil {
			return nil, fmt.Errorf("the field %q: %w", field, err)
		}
		// A chat for fine-tuning ends with its right answer.
		if holds(field+"[-1]", targetField(spec)) {
			sample.Messages = sample.GetMessages()[:len(sample.GetMessages())-1]
		} else if holds(field, targetField(spec)) {
			return nil, fmt.Errorf("the target is in the chat, where the eval would see it; only its last message can be, as %s[-1].content", field)
		}
		used = append(used, i)
	}
	if field := spec.GetTurnsField(); field != "" {
		if holds(field, targetField(spec)) {
			return nil, errTargetShown(field)
		}
		// Beside an input or a chat, a sample may have no later turns.
		if i := r.locate(field); i >= 0 {
			if sample.Turns, err = readTurns(r.values[i], slices.Contains(r.strings, r.names[i])); err != nil {
				return nil, fmt.Errorf("the field %q: %w", field, err)
			}
			used, r.hasTurnList, r.hasTurnText = append(used, i), isList(r.values[i]), len(sample.GetTurns()) > 0 && !isList(r.values[i])
		}
	}
	if HasChats(spec) && sample.GetInput() == "" && len(sample.GetTurns())+len(sample.GetMessages()) == 0 {
		return nil, errors.New("the sample has no input, turn or message to start from")
	}
	return used, nil
}

// readTurns reads a list of texts or of the user's messages. Any other text is one turn.
func readTurns(text string, quoted bool) ([]string, error) {
	trimmed := strings.TrimSpace(text)
	switch {
	case trimmed == "":
		return nil, nil
	case !isList(text) && (looksLikeList(trimmed) || !quoted && trimmed[0] == '{'):
		return nil, errNoList(text)
	case !isList(text):
		return []string{text}, nil
	}
	var turns []string
	for i, turn := range gjson.Parse(text).Array() {
		if turn.IsObject() && cmp.Or(turn.Get("role").String(), string(chat.User)) == string(chat.User) {
			turn = turn.Get("content")
		}
		if turn.Type != gjson.String && turn.Type != gjson.Number {
			return nil, fmt.Errorf("turn %d is neither a text nor a user's message of text; for a whole chat, use dataset.messages_field", i+1)
		}
		said := value{text: turn.Raw}.asText()
		if strings.TrimSpace(said) == "" {
			return nil, fmt.Errorf("turn %d is empty", i+1)
		}
		turns = append(turns, said)
	}
	return turns, nil
}

func isList(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "[") && json.Valid([]byte(text))
}

// checkTurnsAlike refuses a text among lists, which is most likely a damaged list.
func checkTurnsAlike(rows []row, field string) error {
	list := slices.IndexFunc(rows, func(r row) bool { return r.hasTurnList })
	if text := slices.IndexFunc(rows, func(r row) bool { return r.hasTurnText }); list >= 0 && text >= 0 {
		return fmt.Errorf("line %d: the field %q is no JSON list, and on line %d it is one; write one turn as a list too", rows[text].line, field, rows[list].line)
	}
	return nil
}

// looksLikeList is true of a list that Python printed, or that was cut short.
func looksLikeList(text string) bool {
	inside, opens := strings.CutPrefix(text, "[")
	return opens && strings.IndexAny(strings.TrimSpace(inside), `'"{“‘`) == 0
}

func errNoList(text string) error {
	return fmt.Errorf("%.40q is no JSON list; JSON takes straight double quotes, and Python writes it with json.dumps", text)
}

func readMessages(text string) ([]*structpb.Struct, error) {
	var list []json.RawMessage
	if err := json.Unmarshal([]byte(text), &list); err != nil {
		return nil, errNoList(text)
	}
	if len(list) == 0 {
		return nil, errors.New("the chat has no messages")
	}
	messages, elements := make([]*structpb.Struct, len(list)), make([]string, len(list))
	for i, raw := range list {
		var fields map[string]any
		err := json.Unmarshal(raw, &fields)
		if fields = fromShareGPT(fields); err != nil || fields["role"] == nil && fields["type"] == nil {
			return nil, fmt.Errorf("message %d, %.40q, is no object with a role; for a list of texts, use dataset.turns_field", i+1, raw)
		}
		if role, ok := fields["role"].(string); ok {
			fields["role"] = strings.ToLower(strings.TrimSpace(role))
		}
		// What was decoded from JSON always encodes.
		encoded, _ := json.Marshal(fields)
		messages[i], _ = structpb.NewStruct(fields)
		elements[i] = string(encoded)
	}
	_, err := cmp.Or(chat.Detect(elements, nil), chat.OpenAI).ReadEach(elements)
	// Published chats often hold an empty system message in place of none.
	if len(messages) > 1 && isBlank(messages[0], chat.System) {
		messages = messages[1:]
	}
	return messages, err
}

// fromShareGPT renames the fields of a message in the format that many published chats have.
func fromShareGPT(message map[string]any) map[string]any {
	from, isShareGPT := message["from"].(string)
	if !isShareGPT || message["role"] != nil {
		return message
	}
	return map[string]any{"role": cmp.Or(map[string]string{"human": "user", "gpt": "assistant"}[from], from), "content": message["value"]}
}
