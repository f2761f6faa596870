package fit

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
)

// A state is its version, the number of items that it covers, a digest of them
// and of the rest, and then their layout as a note.
const (
	stateVersion = 1
	digestBytes  = 16
)

func (c *call) encodeState(chat *chat, l layout.Layout) []byte {
	if !c.remembers() {
		l = layout.Layout{}
	}
	note := (&notes.Prompt{Layout: notes.Of(l)}).Encode()
	state := binary.AppendUvarint([]byte{stateVersion}, uint64(len(chat.items)))
	return append(append(state, c.digest(chat.items, note)...), note...)
}

func (c *call) digest(items []*layout.Item, note []byte) []byte {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%T %x", c.strategy.GetKind(), note)
	for _, item := range items {
		_, _ = fmt.Fprintf(hash, " %d %d %d ", item.Step, item.Role, len(item.Raw))
		_, _ = io.WriteString(hash, item.Raw)
	}
	return hash.Sum(nil)[:digestBytes]
}

// startingLayout shows the messages that the state covers as the last reply
// did, and the new ones whole.
func (c *call) startingLayout(chat *chat) layout.Layout {
	if !c.remembers() || len(c.req.GetState()) == 0 {
		return c.wholeLayout(chat.items)
	}
	l, covered, ok := c.decodeState(chat)
	if !ok {
		c.res.Warnings = append(c.res.Warnings,
			"state was ignored: it isn't from a reply to these messages and this strategy; send the original messages, with new ones appended")
		return c.wholeLayout(chat.items)
	}
	return layout.Layout{Entries: append(l.Entries, c.wholeLayout(chat.items[covered:]).Entries...)}
}

func (c *call) decodeState(chat *chat) (l layout.Layout, covered int, ok bool) {
	state := c.req.GetState()
	count, size := binary.Uvarint(state[1:])
	if state[0] != stateVersion || size <= 0 || count > uint64(len(chat.items)) || len(state) < 1+size+digestBytes {
		return l, 0, false
	}
	items, digest, note := chat.items[:count], state[1+size:][:digestBytes], state[1+size+digestBytes:]
	if !bytes.Equal(digest, c.digest(items, note)) {
		return l, 0, false
	}
	prompt, _, err := notes.Decode(note)
	if err != nil || prompt == nil || prompt.Layout == nil {
		return l, 0, false
	}
	l, err = prompt.Layout.Build(itemList(items))
	return l, len(items), err == nil
}

// itemList gives a state's layout its texts. Keys count from 1.
type itemList []*layout.Item

func (list itemList) Items(first, last int) ([]*layout.Item, error) {
	if first < 1 || last > len(list) {
		return nil, nil
	}
	return list[first-1 : last], nil
}

func (list itemList) Place(key int) (layout.Place, bool) {
	if key < 1 || key > len(list) {
		return layout.Place{}, false
	}
	return list[key-1].Place, true
}

func (itemList) Answer(int32, int) (*notes.Answer, error) { return nil, nil }
