package notes

import (
	"unicode/utf8"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	tierBits    = 0x07
	flagByModel = 0x08
	flagWritten = 0x10
	flagBare    = 0x20
)

func appendForm(b []byte, form layout.Form) []byte {
	flags := int(form.Tier)
	if form.ByModel {
		flags |= flagByModel
	}
	if form.Bare {
		flags |= flagBare
	}
	if form.Written.Text == "" {
		return appendSpans(appendInts(b, flags), form.Spans)
	}
	return appendWritten(appendSpans(appendInts(b, flags|flagWritten), form.Spans), form.Written)
}

func (r *reader) form() layout.Form {
	flags := r.int()
	form := layout.Form{Tier: pb.Tier(flags & tierBits), ByModel: flags&flagByModel != 0, Bare: flags&flagBare != 0, Spans: r.spans()}
	if flags&flagWritten != 0 {
		form.Written = r.written()
	}
	shorter := form.Tier >= pb.Tier_TIER_LOW && form.Tier <= pb.Tier_TIER_HIGH
	if !shorter || flags >= 2*flagBare || form.Bare && len(form.Spans) != 1 {
		r.fail()
	}
	return form
}

func appendSpans(b []byte, spans []layout.Span) []byte {
	b = appendInts(b, len(spans))
	at := 0
	for _, s := range spans {
		b = appendInts(b, s.Start-at, s.End-s.Start)
		at = s.End
	}
	return b
}

func (r *reader) spans() []layout.Span {
	var spans []layout.Span
	at := 0
	for range r.count() {
		start := at + r.int()
		at = start + r.int()
		spans = append(spans, layout.Span{Start: start, End: at})
	}
	return spans
}

func appendWritten(b []byte, w layout.Written) []byte {
	if w.Step == 0 {
		return appendText(appendInts(b, 0), w.Text)
	}
	return appendInts(b, int(w.Step), w.Index)
}

func (r *reader) written() layout.Written {
	if step := r.int(); step > 0 {
		return layout.Written{Step: int32(step), Index: r.int()}
	}
	return layout.Written{Text: r.text()}
}

// Show renders a stored form, or fails if it can't be a form of this item.
func Show(item *layout.Item, form layout.Form) (*layout.Entry, error) {
	between := func(at int) bool {
		return at == len(item.Raw) || at >= 0 && at < len(item.Raw) && utf8.RuneStart(item.Raw[at])
	}
	for _, s := range form.Spans {
		if s.Start < 0 || s.End < s.Start || s.End > len(item.Raw) || (!between(s.Start) || !between(s.End)) && utf8.ValidString(item.Raw) {
			return nil, Unreadable()
		}
	}
	return item.Show(form), nil
}
