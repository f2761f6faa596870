package render

import "github.com/lineval/lineval/internal/compress/history/layout"

// runningCount covers a prompt's first entries. Adding one costs the same
// however many came before it.
type runningCount struct {
	entries             int
	context, transcript layout.Size
	// closed counts the messages before the open one, which can still grow.
	closed        int
	open          layout.Size
	fromAssistant bool
}

// Count returns the prompt's token_count.
func (p *Prompt) Count(v Values) int {
	r, c := p.renderer, &p.count
	if c.entries == 0 && r.Shape != Templated {
		if c.open = r.input.Size(r.Counter); r.Shape == Chat {
			c.open = r.orEmpty(c.open)
		}
	}
	for _, e := range p.entries[c.entries:] {
		c.add(r, e)
	}
	_, total := r.Counter.Overhead()
	if system := c.fill(r, r.system, v); !system.IsEmpty() {
		total += r.countMessage(system)
	}
	if r.Shape == Templated {
		return total + r.countMessage(r.orEmpty(c.fill(r, r.prompt, v)))
	}
	total += c.closed + r.countMessage(r.orEmpty(c.open))
	if c.fromAssistant {
		total += r.countMessage(r.Counter.Measure(layout.NoFeedback))
	}
	return total
}

func (c *runningCount) add(r *Renderer, e *layout.Entry) {
	counter, glue := r.Counter, "\n"
	if c.entries++; c.entries == 1 {
		glue = ""
	}
	if r.usesContext {
		c.context = counter.Join(c.context, glue, e.Size(counter))
	}
	if r.usesTranscript {
		c.transcript = counter.Join(c.transcript, glue+heading(e), e.Size(counter))
	}
	switch {
	case r.Shape == Flat:
		c.open = counter.Join(c.open, "\n", e.Size(counter))
	case r.Shape == Newest:
		c.open = e.Size(counter)
	case r.Shape == Chat && e.FromUser() != c.fromAssistant:
		c.open = counter.Join(c.open, "\n", r.orEmpty(e.Size(counter)))
	case r.Shape == Chat:
		c.closed += r.countMessage(c.open)
		c.open, c.fromAssistant = r.orEmpty(e.Size(counter)), !e.FromUser()
	}
}

func (c *runningCount) fill(r *Renderer, parts []part, v Values) layout.Size {
	var size layout.Size
	for _, p := range parts {
		switch p.name {
		case "context":
			size = r.Counter.Join(size, "", c.context)
		case "transcript":
			size = r.Counter.Join(size, "", c.transcript)
		default:
			if e := v.entry(p); e != nil {
				size = r.Counter.Join(size, "", e.Size(r.Counter))
			}
		}
	}
	return size
}

func (r *Renderer) countMessage(content layout.Size) int {
	perMessage, _ := r.Counter.Overhead()
	return r.Counter.Tokens(content) + perMessage
}

func (r *Renderer) orEmpty(s layout.Size) layout.Size {
	if s.IsEmpty() {
		return r.Counter.Measure(layout.Empty)
	}
	return s
}

// Fixed counts all of a prompt but its history: the system message, the
// template, the values, the input and the overhead.
func (r *Renderer) Fixed(v Values) int {
	// One token stands in for the history, so that no message counts as empty.
	standIn := &layout.Entry{Text: "a"}
	if r.PeekHint {
		standIn.Text = layout.PeekHint + "a"
	}
	p := r.Prompt(layout.Layout{})
	p.Add(standIn)
	fixed := p.Count(v) - r.Copies
	if r.Shape == Flat || r.Shape == Chat {
		fixed -= r.Counter.Count("\n")
	}
	return fixed
}

// Room returns what one copy of the history may cost within a budget.
func (r *Renderer) Room(v Values, budget int) int { return (budget - r.Fixed(v)) / max(r.Copies, 1) }

// Cost returns a function that counts what a layout adds for each copy, rounded up.
func (r *Renderer) Cost(v Values) func(layout.Layout) int {
	fixed, copies := r.Fixed(v), max(r.Copies, 1)
	return func(l layout.Layout) int { return (r.Prompt(l).Count(v) - fixed + copies - 1) / copies }
}
