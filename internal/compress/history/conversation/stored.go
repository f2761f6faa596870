package conversation

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"hash"
	"slices"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
)

func (v view) note() *notes.Prompt {
	note := recallNote(v.recalls)
	note.Layout = notes.Of(v.layout)
	note.Messages = &notes.Messages{Covered: v.covered, Quoted: v.layout.Quoted, EditedAt: v.editedAt, ReasoningFrom: v.reasoningFrom}
	return note
}

func recallNote(recalls []recalled) *notes.Prompt {
	note := &notes.Prompt{}
	for _, r := range recalls {
		note.Recalls = append(note.Recalls, notes.Recall{Message: r.message, Pieces: notes.OfPieces(r.pieces)})
	}
	return note
}

// StartsAfresh reports whether Restore needs no note before this one.
func StartsAfresh(note []byte) bool {
	prompt, _, err := notes.Decode(note)
	return err == nil && prompt != nil && prompt.Layout != nil
}

// Restore takes the notes that Fit and Supply returned, oldest first, once the
// messages that they were made for have been appended. Prompt then renders the
// last of those prompts exactly, and Fit goes on from it. Notes of a run of plain
// texts are passed over.
func (c *Conversation) Restore(stored [][]byte) error {
	var prompts []*notes.Prompt
	var answers []*notes.Answer
	for _, note := range slices.Backward(stored) {
		prompt, answer, err := notes.Decode(note)
		switch {
		case err != nil:
			return err
		case answer != nil && len(prompts) == 0:
			answers = slices.Insert(answers, 0, answer)
		case prompt != nil:
			prompts = append(prompts, prompt)
		}
		if prompt != nil && prompt.Layout != nil {
			break
		}
	}
	var v view
	for _, prompt := range slices.Backward(prompts) {
		if err := c.apply(&v, prompt); err != nil {
			return err
		}
	}
	c.view, c.answers.List = v, answers
	c.digest.keepQuotes(v.layout)
	return nil
}

func (c *Conversation) apply(v *view, note *notes.Prompt) (err error) {
	if m := note.Messages; m != nil && note.Layout != nil {
		*v = view{covered: m.Covered, editedAt: m.EditedAt, reasoningFrom: m.ReasoningFrom}
		if v.layout, err = note.Layout.Build(itemSource{&c.history}); err != nil {
			return err
		}
		if v.layout.Quoted = m.Quoted; m.Covered > len(c.messages) || m.Quoted > 0 && c.item(m.Quoted) == nil {
			return notes.Unreadable()
		}
	}
	for _, r := range note.Recalls {
		pieces, err := r.Pieces.Build(itemSource{&c.history})
		if err != nil || r.Message >= len(c.messages) || !c.messages[r.Message].CanAddText() {
			return notes.Unreadable()
		}
		v.recalls = append(v.recalls, recalled{r.Message, pieces.Entries, c.writeRecall(pieces.Entries)})
	}
	return nil
}

// itemSource gives a stored layout its texts.
type itemSource struct{ *history }

func (s itemSource) Items(first, last int) ([]*layout.Item, error) {
	if s.item(first) == nil || s.item(last) == nil {
		return nil, nil
	}
	return s.items[first-s.items[0].Key : last+1-s.items[0].Key], nil
}

func (s itemSource) Place(key int) (layout.Place, bool) {
	if item := s.item(key); item != nil {
		return item.Place, true
	}
	return layout.Place{}, false
}

func (itemSource) Answer(int32, int) (*notes.Answer, error) { return nil, nil }

// A state is its version, a hash of the rest and of the messages that it covers, and
// then a note. Version 1 laid the messages out in another way.
const (
	stateVersion = 2
	hashBytes    = 16
)

// State returns the last prompt's choices, for a caller that keeps nothing else.
func (c *Conversation) State() []byte {
	v := c.view
	if !c.GoesOn() {
		v = view{}
	}
	note := v.note().Encode()
	return slices.Concat([]byte{stateVersion}, c.sum(v.covered, note), note)
}

// GoesOn reports whether the strategy goes on from its last layout. The others
// choose from the messages alone.
func (c *Conversation) GoesOn() bool {
	return c.strategy.GetDistance() != nil || c.strategy.GetSummary() != nil
}

// Resume goes on from a state, once the messages have been appended. It reports false
// if the state is from other messages or another strategy, and then changes nothing.
func (c *Conversation) Resume(state []byte) bool {
	if len(state) == 0 || state[0] == 1 || !c.GoesOn() {
		return true
	}
	if state[0] != stateVersion || len(state) <= 1+hashBytes {
		return false
	}
	sum, note := state[1:][:hashBytes], state[1+hashBytes:]
	prompt, _, err := notes.Decode(note)
	if err != nil || prompt == nil || prompt.Messages == nil || prompt.Messages.Covered > len(c.messages) {
		return false
	}
	return bytes.Equal(sum, c.sum(prompt.Messages.Covered, note)) && c.Restore([][]byte{note}) == nil
}

// runningHash is of the first messages, so that none is hashed twice.
type runningHash struct {
	hash.Hash
	messages int
}

func (c *Conversation) sum(messages int, note []byte) []byte {
	if c.hash.Hash == nil || c.hash.messages > messages {
		c.hash = runningHash{Hash: sha256.New()}
	}
	buffered := bufio.NewWriter(c.hash)
	for _, m := range c.messages[c.hash.messages:messages] {
		m.Fingerprint(buffered)
	}
	// Writing to a hash never fails.
	_ = buffered.Flush()
	c.hash.messages = messages
	kind := "summary"
	if c.strategy.GetDistance() != nil {
		kind = "distance"
	}
	sum := sha256.Sum256(slices.Concat(c.hash.Sum(nil), []byte(kind), note))
	return sum[:hashBytes]
}
