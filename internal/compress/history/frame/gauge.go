package frame

import "github.com/lineval/lineval/internal/compress/history/layout"

// Gauge parts a prompt's count into what is fixed and what the history adds.
type Gauge struct {
	// Fixed counts the system message, template, values, input and overhead.
	Fixed  int
	frame  *Frame
	values Values
}

// Gauge measures the prompts that show these values.
func (f *Frame) Gauge(v Values) Gauge {
	// One token stands in for the history, so that no message counts as empty.
	standIn := &layout.Entry{Text: "a"}
	if f.PeekHint {
		standIn.Text = layout.PeekHint + "a"
	}
	t := f.Tally(layout.Layout{})
	t.Add(standIn)
	fixed := t.Count(v) - f.Copies
	if f.Shape == Flat || f.Shape == Chat {
		fixed -= f.Meter.Count("\n")
	}
	return Gauge{Fixed: fixed, frame: f, values: v}
}

// Room returns what one copy of the history may cost within a budget.
func (g Gauge) Room(budget int) int { return (budget - g.Fixed) / max(g.frame.Copies, 1) }

// Cost returns what a layout adds for each copy, rounded up.
func (g Gauge) Cost(l layout.Layout) int {
	copies := max(g.frame.Copies, 1)
	return (g.frame.Tally(l).Count(g.values) - g.Fixed + copies - 1) / copies
}
