// Package frame puts a layout into a prompt's messages, and counts them exactly
// without reading a text twice. It chooses nothing.
//
// Stored prompts are rendered by this package, so its texts can never change.
package frame

import (
	"strconv"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	"github.com/lineval/lineval/internal/text/template"
)

// Shape says which messages follow the system message.
type Shape int

// The shapes.
const (
	// Flat is one message: the input, then the context.
	Flat Shape = iota
	// Chat is the input, then outputs as the assistant and feedback as the user.
	Chat
	// Newest is one message: the newest item, or else the input.
	Newest
	// Templated is one message: the prompt template, filled in.
	Templated
)

// Config is what stays the same in every prompt of one role.
type Config struct {
	Meter layout.Meter
	Shape Shape
	Input string
	// System may be empty. Prompt is for the Templated shape.
	System, Prompt []template.Part
	// PeekHint says how to ask for hidden text, once there is any.
	PeekHint bool
}

// Frame builds the prompts of one role.
type Frame struct {
	Config
	input          *layout.Entry
	system, prompt []part
	// Slots counts how often each value is shown, and Copies the history.
	Slots                       [notes.Slots]int
	Copies                      int
	usesContext, usesTranscript bool
}

// part is a name to fill in, or else a fixed text.
type part struct {
	name  string
	fixed *layout.Entry
}

var slotNames = map[string]notes.Slot{"previous": notes.SlotPrevious, "output": notes.SlotOutput, "answer": notes.SlotAnswer}

// New counts nothing yet.
func New(c Config) *Frame {
	f := &Frame{Config: c, input: plain(c.Input)}
	f.system, f.prompt = f.compile(c.System), f.compile(c.Prompt)
	if c.Shape != Templated {
		f.Copies++
	}
	return f
}

func plain(text string) *layout.Entry { return (&layout.Item{Raw: text}).Whole() }

func (f *Frame) compile(parts []template.Part) []part {
	compiled := make([]part, len(parts))
	for i, p := range parts {
		compiled[i].name = p.Name
		switch p.Name {
		case "":
			compiled[i].fixed = plain(p.Text)
		case "input":
			compiled[i].fixed = f.input
		case "context":
			f.usesContext = true
			f.Copies++
		case "transcript":
			f.usesTranscript = true
			f.Copies++
		case "previous", "output", "answer":
			f.Slots[slotNames[p.Name]]++
		}
	}
	return compiled
}

// InputEntry returns the input, as a value for the `previous` slot.
func (f *Frame) InputEntry() *layout.Entry { return f.input }

// ShowsInput reports whether every prompt holds the input.
func (f *Frame) ShowsInput() bool {
	for _, parts := range [][]part{f.system, f.prompt} {
		for _, p := range parts {
			if p.fixed == f.input {
				return true
			}
		}
	}
	return f.Shape == Flat || f.Shape == Chat
}

// Values are what a prompt shows beside the history.
type Values struct {
	Step int32
	// Slots may be nil, which shows as "".
	Slots [notes.Slots]*layout.Entry
}

// entry returns what stands for a part that isn't the history, or nil.
func (v Values) entry(p part) *layout.Entry {
	switch {
	case p.fixed != nil:
		return p.fixed
	case p.name == "step":
		return plain(strconv.Itoa(int(v.Step)))
	}
	return v.Slots[slotNames[p.name]]
}

// Shown returns the entries that this frame shows of a layout.
func (f *Frame) Shown(l layout.Layout) []*layout.Entry {
	if f.PeekHint {
		for _, e := range l.Shown() {
			if !e.IsWhole() {
				return append([]*layout.Entry{{Text: layout.PeekHint}}, l.Shown()...)
			}
		}
	}
	return l.Shown()
}

// EntryOverhead estimates the tokens that an entry costs beside its text.
func (f *Frame) EntryOverhead() int {
	perMessage, _ := f.Meter.Overhead()
	switch {
	case f.usesTranscript:
		return f.Meter.Count(layout.Place{Step: 100}.Heading()) + 2
	case f.Shape == Chat:
		return max(perMessage, 1)
	}
	return 1
}
