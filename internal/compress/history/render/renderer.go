// Package render puts the layout of a run of plain texts into a prompt's messages,
// and counts them exactly without reading a text twice. It chooses nothing.
//
// Stored prompts are rendered by this package, so its texts can never change.
package render

import (
	"slices"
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
	Counter layout.Counter
	Shape   Shape
	Input   string
	// System may be empty. Prompt is for the Templated shape.
	System, Prompt []template.Part
	// PeekHint says how to ask for hidden text, once there is any.
	PeekHint bool
}

// Renderer builds the prompts of one role.
type Renderer struct {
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
func New(c Config) *Renderer {
	r := &Renderer{Config: c, input: plain(c.Input)}
	r.system, r.prompt = r.compile(c.System), r.compile(c.Prompt)
	if c.Shape != Templated {
		r.Copies++
	}
	return r
}

func plain(text string) *layout.Entry { return (&layout.Item{Raw: text}).Whole() }

func (r *Renderer) compile(parts []template.Part) []part {
	compiled := make([]part, len(parts))
	for i, p := range parts {
		compiled[i].name = p.Name
		switch p.Name {
		case "":
			compiled[i].fixed = plain(p.Text)
		case "input":
			compiled[i].fixed = r.input
		case "context":
			r.usesContext = true
			r.Copies++
		case "transcript":
			r.usesTranscript = true
			r.Copies++
		case "previous", "output", "answer":
			r.Slots[slotNames[p.Name]]++
		}
	}
	return compiled
}

// InputEntry returns the input, as a value for the `previous` slot.
func (r *Renderer) InputEntry() *layout.Entry { return r.input }

// ShowsInput reports whether every prompt holds the input.
func (r *Renderer) ShowsInput() bool {
	for _, parts := range [][]part{r.system, r.prompt} {
		for _, p := range parts {
			if p.fixed == r.input {
				return true
			}
		}
	}
	return r.Shape == Flat || r.Shape == Chat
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

// shown returns the entries that a prompt shows of a layout.
func (r *Renderer) shown(l layout.Layout) []*layout.Entry {
	if r.PeekHint {
		for _, e := range l.Shown() {
			if !e.IsWhole() {
				return append([]*layout.Entry{{Text: layout.PeekHint}}, l.Shown()...)
			}
		}
	}
	return slices.Clip(l.Shown())
}

// EntryOverhead estimates the tokens that an entry costs beside its text.
func (r *Renderer) EntryOverhead() int {
	perMessage, _ := r.Counter.Overhead()
	switch {
	case r.usesTranscript:
		return r.Counter.Count(layout.Place{Step: 100}.Heading()) + 2
	case r.Shape == Chat:
		return max(perMessage, 1)
	}
	return 1
}
