package fit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/history/layout"
)

// chat is a message list, read as an input and steps.
type chat struct {
	counter  layout.Counter
	messages []*message
	// items are the texts of the steps' messages. Their keys count from 1.
	items []*layout.Item
	// earlier is set if the list came out of Compress: the markers that then joined its input.
	earlier *layout.Item
}

type message struct {
	source *structpb.Struct
	role   string
	// step is 0 for a message that always stays whole.
	step int32
	// texts has an item for the content, or for each text part. It is never
	// empty: a message with no text has an empty item that is in no part.
	texts []text
	// extra counts the overhead, and everything that isn't in texts.
	extra int
}

type text struct {
	*layout.Item
	// part is an index into the content's list, or else inContent or nowhere.
	part int
}

const (
	inContent = -1
	nowhere   = -2
)

func (m *message) field(name string) *structpb.Value { return m.source.GetFields()[name] }

func readChat(list []*structpb.Struct, counter layout.Counter) (*chat, error) {
	c := &chat{counter: counter}
	for i, source := range list {
		m, err := c.readMessage(source)
		if err != nil {
			return nil, fault.Under(fmt.Sprintf("messages[%d]", i), err)
		}
		c.messages = append(c.messages, m)
	}
	if err := c.checkToolCalls(); err != nil {
		return nil, err
	}
	c.numberSteps()
	return c, nil
}

func (c *chat) readMessage(source *structpb.Struct) (*message, error) {
	m := &message{source: source}
	m.role = m.field("role").GetStringValue()
	if roles := []string{"system", "developer", "user", "assistant", "tool", "function"}; !slices.Contains(roles, m.role) {
		return nil, fault.Field("role", "must be one of %s, and is %.40q", strings.Join(roles, ", "), m.role)
	}
	m.extra, _ = c.counter.Overhead()
	for name, value := range source.GetFields() {
		if name != "role" && name != "content" {
			m.extra += c.countValue(value)
		}
	}
	switch content := m.field("content").GetKind().(type) {
	case nil, *structpb.Value_NullValue:
	case *structpb.Value_StringValue:
		m.texts = []text{{&layout.Item{Raw: content.StringValue}, inContent}}
	case *structpb.Value_ListValue:
		for i, part := range content.ListValue.GetValues() {
			if raw, ok := textOf(part); ok {
				m.texts = append(m.texts, text{&layout.Item{Raw: raw}, i})
			} else {
				m.extra += c.countPart(part)
			}
		}
	default:
		return nil, fault.Field("content", "must be text, a list of parts or null")
	}
	if len(m.texts) == 0 {
		m.texts = []text{{&layout.Item{}, nowhere}}
	}
	return m, nil
}

func textOf(part *structpb.Value) (string, bool) {
	if plain, ok := part.GetKind().(*structpb.Value_StringValue); ok {
		return plain.StringValue, true
	}
	fields := part.GetStructValue().GetFields()
	value, isText := fields["text"].GetKind().(*structpb.Value_StringValue)
	if !isText || !strings.HasSuffix(fields["type"].GetStringValue(), "text") {
		return "", false
	}
	return value.StringValue, true
}

func jsonOf(value *structpb.Value) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	// AsInterface gives only what JSON can hold.
	_ = encoder.Encode(value.AsInterface())
	return strings.TrimSuffix(encoded.String(), "\n")
}

func (c *chat) countValue(value *structpb.Value) int {
	switch kind := value.GetKind().(type) {
	case nil, *structpb.Value_NullValue:
		return 0
	case *structpb.Value_StringValue:
		return c.counter.Count(kind.StringValue)
	}
	return c.counter.Count(jsonOf(value))
}

// countPart estimates media, whose true cost only the provider knows.
func (c *chat) countPart(part *structpb.Value) int {
	const smallImage, largeImage, bytesPerToken = 85, 1500, 100
	kind := part.GetStructValue().GetFields()["type"].GetStringValue()
	isKind := func(word string) bool { return strings.Contains(kind, word) }
	if slices.ContainsFunc([]string{"image", "audio", "video", "file", "document"}, isKind) {
		return min(max(len(jsonOf(part))/bytesPerToken, smallImage), largeImage)
	}
	return c.countValue(part)
}
