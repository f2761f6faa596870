package notes

import (
	"github.com/lineval/lineval/internal/compress/history/layout"
)

type operation int

const (
	// opWhole shows every item from one key to another as it is.
	opWhole operation = iota
	// opFold covers a range with one marker.
	opFold
	// opMasked shows the outputs of a range, and a marker for each feedback.
	opMasked
	// opForm shows one item in a shorter form.
	opForm
	// opSummary covers a range with what a model wrote.
	opSummary
	// opHide holds the entries so far without showing them.
	opHide

	operationBits = 4
)

type run struct {
	op          operation
	first, last int
	form        layout.Form
}

// Layout is a layout without its texts.
type Layout struct {
	runs []run
}

// Of returns what is stored of a layout.
func Of(l layout.Layout) *Layout {
	stored := &Layout{}
	for i, e := range l.Entries {
		if i == l.Hidden && i > 0 {
			stored.runs = append(stored.runs, run{op: opHide, first: e.First.Key, last: e.First.Key - 1})
		}
		stored.add(e, i+1 < len(l.Entries) && isMask(l.Entries[i+1]))
	}
	return stored
}

func isMask(e *layout.Entry) bool {
	return e.IsFold() && !e.IsSummary() && e.First == e.Last && e.First.IsFeedback()
}

// OfPieces returns what is stored of entries that are shortened, and aren't neighbours.
func OfPieces(entries []*layout.Entry) *Layout {
	stored := &Layout{}
	for _, e := range entries {
		stored.runs = append(stored.runs, run{op: opForm, first: e.First.Key, last: e.Last.Key, form: e.Form})
	}
	return stored
}

// add relies on neighbouring entries covering neighbouring items.
func (l *Layout) add(e *layout.Entry, beforeMask bool) {
	next := run{op: opForm, first: e.First.Key, last: e.Last.Key, form: e.Form}
	switch {
	case isMask(e) || e.IsWhole() && !e.First.IsFeedback() && beforeMask:
		next.op = opMasked
	case e.IsWhole():
		next.op = opWhole
	case e.IsSummary():
		next.op = opSummary
	case e.IsFold():
		next.op = opFold
	}
	if n := len(l.runs); n > 0 && l.runs[n-1].op == next.op && (next.op == opWhole || next.op == opMasked) {
		l.runs[n-1].last = next.last
		return
	}
	l.runs = append(l.runs, next)
}

func (l *Layout) appendTo(b []byte) []byte {
	b = appendInts(b, len(l.runs))
	at := 0
	for _, r := range l.runs {
		b = appendInts(b, (r.first-at)<<operationBits|int(r.op))
		switch r.op {
		case opWhole, opFold, opMasked:
			b = appendInts(b, r.last-r.first)
		case opForm:
			b = appendForm(b, r.form)
		case opSummary:
			b = appendWritten(appendInts(b, r.last-r.first), r.form.Written)
		}
		at = r.last + 1
	}
	return b
}

func (r *reader) layout() *Layout {
	l := &Layout{}
	at := 0
	for range r.count() {
		head := r.int()
		next := run{op: operation(head & (1<<operationBits - 1)), first: at + head>>operationBits}
		next.last = next.first
		switch next.op {
		case opWhole, opFold, opMasked:
			next.last += r.int()
		case opForm:
			next.form = r.form()
		case opSummary:
			next.last += r.int()
			next.form.Written = r.written()
		case opHide:
			next.last--
		default:
			r.fail()
		}
		l.runs = append(l.runs, next)
		at = next.last + 1
	}
	return l
}

// Source gives a stored layout its texts back.
type Source interface {
	// Items returns the items with keys from first to last, in order.
	Items(first, last int) ([]*layout.Item, error)
	// Place returns the place that has this key.
	Place(key int) (layout.Place, bool)
	// Answer returns one of a step's answers, or nil.
	Answer(step int32, index int) (*Answer, error)
}

// Build renders the layout.
func (l *Layout) Build(source Source) (layout.Layout, error) {
	var built layout.Layout
	for _, r := range l.runs {
		if r.op == opHide {
			built.Hidden = len(built.Entries)
			continue
		}
		entries, err := r.build(source)
		if err != nil {
			return layout.Layout{}, err
		}
		built.Entries = append(built.Entries, entries...)
	}
	return built, nil
}

// KeysShown calls visit with each range of keys whose items Build will ask for.
func (l *Layout) KeysShown(visit func(first, last int)) {
	for _, r := range l.runs {
		if r.op == opWhole || r.op == opMasked || r.op == opForm {
			visit(r.first, r.last)
		}
	}
}

func (r run) build(source Source) ([]*layout.Entry, error) {
	if w := &r.form.Written; w.Step > 0 {
		answer, err := source.Answer(w.Step, w.Index)
		if err != nil {
			return nil, err
		}
		if answer == nil {
			return nil, Unreadable()
		}
		w.Text = answer.Text
	}
	if r.op == opFold || r.op == opSummary {
		return r.buildFold(source)
	}
	items, err := source.Items(r.first, r.last)
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, Unreadable()
	}
	entries := make([]*layout.Entry, len(items))
	for i, item := range items {
		switch {
		case r.op == opForm:
			entries[i], err = Show(item, r.form)
		case r.op == opMasked && item.IsFeedback():
			entries[i] = layout.Fold(item.Place, item.Place)
		default:
			entries[i] = item.Whole()
		}
	}
	return entries, err
}

func (r run) buildFold(source Source) ([]*layout.Entry, error) {
	first, hasFirst := source.Place(r.first)
	last, hasLast := source.Place(r.last)
	switch {
	case !hasFirst || !hasLast:
		return nil, Unreadable()
	case r.op == opSummary:
		return []*layout.Entry{layout.Summary(first, last, r.form.Written)}, nil
	}
	return []*layout.Entry{layout.Fold(first, last)}, nil
}
