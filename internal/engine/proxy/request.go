package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
)

// request is a client's request, read.
type request struct {
	format chat.Format
	// fields are in their order. The list's has no value.
	fields   []field
	elements []*element
	// systems counts the system messages that the list begins with, and head all before the first step.
	systems, head int
	// family is shared by the conversations that begin alike.
	family key
	// system is the JSON of the system prompt outside the list, and systemKey covers the messages too.
	system    string
	systemKey key
	tools     []string
	// original is the whole request, byte for byte.
	original pieces
	// hungUp is closed when the client goes away.
	hungUp <-chan struct{}
}

// field has its name as text, and its value as JSON.
type field struct{ name, value string }

// element is one message of a client's list. It never changes, and later requests share it.
type element struct {
	// raw is as the client sent it, and the message is that without its marks.
	raw string
	chat.Message
	marks []mark
	// own is the message's key, and prefix that of the list up to and with it.
	own, prefix key
}

func (r *request) listName() string {
	if r.format == chat.Responses {
		return "input"
	}
	return "messages"
}

func (r *request) get(name string) gjson.Result {
	if i := slices.IndexFunc(r.fields, func(f field) bool { return f.name == name }); i >= 0 {
		return gjson.Parse(r.fields[i].value)
	}
	return gjson.Result{}
}

// reading is a request as it is being read.
type reading struct {
	*request
	scanner
	// uncopied is the end of the body that isn't in original yet.
	uncopied string
	sessions *sessions
	scope    key
	// seen is the last list of a conversation that this one has matched so far.
	seen []*element
	// known counts the messages that were checked in such a list.
	known int
	spoke bool
}

// readRequest's error says why the request can't be fitted.
func (p *Proxy) readRequest(format chat.Format, body string) (*request, error) {
	r := &reading{request: &request{format: format}, scanner: scanner{body}, uncopied: body, sessions: p.sessions, scope: p.scope}
	if err := r.each("{", "}", r.readField); err != nil {
		return nil, err
	}
	switch {
	case strings.TrimSpace(r.rest) != "":
		return nil, errNotJSON
	case r.get("previous_response_id").Str != "" || r.get("conversation").Type != gjson.Null && format == chat.Responses:
		return nil, errors.New("previous_response_id or conversation keeps its history on the provider's server")
	case r.get("background").Bool():
		return nil, errors.New("a background response comes after the request has ended")
	case len(r.elements) == r.systems:
		return nil, fmt.Errorf("it has no %s but the system's", r.listName())
	}
	if r.tools = rawsOf(r.get("tools"), nil); len(r.tools) > maxTools {
		return nil, fmt.Errorf("it has more than %d tools", maxTools)
	}
	if r.head == 0 {
		r.endHead()
	}
	r.readSystem()
	r.original = append(r.original, strings.Clone(r.uncopied))
	return r.request, r.check()
}

func (r *reading) readField() error {
	quoted, err := r.value()
	if err != nil || quoted[0] != '"' || !r.take(":") {
		return errNotJSON
	}
	f := field{name: gjson.Parse(quoted).Str}
	if len(r.fields) == maxFields || slices.ContainsFunc(r.fields, func(other field) bool { return other.name == f.name }) {
		return fmt.Errorf("it has a field twice, or more than %d fields", maxFields)
	}
	switch r.take(""); {
	case f.name != r.listName():
		f.value, err = r.value()
	case r.format == chat.Responses && strings.HasPrefix(r.rest, `"`):
		var text string
		if text, err = r.value(); err == nil {
			err = r.add(`{"role":"user","content":` + text + `}`)
		}
	case !strings.HasPrefix(r.rest, "["):
		err = fmt.Errorf("its %s isn't a list", f.name)
	default:
		err = r.each("[", "]", r.readElement)
	}
	r.fields = append(r.fields, f)
	return err
}

func (r *reading) readElement() error {
	at := len(r.elements)
	if at == maxMessages {
		return fmt.Errorf("it has more than %d messages", maxMessages)
	}
	if at < len(r.seen) && r.take(r.seen[at].raw) {
		r.elements, r.known = append(r.elements, r.seen[at]), at+1
		r.share(r.seen[at].raw)
		return nil
	}
	raw, err := r.value()
	if err != nil {
		return err
	}
	r.share(raw)
	return r.add(raw)
}

// share adds to the original the text up to a message that was just read, and then that message's own copy.
func (r *reading) share(raw string) {
	before := ","
	if between := r.uncopied[:len(r.uncopied)-len(r.rest)-len(raw)]; between != before {
		before = strings.Clone(between)
	}
	r.original, r.uncopied = append(r.original, before, raw), r.rest
}

func (r *reading) add(raw string) error {
	at, e := len(r.elements), &element{raw: raw}
	raw, e.marks = takeMarks(raw)
	read, err := r.format.ReadEach([]string{raw})
	if err != nil {
		return fmt.Errorf("%s[%d]%s", r.listName(), at, strings.TrimPrefix(err.Error(), "messages[0]"))
	}
	switch e.Message, e.own = read[0], newHasher().addJSON(gjson.Parse(raw)).key(); {
	case e.Role == chat.System && gjson.Get(raw, "type").Str == "item_reference":
		return errors.New("an item_reference keeps part of its history on the provider's server")
	case len(e.Parts) > maxParts:
		return fmt.Errorf("%s[%d] has more than %d parts", r.listName(), at, maxParts)
	case e.Role == chat.System && r.systems == at:
		// A system prompt may change at any turn, so it is no part of a conversation's key.
		r.systems++
		e.prefix = r.prefix(at).then(key{})
	default:
		if r.head == 0 && e.Role == chat.Assistant && (r.spoke || len(chat.PartsOf(chat.Text, e.Message)) < len(e.Parts)) {
			r.endHead()
		}
		e.prefix, r.spoke = r.prefix(at).then(e.own), r.spoke || e.Role != chat.System
	}
	r.elements = append(r.elements, e)
	if r.head > 0 && (at >= len(r.seen) || r.seen[at].prefix != e.prefix) && (at == r.head || r.seen != nil) {
		r.seen = r.sessions.listWith(r.family, at, e.prefix)
	}
	return nil
}

func (r *reading) endHead() {
	r.head = len(r.elements)
	r.family = newHasher().add(string(r.format)).key().then(r.scope).then(r.prefix(r.head))
}

// prefix returns the key of the first messages.
func (r *request) prefix(length int) key {
	if length == 0 {
		return key{}
	}
	return r.elements[length-1].prefix
}

func (r *reading) readSystem() {
	switch system := r.get("system"); {
	case r.format == chat.Responses && r.get("instructions").Type != gjson.Null:
		r.system = r.get("instructions").Raw
	case r.format != chat.Anthropic || system.Type == gjson.Null:
	case strings.HasPrefix(system.Get("0.text").Str, "x-anthropic-billing-header"):
		// Claude Code's first block changes with each request, and is no part of the prompt.
		r.system = remove(system.Raw, "0")
	default:
		r.system = system.Raw
	}
	r.systemKey = newHasher().add(r.system).key()
	for _, e := range r.elements[:r.systems] {
		r.systemKey = r.systemKey.then(e.own)
	}
}

// check refuses calls and results that don't pair. It goes back only to the last reply that it has checked before.
func (r *reading) check() error {
	from := max(r.known-1, 0)
	for from > 0 && !r.startsReply(from) {
		from--
	}
	messages, calls := r.messages(from, len(r.elements)), 0
	for _, m := range messages {
		if calls += len(chat.PartsOf(chat.ToolCall, m)); m.Role != chat.Assistant {
			calls = 0
		} else if calls > maxParts {
			return fmt.Errorf("a reply has more than %d calls", maxParts)
		}
	}
	if chat.Check(messages) == nil {
		return nil
	}
	if err := chat.Check(r.messages(0, len(r.elements))); err != nil {
		return fmt.Errorf("a call and its result don't pair at %s", fault.Of(err).Field)
	}
	return nil
}

func (r *request) messages(from, to int) []chat.Message {
	messages := make([]chat.Message, to-from)
	for i, e := range r.elements[from:to] {
		messages[i] = e.Message
	}
	return messages
}

func (r *request) startsReply(at int) bool {
	return r.elements[at].Role == chat.Assistant && (at == 0 || r.format == chat.OpenAI || r.elements[at-1].Role != chat.Assistant)
}

// stepAt returns where the reply that starts at an index ends, and where the next one starts.
func (r *request) stepAt(at int) (replyEnd, end int) {
	replyEnd = at
	for replyEnd < len(r.elements) && r.elements[replyEnd].Role == chat.Assistant && (replyEnd == at || !r.startsReply(replyEnd)) {
		replyEnd++
	}
	for end = replyEnd; end < len(r.elements) && r.elements[end].Role != chat.Assistant; {
		end++
	}
	return replyEnd, end
}

func (r *request) replyKey(from, to int) []byte {
	var parts []chat.Part
	for _, e := range r.elements[from:to] {
		parts = append(parts, e.Parts...)
	}
	return replyKey(parts)
}

// exchange describes the request that the first messages would have been.
func (r *request) exchange(length int) *record.Exchange {
	prefix, system := r.prefix(length), r.systemKey
	return &record.Exchange{Key: prefix[:], Length: int32(length), SystemKey: system[:]}
}

// extends reports whether the list starts with that of an earlier request.
func (r *request) extends(earlier *record.Exchange) bool {
	length := int(earlier.GetLength())
	return length > 0 && length <= len(r.elements) && bytes.Equal(r.elements[length-1].prefix[:], earlier.GetKey())
}

// canPeek reports whether the model is free to call one more tool, in the one reply that is asked for.
func (r *request) canPeek() bool {
	choice := r.get("tool_choice")
	if choice.IsObject() {
		choice = choice.Get("type")
	}
	hasOwn := slices.ContainsFunc(r.tools, func(tool string) bool {
		return strings.Contains(tool, conversation.PeekTool.Name) && chat.ToolName(tool) == conversation.PeekTool.Name
	})
	return len(r.tools) > 0 && !hasOwn && slices.Contains([]string{"", "auto", "none"}, choice.Str) && r.get("n").Int() <= 1
}
