package conversation

import (
	"slices"

	"github.com/lineval/lineval/internal/compress/history/layout"
)

// view is all that decides how a history is shown.
type view struct {
	layout layout.Layout
	// covered counts the messages that are in the layout.
	covered int
	// editedAt is the newest step when earlier ones were last changed. The steps
	// before reasoningFrom have lost their signed reasoning.
	editedAt, reasoningFrom int32
	recalls                 []recalled
}

// recalled is hidden pieces that were added to a message.
type recalled struct {
	message int
	pieces  []*layout.Entry
	*block
}

// shown is one message of a prompt.
type shown struct {
	// message is nil for a digest that has no message to join.
	*message
	changes
}

type changes struct {
	// cuts run beside the slots, with nil for those that are whole. It is nil if all are.
	cuts        []*layout.Entry
	noReasoning bool
	added       *block
	// replacesDigest says that the digest which the message came with is taken off.
	replacesDigest bool
}

func (a changes) equal(b changes) bool {
	return slices.Equal(a.cuts, b.cuts) && a.noReasoning == b.noReasoning && a.added == b.added && a.replacesDigest == b.replacesDigest
}

// arrange turns a view into messages. The steps after the digest keep every message,
// so a call is never parted from its result.
func (c *Conversation) arrange(v view) []shown {
	entries := v.layout.Shown()
	quoted := c.quotedIn(v.layout)
	from, to := len(c.messages), len(c.messages)
	if len(entries) > 0 {
		first, _ := c.stepOf(entries[0].First.Key)
		_, last := c.stepOf(entries[len(entries)-1].Last.Key)
		if key := max(first.Key, quoted+1); key <= last.Key {
			from, to = max(c.owner(key).index, c.head), max(c.owner(last.Key).index+1, c.head)
		}
	}
	systems := c.systems
	list := c.arrangeHead(entries, quoted, max(to-from, 0)+len(systems))
	for ; len(systems) > 0 && systems[0].index < from; systems = systems[1:] {
		list = append(list, shown{message: systems[0]})
	}
	for _, m := range c.messages[from:to] {
		list = append(list, v.show(m))
	}
	for _, m := range systems {
		if m.index >= to {
			list = append(list, shown{message: m})
		}
	}
	return list
}

// arrangeHead leaves space for so many more messages.
func (c *Conversation) arrangeHead(entries []*layout.Entry, quoted, more int) []shown {
	list := make([]shown, c.head, c.head+1+more)
	for i, m := range c.messages[:c.head] {
		list[i].message = m
	}
	digest := c.digestOf(entries, quoted)
	if c.host == none {
		if digest != nil {
			list = append(list, shown{changes: changes{added: digest}})
		}
		return list
	}
	host := &list[c.host]
	host.added = digest
	host.replacesDigest = len(host.slots) > 0 && (digest != nil || len(entries) == 0 || entries[0].Item != host.slots[0].Item)
	return list
}

// quotedIn returns the last key of the digest, or 0. The assistant's messages are never
// altered, so it reaches at least to the last step in which one isn't whole.
func (c *Conversation) quotedIn(l layout.Layout) int {
	quoted := l.Quoted
	for _, e := range slices.Backward(l.Shown()) {
		if e.Last.Key <= quoted {
			break
		}
		inAnswer := e.First.IsFeedback() && e.First.Step == e.Last.Step && e.First.Step > 0 && !e.IsSummary()
		if !e.IsWhole() && !inAnswer {
			_, last := c.stepOf(e.Last.Key)
			return last.Key
		}
	}
	if quoted == 0 {
		return 0
	}
	// A message goes whole, and a result goes with its call.
	_, last := c.stepOf(quoted)
	for key := quoted + 1; key <= last.Key; key++ {
		if item := c.item(key); item.Call != nil || !item.IsFeedback() || c.owner(key) == c.owner(quoted) {
			quoted = key
		}
	}
	return quoted
}

func (v view) show(m *message) shown {
	s := shown{message: m}
	s.noReasoning = m.reply != nil && m.step < v.reasoningFrom && m.reply.hasReasoning && !m.reply.needsReasoning
	for i := range m.slots {
		if cut := m.slots[i].cutIn(v.layout); cut != nil {
			if s.cuts == nil {
				s.cuts = make([]*layout.Entry, len(m.slots))
			}
			s.cuts[i] = cut
		}
	}
	for _, r := range v.recalls {
		if r.message == m.index {
			s.added = r.block
		}
	}
	return s
}

// cutIn returns what stands in a slot, or nil if its own text does.
func (s *slot) cutIn(l layout.Layout) *layout.Entry {
	if s.part == none || s.Raw == "" {
		return nil
	}
	switch e := l.Covering(s.Key); {
	case e != nil && e.IsWhole():
		return nil
	case e != nil && !e.IsFold() && s.Kind != layout.Media:
		return e
	}
	if s.hidden == nil {
		s.hidden = s.Given(layout.Form{}, s.Hidden())
	}
	if s.Kind != layout.Media && len(s.hidden.Text) >= len(s.Raw) {
		return nil
	}
	return s.hidden
}
