// Package notes is the stored form of what a context strategy chose. Stored
// bytes must open in every later release: add kinds, sections and operations,
// and never change one.
//
// A note's first byte holds its version and kind. Numbers are uvarints.
//
//	prompt note:  kind, then sections, each a tag and its content
//	  layout:     count, runs
//	  value:      form
//	  messages:   messages covered, quoted key, step of the edit, first step with reasoning
//	  recall:     index of its message, layout
//	answer note:  kind, purpose, key, limit, spans, text, warning
//	run:          (first key - key after the run before) << 4 | operation, operands
//	form:         flags and tier, spans, written if flagged
//	spans:        count, then for each its distance from the one before and its length
//	written:      step and index of the answer that holds it; or 0 and the text
package notes

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	kindEvalPrompt     = 0x11
	kindFeedbackPrompt = 0x12
	kindAnswer         = 0x13
	kindFailedCall     = 0x14
)

const (
	tagLayout = 1
	// tagValue is followed by a tag for each Slot.
	tagValue    = 2
	tagMessages = 5
	tagRecall   = 6
)

// Slot is a value beside the history that a template may show, and that may be cut.
type Slot int

// The slots.
const (
	SlotPrevious Slot = iota
	SlotOutput
	SlotAnswer
	Slots
)

// Prompt records one prompt, by how it differs from adding the new items whole.
type Prompt struct {
	Role pb.Role
	// Layout is set if it changed.
	Layout *Layout
	// Cuts are the forms of the values that were cut.
	Cuts [Slots]*layout.Form
	// Messages goes with the layout of a message list.
	Messages *Messages
	// Recalls are new, or with a layout all that there are.
	Recalls []Recall
}

// Messages is what a message list's layout leaves unsaid.
type Messages struct {
	// Covered counts the messages that were laid out.
	Covered int
	Quoted  int
	// EditedAt is the newest step when earlier ones were last changed. The steps
	// before ReasoningFrom have lost their signed reasoning.
	EditedAt, ReasoningFrom int32
}

// Recall is pieces of hidden items that were added to a message.
type Recall struct {
	Message int
	Pieces  *Layout
}

// Purpose says what an answer was asked for.
type Purpose int

// The purposes. Those of the tiers have the tiers' numbers.
const (
	PurposeOversize Purpose = 1
	PurposeLow      Purpose = 2
	PurposeMedium   Purpose = 3
	PurposeHigh     Purpose = 4
	PurposeSummary  Purpose = 5
)

// RequestKey names a request to Distill or to a model, so that its answer is found again.
type RequestKey struct {
	Purpose Purpose
	// Key is that of the item, or of the last item of a summary.
	Key int
	// Limit is in tokens.
	Limit int
}

// Answer records what came back. With neither spans nor text, it failed.
type Answer struct {
	RequestKey
	Spans   []layout.Span
	Text    string
	Warning string
	// CallFailed says that the call itself failed, and not only its result.
	CallFailed bool
}

// Failed reports whether the answer is of no use.
func (a *Answer) Failed() bool { return len(a.Spans) == 0 && a.Text == "" }

// Encode returns the note for a prompt.
func (p *Prompt) Encode() []byte {
	b := []byte{kindEvalPrompt}
	if p.Role == pb.Role_ROLE_FEEDBACK {
		b[0] = kindFeedbackPrompt
	}
	if p.Layout != nil {
		b = p.Layout.appendTo(append(b, tagLayout))
	}
	for slot, form := range p.Cuts {
		if form != nil {
			b = appendForm(append(b, byte(tagValue+slot)), *form)
		}
	}
	if m := p.Messages; m != nil {
		b = appendInts(b, tagMessages, m.Covered, m.Quoted, int(m.EditedAt), int(m.ReasoningFrom))
	}
	for _, recall := range p.Recalls {
		b = recall.Pieces.appendTo(appendInts(b, tagRecall, recall.Message))
	}
	return b
}

// Encode returns the note for an answer.
func (a *Answer) Encode() []byte {
	b := appendInts([]byte{kindAnswer}, int(a.Purpose), a.Key, a.Limit)
	if a.CallFailed {
		b[0] = kindFailedCall
	}
	return appendText(appendText(appendSpans(b, a.Spans), a.Text), a.Warning)
}

// Decode reads a note, which is either a prompt or an answer.
func Decode(note []byte) (*Prompt, *Answer, error) {
	r := &reader{rest: note}
	switch kind := r.int(); kind {
	case kindEvalPrompt:
		return r.prompt(pb.Role_ROLE_OUTPUT), nil, r.err()
	case kindFeedbackPrompt:
		return r.prompt(pb.Role_ROLE_FEEDBACK), nil, r.err()
	case kindAnswer, kindFailedCall:
		a := &Answer{RequestKey: RequestKey{Purpose(r.int()), r.int(), r.int()}, Spans: r.spans(), Text: r.text(), Warning: r.text()}
		a.CallFailed = kind == kindFailedCall
		return nil, a, r.err()
	}
	return nil, nil, Unreadable()
}

func (r *reader) prompt(role pb.Role) *Prompt {
	p := &Prompt{Role: role}
	for len(r.rest) > 0 {
		switch tag := r.int(); {
		case tag == tagLayout:
			p.Layout = r.layout()
		case tag >= tagValue && tag < tagValue+int(Slots):
			p.Cuts[tag-tagValue] = new(r.form())
		case tag == tagMessages:
			p.Messages = &Messages{Covered: r.int(), Quoted: r.int(), EditedAt: int32(r.int()), ReasoningFrom: int32(r.int())}
		case tag == tagRecall:
			p.Recalls = append(p.Recalls, Recall{Message: r.int(), Pieces: r.layout()})
		default:
			r.fail()
		}
	}
	return p
}

// Unreadable is the error for a note that is damaged, or that a later release wrote.
func Unreadable() error {
	return fault.New(fault.DataLoss, "UNREADABLE_NOTE", "the record of a prompt is damaged, or was written by a newer lineval")
}

func appendInts(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

func appendText(b []byte, text string) []byte { return append(appendInts(b, len(text)), text...) }

// reader gives zeros once it has failed.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) err() error {
	if r.failed || len(r.rest) > 0 {
		return Unreadable()
	}
	return nil
}

func (r *reader) int() int {
	const largest = 1<<31 - 1
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > largest {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int(n)
}

// count reads the number of things that follow, each of at least a byte.
func (r *reader) count() int {
	n := r.int()
	if n > len(r.rest) {
		r.fail()
		return 0
	}
	return n
}

func (r *reader) text() string {
	n := r.count()
	text := string(r.rest[:n])
	if r.rest = r.rest[n:]; !utf8.ValidString(text) {
		r.fail()
	}
	return text
}
