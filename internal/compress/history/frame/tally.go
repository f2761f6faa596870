package frame

import "github.com/lineval/lineval/internal/compress/history/layout"

// Tally counts a prompt as entries are added, at a cost for each that doesn't
// depend on those before it.
type Tally struct {
	frame               *Frame
	entries             int
	context, transcript layout.Size
	// closed counts the messages before the open one, which can still grow.
	closed   int
	open     layout.Size
	fromUser bool
}

// Tally counts a layout.
func (f *Frame) Tally(l layout.Layout) *Tally {
	t := &Tally{frame: f, fromUser: true}
	switch f.Shape {
	case Chat:
		t.open = t.orEmpty(f.input.Size(f.Meter))
	case Flat, Newest:
		t.open = f.input.Size(f.Meter)
	}
	for _, e := range f.Shown(l) {
		t.Add(e)
	}
	return t
}

// Add appends an entry to the history.
func (t *Tally) Add(e *layout.Entry) {
	f, m := t.frame, t.frame.Meter
	glue := "\n"
	if t.entries++; t.entries == 1 {
		glue = ""
	}
	if f.usesContext {
		t.context = m.Join(t.context, glue, e.Size(m))
	}
	if f.usesTranscript {
		t.transcript = m.Join(t.transcript, glue+heading(e), e.Size(m))
	}
	switch {
	case f.Shape == Flat:
		t.open = m.Join(t.open, "\n", e.Size(m))
	case f.Shape == Newest:
		t.open = e.Size(m)
	case f.Shape == Chat && e.FromUser() == t.fromUser:
		t.open = m.Join(t.open, "\n", t.orEmpty(e.Size(m)))
	case f.Shape == Chat:
		t.closed += t.message(t.open)
		t.open, t.fromUser = t.orEmpty(e.Size(m)), e.FromUser()
	}
}

// Count returns the prompt's token_count.
func (t *Tally) Count(v Values) int {
	f := t.frame
	_, total := f.Meter.Overhead()
	if system := t.fill(f.system, v); !system.IsEmpty() {
		total += t.message(system)
	}
	if f.Shape == Templated {
		return total + t.message(t.orEmpty(t.fill(f.prompt, v)))
	}
	total += t.closed + t.message(t.orEmpty(t.open))
	if !t.fromUser {
		total += t.message(f.Meter.Measure(layout.NoFeedback))
	}
	return total
}

func (t *Tally) fill(parts []part, v Values) layout.Size {
	var size layout.Size
	m := t.frame.Meter
	for _, p := range parts {
		switch p.name {
		case "context":
			size = m.Join(size, "", t.context)
		case "transcript":
			size = m.Join(size, "", t.transcript)
		default:
			if e := v.entry(p); e != nil {
				size = m.Join(size, "", e.Size(m))
			}
		}
	}
	return size
}

func (t *Tally) message(content layout.Size) int {
	perMessage, _ := t.frame.Meter.Overhead()
	return t.frame.Meter.Tokens(content) + perMessage
}

func (t *Tally) orEmpty(s layout.Size) layout.Size {
	if s.IsEmpty() {
		return t.frame.Meter.Measure(layout.Empty)
	}
	return s
}
