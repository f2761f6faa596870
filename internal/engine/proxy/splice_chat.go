package proxy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/compress/history/conversation"
)

// textSeparator parts the texts of two replies, which Chat has only one string for.
const textSeparator = "\n\n"

type chatSplicer struct {
	splice
	// id is the first reply's.
	id    string
	calls []*chatCall
	// shown counts the calls that the client has had. finished says that only this reply's end is left.
	shown            int
	finished, spoken bool
}

// chatCall is a call that comes in deltas.
type chatCall struct {
	index, id, name string
	// first is its first delta, until enough of its name has come to tell whether it is a peek.
	first           string
	decided, hidden bool
	shownAs         int
}

func (s *chatSplicer) join(body string, next outcome) string {
	const message = "choices.0.message."
	if next == done && len(s.earlier) == 0 && !s.mentionsPeek(body) {
		return body
	}
	content, before := gjson.Get(body, message+"content"), len(s.earlier)
	if content.Str != "" {
		s.earlier = append(s.earlier, content.Str)
	}
	if before > 0 && !content.IsArray() {
		body = set(body, message+"content", quote(strings.Join(s.earlier, textSeparator)))
	}
	calls := gjson.Get(body, message+"tool_calls")
	switch own := rawsOf(calls, func(call gjson.Result) bool { return s.isPeek(call.Get("function.name")) }); {
	case len(own) == len(elementsOf(calls)):
		return body
	case len(own) > 0:
		return set(body, message+"tool_calls", array(own))
	case len(s.earlier) == 0:
		body = set(body, message+"content", `""`)
	}
	return set(remove(body, message+"tool_calls"), "choices.0.finish_reason", `"stop"`)
}

func (*chatSplicer) opens(data string) bool {
	for name, value := range gjson.Get(data, "choices.0.delta").ForEach {
		if name.Str != "role" && value.String() != "" {
			return false
		}
	}
	return true
}

func (s *chatSplicer) restart() {
	s.splice.restart()
	s.calls, s.finished, s.spoken = nil, false, false
}

func (s *chatSplicer) event(data string) (now, later string) {
	const delta = "choices.0.delta"
	if s.opened = true; s.id == "" || s.id == `""` {
		s.id = gjson.Get(data, "id").Raw
	}
	if !s.later && len(s.calls) == 0 && (!s.hides || !strings.Contains(data, `"tool_calls"`)) || s.goesOnWithACall(data) {
		return data, ""
	}
	if s.later {
		data = s.continued(data)
	}
	if s.finished {
		return "", data
	}
	finishes := gjson.Get(data, "choices.0.finish_reason").Str != ""
	if deltas := gjson.Get(data, delta+".tool_calls"); s.hides && (deltas.IsArray() || finishes) {
		if kept := s.filter(elementsOf(deltas), finishes); slices.Equal(kept, rawsOf(deltas, nil)) {
			// The chunk stays as it came.
		} else if len(kept) > 0 {
			data = set(data, delta+".tool_calls", array(kept))
		} else if data = remove(data, delta+".tool_calls"); !finishes && len(gjson.Get(data, delta).Map()) == 0 {
			return "", ""
		}
	}
	if !finishes || len(s.hidden) == 0 || s.shown > 0 {
		return data, ""
	}
	// One chunk may hold both the last of the text and the end, which may not be the client's.
	s.finished = true
	return remove(set(data, "choices.0.finish_reason", "null"), "usage"), set(data, delta, "{}")
}

// goesOnWithACall spares most of a call's deltas from being parsed: while every call so far
// is the client's, one that names no call can only add to their arguments.
func (s *chatSplicer) goesOnWithACall(data string) bool {
	_, choices, _ := strings.Cut(data, `"choices"`)
	return !s.later && s.shown > 0 && s.shown == len(s.calls) && choices != "" && !strings.Contains(choices, `"name"`) && !strings.Contains(choices, `"id"`)
}

// continued makes a chunk of a later reply one of the first. Clients join every string of a delta, so the role can't come again.
func (s *chatSplicer) continued(data string) string {
	const delta = "choices.0.delta."
	if data = remove(data, delta+"role"); s.id != "" {
		data = set(data, "id", s.id)
	}
	if text := gjson.Get(data, delta+"content"); text.Str != "" && !s.spoken {
		if s.spoken = true; len(s.earlier) > 0 {
			return set(data, delta+"content", strings.TrimSuffix(quote(textSeparator), `"`)+text.Raw[1:])
		}
	}
	return data
}

// filter returns the deltas that the client gets. At the reply's end no call stays undecided.
func (s *chatSplicer) filter(deltas []gjson.Result, finishes bool) (kept []string) {
	show := func(call *chatCall, delta string) {
		if call.index != "" && len(s.hidden) > 0 {
			delta = set(delta, "index", strconv.Itoa(call.shownAs))
		}
		if !call.hidden {
			kept = append(kept, delta)
		}
	}
	for _, delta := range deltas {
		call := s.callOf(delta)
		if call.decided {
			show(call, delta.Raw)
			continue
		}
		arguments := delta.Get("function.arguments")
		call.name += delta.Get("function.name").Str
		if call.first == "" {
			call.first = delta.Raw
		} else {
			call.first = set(set(call.first, "function.name", quote(call.name)), "function.arguments", cmp.Or(arguments.Raw, `""`))
		}
		peek := conversation.PeekTool.Name
		if call.name == peek || !strings.HasPrefix(peek, call.name) || arguments.Str != "" || delta.Get("custom").Exists() {
			s.decide(call)
			show(call, call.first)
		}
	}
	for _, call := range s.calls {
		if finishes && !call.decided {
			s.decide(call)
			show(call, call.first)
		}
	}
	return kept
}

func (s *chatSplicer) decide(call *chatCall) {
	if call.decided, call.hidden = true, call.name == conversation.PeekTool.Name; call.hidden {
		s.hidden = append(s.hidden, 0)
	} else {
		call.shownAs = s.shown
		s.shown++
	}
}

// callOf compares ids too, since Gemini gives its calls no index or all the same one.
func (s *chatSplicer) callOf(delta gjson.Result) *chatCall {
	index, id := delta.Get("index").Raw, delta.Get("id").Str
	for _, call := range slices.Backward(s.calls) {
		if call.index == index && (id == "" || call.id == "" || call.id == id) {
			return call
		}
	}
	s.calls = append(s.calls, &chatCall{index: index, id: id})
	return s.calls[len(s.calls)-1]
}

func (*chatSplicer) ending(data, _ string, next outcome) string {
	if next == cutOff && gjson.Get(data, "choices.0.finish_reason").Str != "" {
		return set(data, "choices.0.finish_reason", `"stop"`)
	}
	return data
}
