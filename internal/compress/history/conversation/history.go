package conversation

import (
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// none is the index of no message or part.
const none = -1

// history is the messages, read into steps and items.
type history struct {
	messages []*message
	// items have neighbouring keys, and owners has the message of each.
	items  []*layout.Item
	owners []*message
	// head counts the messages before the first step, and systems are the system
	// messages after it, which always stay too.
	head    int
	systems []*message
	// host is the index of the head's last user message, which takes the digest.
	host int
	step int32

	// reply is the newest step's, and open has its calls by id.
	reply *reply
	open  map[string]*layout.Call
	// callKeys has the keys of each tool's calls, and typedKeys those of the user's texts.
	callKeys  map[string][]int
	typedKeys []int
	pinned    []int32
}

// reply is what the assistant's messages of one step share.
type reply struct {
	hasReasoning, needsReasoning, hasCalls bool
}

type message struct {
	chat.Message
	index int
	// step is 0 for a message that always stays.
	step  int32
	reply *reply
	slots []slot

	// rest counts what isn't in the slots that can be cut, and stripped the same
	// without signed reasoning.
	rest, stripped lazyCount
	// last is the message as a prompt last showed it, if that changed it.
	last *written
}

// slot is an item's place in its message.
type slot struct {
	*layout.Item
	// part counts the parts that [chat.Message.All] yields before the item's, or is none.
	part int
	// whole counts a part that isn't just the item's text, and hidden is the item as a marker.
	whole  lazyCount
	hidden *layout.Entry
}

type lazyCount struct {
	value int
	known bool
}

func (n *lazyCount) get(count func() int) int {
	if !n.known {
		n.value, n.known = count(), true
	}
	return n.value
}

func (h *history) owner(key int) *message { return h.owners[key-h.items[0].Key] }

// item returns nil for a key that no item has.
func (h *history) item(key int) *layout.Item {
	if len(h.items) == 0 || key < h.items[0].Key || key > h.newest().Key {
		return nil
	}
	return h.items[key-h.items[0].Key]
}

func (h *history) newest() *layout.Item { return h.items[len(h.items)-1] }

// newestItems returns those of the newest step.
func (h *history) newestItems() []*layout.Item {
	first, _ := h.stepOf(h.newest().Key)
	return h.items[first.Key-h.items[0].Key:]
}

// add never looks ahead, so a list reads the same however it is handed over.
func (h *history) add(given chat.Message) {
	m := &message{Message: given, index: len(h.messages)}
	h.messages = append(h.messages, m)
	switch {
	case h.step == 0 && h.belongsToHead(m):
		h.addToHead(m)
		return
	case m.Role == chat.System:
		h.systems = append(h.systems, m)
		return
	case m.Role == chat.Assistant && (h.step == 0 || m.Format == chat.OpenAI || h.messages[m.index-1].Role != chat.Assistant):
		h.step, h.reply, h.open = h.step+1, &reply{}, nil
	}
	if m.step = h.step; m.Role == chat.Assistant {
		m.reply = h.reply
		m.reply.needsReasoning = m.reply.needsReasoning || m.NeedsReasoning()
	}
	if h.addItems(m); len(m.slots) == 0 {
		h.addItem(m, none, &layout.Item{Kind: kindOf(m)})
	}
}

// belongsToHead holds up to the assistant's first reply. A greeting before the
// user has spoken isn't one.
func (h *history) belongsToHead(m *message) bool {
	if m.Role != chat.Assistant {
		return true
	}
	spoke := slices.ContainsFunc(h.messages[:m.index], func(m *message) bool { return m.Role != chat.System })
	return !spoke && !slices.ContainsFunc(m.Parts, func(p chat.Part) bool { return p.Kind != chat.Text })
}

func (h *history) addToHead(m *message) {
	if h.head++; m.Role != chat.User || !m.CanAddText() || len(h.items) > 0 {
		return
	}
	h.host = m.index
	if last := len(m.Parts) - 1; last >= 0 && m.Parts[last].Kind == chat.Text {
		if old := oldDigestIn(m.Parts[last].Text); old != nil {
			m.slots, h.items, h.owners = []slot{{Item: old, part: last}}, []*layout.Item{old}, []*message{m}
		}
	}
}

func kindOf(m *message) layout.Kind {
	switch m.Role {
	case chat.Assistant:
		return layout.Reply
	case chat.User:
		return layout.Typed
	}
	return layout.Result
}

func (h *history) addItems(m *message) {
	n := 0
	for _, p := range m.Parts {
		switch p.Kind {
		case chat.Reasoning:
			h.reply.hasReasoning = h.reply.hasReasoning || m.reply != nil
		case chat.ToolCall:
			h.addCall(m, p)
		case chat.ToolResult:
			h.addResult(m, n+1, p)
		default:
			h.addContent(m, n, p, kindOf(m), nil)
		}
		n += 1 + len(p.Parts)
	}
}

func (h *history) addCall(m *message, p chat.Part) {
	if h.open == nil {
		h.open = map[string]*layout.Call{}
	}
	if h.callKeys == nil {
		h.callKeys = map[string][]int{}
	}
	call := readCall(p)
	h.addItem(m, none, call.Arguments)
	h.open[p.ID], h.reply.hasCalls = call, true
	h.callKeys[call.Name] = append(h.callKeys[call.Name], call.Arguments.Key)
}

func (h *history) addResult(m *message, firstPart int, result chat.Part) {
	call, first := h.open[result.ID], len(h.items)
	for i, p := range result.Parts {
		h.addContent(m, firstPart+i, p, layout.Result, call)
	}
	if len(h.items) == first {
		h.addItem(m, none, &layout.Item{Kind: layout.Result, Call: call})
	}
	if call != nil {
		call.Result = h.items[first]
		call.Failed = result.IsError || reportsFailure(call.Result.Raw)
	}
}

func (h *history) addContent(m *message, part int, p chat.Part, kind layout.Kind, call *layout.Call) {
	switch {
	case p.Kind == chat.Media && m.Role != chat.Assistant:
		h.addItem(m, part, &layout.Item{Kind: layout.Media, Raw: p.File.Noun(), Call: call})
	case p.Kind == chat.Text && kind == layout.Reply:
		h.addItem(m, none, &layout.Item{Kind: kind, Raw: p.Text})
	case p.Kind == chat.Text:
		// What an earlier prompt quoted here is no part of what was said.
		h.addItem(m, part, &layout.Item{Kind: kind, Raw: ownText(p.Text), Call: call})
	}
}

func (h *history) addItem(m *message, part int, item *layout.Item) {
	item.Place = layout.Place{Key: 1, Step: h.step, Role: pb.Role_ROLE_FEEDBACK}
	if len(h.items) > 0 {
		item.Key = h.newest().Key + 1
	}
	if m.Role == chat.Assistant {
		item.Role = pb.Role_ROLE_OUTPUT
	}
	if item.Kind == layout.Typed && item.Raw != "" {
		h.typedKeys = append(h.typedKeys, item.Key)
	}
	item.Pinned = slices.Contains(h.pinned, h.step)
	m.slots, h.items, h.owners = append(m.slots, slot{Item: item, part: part}), append(h.items, item), append(h.owners, m)
}

// request returns what the user wrote in the head.
func (h *history) request() string {
	var texts []string
	for _, m := range h.messages[:h.head] {
		if m.Role == chat.User {
			texts = append(texts, ownText(m.Text()))
		}
	}
	return strings.Join(texts, "\n")
}

// stepOf returns the first and the last item of an item's step.
func (h *history) stepOf(key int) (first, last *layout.Item) {
	step := h.item(key).Step
	from, _ := slices.BinarySearchFunc(h.items, step, func(item *layout.Item, step int32) int { return int(item.Step - step) })
	to, _ := slices.BinarySearchFunc(h.items, step+1, func(item *layout.Item, step int32) int { return int(item.Step - step) })
	return h.items[from], h.items[to-1]
}

// partAt returns the part of a slot.
func (m *message) partAt(s *slot) *chat.Part {
	n := 0
	for p := range m.All() {
		if n++; n > s.part {
			return p
		}
	}
	return nil
}
