package wire

import (
	"errors"
	"strings"

	"github.com/tidwall/gjson"
)

// anthropicStream assembles the events of Anthropic's Messages.
type anthropicStream struct {
	message node
	blocks  []*anthropicBlock
	stopped bool
}

type anthropicBlock struct {
	node
	index int64
	// input is a call's arguments, which are JSON only once they are whole.
	input strings.Builder
}

func (s *anthropicStream) add(event gjson.Result) (delta Delta, last bool) {
	switch event.Get("type").Str {
	case "message_start":
		s.message.updateFields(event.Get("message"), "usage")
		s.message.field("usage").updateFields(event.Get("message.usage"))
	case "content_block_start":
		block := event.Get("content_block")
		s.block(event).updateFields(block)
		delta = Delta{block.Get("text").Str, block.Get("thinking").Str}
	case "content_block_delta":
		delta = s.block(event).add(event.Get("delta"))
	case "message_delta":
		s.message.updateFields(event.Get("delta"))
		s.message.updateFields(event, "type", "delta", "usage")
		s.message.field("usage").updateFields(event.Get("usage"))
		s.stopped = event.Get("delta.stop_reason").Str != ""
	case "message_stop":
		last = true
	}
	return delta, last
}

func (s *anthropicStream) block(event gjson.Result) *anthropicBlock {
	index := event.Get("index").Int()
	for _, block := range s.blocks {
		if block.index == index {
			return block
		}
	}
	s.blocks = append(s.blocks, &anthropicBlock{index: index})
	return s.blocks[len(s.blocks)-1]
}

// add relies on a delta's field having the name of the block's field that it extends.
func (b *anthropicBlock) add(delta gjson.Result) Delta {
	for key, value := range fieldsOf(delta) {
		switch key {
		case "type":
		case "partial_json":
			b.input.WriteString(value.Str)
		case "citation":
			b.field("citations").merge(gjson.Parse("[" + value.Raw + "]"))
		default:
			b.field(key).merge(value)
		}
	}
	return Delta{delta.Get("text").Str, delta.Get("thinking").Str}
}

func (s *anthropicStream) finished() bool { return s.stopped }

func (s *anthropicStream) body() string {
	var blocks []string
	for _, block := range s.blocks {
		if input := block.input.String(); valid(input) && gjson.Parse(input).IsObject() {
			block.field("input").set(input)
		} else if strings.TrimSpace(input) != "" {
			// Arguments that are malformed or cut short must still go back as an object.
			block.field("input").set(`{"INVALID_JSON":` + quote(input) + `}`)
		}
		blocks = append(blocks, block.String())
	}
	s.message.field("content").set(array(blocks))
	return s.message.String()
}

func readAnthropic(root gjson.Result, reply *Reply) ([]string, error) {
	content := root.Get("content")
	if !content.IsArray() {
		return nil, errors.New("it has no content")
	}
	reply.Text, reply.Reasoning = joinTexts(content, "#.text", ""), joinTexts(content, "#.thinking", "\n")
	reply.FinishReason = root.Get("stop_reason").Str
	var blocks []string
	for _, block := range content.Array() {
		// Anthropic sends blank text blocks, but refuses them.
		if block.Get("type").Str != "text" || strings.TrimSpace(block.Get("text").Str) != "" {
			blocks = append(blocks, block.Raw)
		}
	}
	if len(blocks) == 0 {
		return nil, nil
	}
	return []string{`{"role":"assistant","content":` + array(blocks) + `}`}, nil
}
