// Package layout says how a history is shown: which items are whole, cut or
// folded, and what text stands for each. It chooses nothing.
//
// Stored notes are rendered by this package, so its texts can never change. A
// new wording needs a new kind of note.
package layout

import (
	"slices"
	"strings"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Place says which item of a history is meant.
type Place struct {
	// Key rises through the history.
	Key  int
	Step int32
	Role pb.Role
}

// PlaceOf returns the place of a run's item.
func PlaceOf(step int32, role pb.Role) Place {
	if role == pb.Role_ROLE_FEEDBACK {
		return Place{Key: 2*int(step) + 1, Step: step, Role: role}
	}
	return Place{Key: 2 * int(step), Step: step, Role: pb.Role_ROLE_OUTPUT}
}

// PlaceAt returns the place in a run that has this key.
func PlaceAt(key int) Place {
	return PlaceOf(int32(key/2), pb.Role_ROLE_OUTPUT+pb.Role(key%2))
}

// IsFeedback reports whether the place holds feedback and not an output.
func (p Place) IsFeedback() bool { return p.Role == pb.Role_ROLE_FEEDBACK }

// Item is one text of a history: the unit that is given a tier.
type Item struct {
	Place
	Raw    string
	Pinned bool

	// The rest is for the items of a message list.
	Kind Kind
	// Call is set for a call's arguments and its result.
	Call *Call
	// Sections are a call's long arguments, or the entries of an old digest.
	Sections []Section

	whole *Entry
}

// Entry is one stretch of a context: an item in some form, or a fold. Once it
// is in a layout it doesn't change.
type Entry struct {
	// Item is nil for a fold, which lets go of its items' text.
	Item *Item
	// First and Last are the items covered, both included.
	First, Last Place
	Form
	// Text is what the context shows.
	Text string

	size     Size
	measured bool
}

// Form is all that is stored of an entry.
type Form struct {
	Tier pb.Tier
	// Spans are the parts of the raw text that are shown.
	Spans []Span
	// Written is what a model wrote in place of the raw text.
	Written Written
	// ByModel says that a model made this tier, which is then never made again.
	ByModel bool
	// Bare marks a window's edge: the end of an item, with no marker before it.
	Bare bool
}

// Written is a model's text, and where it is stored.
type Written struct {
	Text string
	// Step and Index name the answer that holds it. Step is 0 if none does.
	Step  int32
	Index int
}

// Whole shows the item as it is.
func (it *Item) Whole() *Entry {
	if it.whole == nil {
		it.whole = it.Given(Form{Tier: pb.Tier_TIER_RAW}, it.Raw)
	}
	return it.whole
}

// Show shows the item in a shorter form.
func (it *Item) Show(form Form) *Entry { return it.Given(form, it.render(form)) }

// Given shows the item as a text that was rendered earlier.
func (it *Item) Given(form Form, text string) *Entry {
	return &Entry{Item: it, First: it.Place, Last: it.Place, Form: form, Text: text}
}

// Fold covers items with one marker.
func Fold(first, last Place) *Entry {
	return &Entry{First: first, Last: last, Form: Form{Tier: pb.Tier_TIER_FOLDED}, Text: foldMarker(first, last)}
}

// Summary covers items with a marker and what a model wrote of them.
func Summary(first, last Place, written Written) *Entry {
	e := Fold(first, last)
	e.Written = written
	e.Text = summaryMarker(first.Step, last.Step) + "\n" + written.Text
	return e
}

// AtTier returns the same text under another tier.
func (e *Entry) AtTier(tier pb.Tier) *Entry {
	if e.Tier == tier {
		return e
	}
	moved := *e
	moved.Tier = tier
	return &moved
}

// IsFold reports whether the entry is a marker for whole items, with or
// without a summary.
func (e *Entry) IsFold() bool { return e.Item == nil }

// IsSummary reports whether the entry is a fold that a model wrote about.
func (e *Entry) IsSummary() bool { return e.IsFold() && e.Written.Text != "" }

// IsWhole reports whether the entry is an item at the raw tier.
func (e *Entry) IsWhole() bool { return e.Tier == pb.Tier_TIER_RAW }

// FromUser reports whether a chat shows the entry in a user's message.
func (e *Entry) FromUser() bool { return e.IsFold() || e.Item.IsFeedback() }

// Size measures the entry's text, once.
func (e *Entry) Size(m Counter) Size {
	if !e.measured {
		e.size, e.measured = m.Measure(e.Text), true
	}
	return e.size
}

// Tokens counts the entry's text on its own.
func (e *Entry) Tokens(m Counter) int { return m.Tokens(e.Size(m)) }

// Layout is a history as it is shown, oldest first.
type Layout struct {
	Entries []*Entry
	// Hidden is the number of leading entries that are held but not shown: a
	// mask's window may open on them again.
	Hidden int
	// Quoted is the key up to which a message list's items are shown in its digest.
	Quoted int
}

// Shown returns the entries that make the context.
func (l Layout) Shown() []*Entry { return l.Entries[l.Hidden:] }

// Context joins the shown entries.
func (l Layout) Context() string {
	texts := make([]string, len(l.Shown()))
	for i, e := range l.Shown() {
		texts[i] = e.Text
	}
	return strings.Join(texts, "\n")
}

// Covering returns the shown entry that covers a key, or nil.
func (l Layout) Covering(key int) *Entry {
	shown := l.Shown()
	i, _ := slices.BinarySearchFunc(shown, key, func(e *Entry, key int) int { return e.Last.Key - key })
	if i == len(shown) || shown[i].First.Key > key {
		return nil
	}
	return shown[i]
}

// MergeFolds returns the entries with one marker for each run of plain folds.
// A nil in entries stands for a fold of the entry at that index in covered.
func MergeFolds(entries, covered []*Entry) []*Entry {
	folded := func(i int) bool { return entries[i] == nil || entries[i].IsFold() && !entries[i].IsSummary() }
	var merged []*Entry
	for i := 0; i < len(entries); i++ {
		if !folded(i) {
			merged = append(merged, entries[i])
			continue
		}
		first := i
		for i+1 < len(entries) && folded(i+1) {
			i++
		}
		if first == i && entries[i] != nil {
			merged = append(merged, entries[i])
		} else {
			merged = append(merged, Fold(covered[first].First, covered[i].Last))
		}
	}
	return merged
}
