package proxy

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

type responsesSplicer struct {
	splice
	// stored says that the provider keeps each response, so the client may name the last in its next request.
	stored bool
	// id is the first response's, and sequence the next event's number.
	id       string
	sequence int64
}

func (s *responsesSplicer) isPeekItem(item gjson.Result) bool {
	return item.Get("type").Str == "function_call" && s.isPeek(item.Get("name"))
}

func (s *responsesSplicer) join(body string, next outcome) string {
	if next == done && len(s.earlier) == 0 && !s.mentionsPeek(body) {
		return body
	}
	return s.withoutTool(s.joinList(body, "output", s.isPeekItem), "tools")
}

// withoutTool takes the peek tool out of a response's copy of the request's tools.
func (s *responsesSplicer) withoutTool(data, path string) string {
	tools := gjson.Get(data, path)
	if own := rawsOf(tools, func(tool gjson.Result) bool { return s.isPeek(tool.Get("name")) }); len(own) < len(elementsOf(tools)) {
		return set(data, path, array(own))
	}
	return data
}

func (*responsesSplicer) opens(data string) bool {
	return slices.Contains([]string{"response.created", "response.queued", "response.in_progress"}, gjson.Get(data, "type").Str)
}

func (s *responsesSplicer) event(data string) (now, later string) {
	if !s.opened {
		s.opened, s.id, s.sequence = true, gjson.Get(data, "response.id").Raw, gjson.Get(data, "sequence_number").Int()
	}
	switch {
	case s.untouched(data):
		s.sequence++
		return data, ""
	case s.opens(data) && s.later:
		return "", ""
	case s.opens(data):
		data = s.withoutTool(data, "response.tools")
	default:
		index := gjson.Get(data, "output_index")
		if s.isPeekItem(gjson.Get(data, "item")) {
			if !slices.Contains(s.hidden, index.Int()) {
				s.hidden = append(s.hidden, index.Int())
			}
			return "", ""
		}
		if data = s.renumber(data, "output_index"); data == "" {
			return "", ""
		}
	}
	return s.numbered(data), ""
}

func (s *responsesSplicer) ending(data, whole string, _ outcome) string {
	if s.later || len(s.hidden) > 0 {
		data = set(data, "response", whole)
	} else if s.mentionsPeek(data) {
		data = s.withoutTool(data, "response.tools")
	}
	if s.later && !s.stored && s.id != "" {
		data = set(data, "response.id", s.id)
	}
	return s.numbered(data)
}

func (s *responsesSplicer) numbered(data string) string {
	s.sequence++
	if !s.later && len(s.hidden) == 0 && gjson.Get(data, "type").Str != "error" || !gjson.Get(data, "sequence_number").Exists() {
		return data
	}
	return set(data, "sequence_number", strconv.FormatInt(s.sequence-1, 10))
}
