package proxy

import "github.com/tidwall/gjson"

type anthropicSplicer struct {
	splice
	// usage is from a later reply's message_start, which the client doesn't get.
	usage gjson.Result
}

func (s *anthropicSplicer) isPeekBlock(block gjson.Result) bool {
	return block.Get("type").Str == "tool_use" && s.isPeek(block.Get("name"))
}

func (s *anthropicSplicer) join(body string, next outcome) string {
	if next == done && len(s.earlier) == 0 && !s.mentionsPeek(body) {
		return body
	}
	if body = s.joinList(body, "content", s.isPeekBlock); next == cutOff {
		return set(body, "stop_reason", `"end_turn"`)
	}
	return body
}

func (*anthropicSplicer) opens(data string) bool {
	kind := gjson.Get(data, "type").Str
	return kind == "message_start" || kind == "ping"
}

func (s *anthropicSplicer) event(data string) (now, later string) {
	if s.opened = true; s.untouched(data) {
		return data, ""
	}
	switch event := gjson.Parse(data); event.Get("type").Str {
	case "message_start":
		if s.later {
			s.usage = event.Get("message.usage")
			return "", ""
		}
	case "content_block_start":
		if s.isPeekBlock(event.Get("content_block")) {
			s.hidden = append(s.hidden, event.Get("index").Int())
		}
	case "message_delta":
		return "", data
	}
	return s.renumber(data, "index"), ""
}

// ending gives the client the last reply's input usage, in the one place where it can still be said.
func (s *anthropicSplicer) ending(data, _ string, next outcome) string {
	if gjson.Get(data, "type").Str != "message_delta" {
		return data
	}
	for _, name := range []string{"input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"} {
		if count := s.usage.Get(name); count.Exists() && gjson.Get(data, "usage."+name).Type == gjson.Null {
			data = set(data, "usage."+name, count.Raw)
		}
	}
	if next == cutOff {
		return set(data, "delta.stop_reason", `"end_turn"`)
	}
	return data
}
