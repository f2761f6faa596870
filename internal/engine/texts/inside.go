package texts

import (
	"context"
	"fmt"
	"math"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/distill/view"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// openReader returns a reader of what a request selects: whole units, or what is inside them.
func (s *Service) openReader(ctx context.Context, req *pb.PeekRequest, mark bookmark, page *peekPage) (unitReader, bookmark, error) {
	if req.GetPath() != "" || req.GetPattern() != "" && req.GetAround() > 0 {
		page.wanted = nil // The selection has applied it.
		return s.openSelection(ctx, req, mark)
	}
	isFirstPage := mark.number == 0
	reader, mark, err := s.openUnits(ctx, req, mark, page.byteLimit())
	if err == nil && isFirstPage && req.GetFirstChar() > 1 {
		reader = &skippingReader{unitReader: reader, chars: int(req.GetFirstChar()) - 1}
	}
	return reader, mark, err
}

// skippingReader leaves out the first characters of the first unit.
type skippingReader struct {
	unitReader
	chars int
}

func (r *skippingReader) next(limit int) (string, position, error) {
	skip := r.chars
	r.chars = 0
	text, at, err := r.unitReader.next(limit + skip*utf8.UTFMax)
	if skip == 0 || err != nil || text == "" {
		return text, at, err
	}
	bytes, chars := prefixOfChars(text, skip)
	if bytes == len(text) {
		return "", at, fault.Field("first_char", "%d is past the unit's end: it has %d characters with its line ending", skip+1, chars)
	}
	at.offset, at.inside = at.offset+int64(bytes), true
	return text[bytes:], at, nil
}

// selection is what a path, or a pattern with `around`, selects in a text. It
// is kept between pages, since finding it takes all of the text.
type selection struct {
	text  string
	units []selectedUnit
	total int64
}

// selectedUnit is a unit's number, and where what it gave ends in the selection's text.
type selectedUnit struct{ number, end int }

type selectionKey struct {
	splitKey
	path, pattern       string
	first, last, around int32
}

func (s *Service) openSelection(ctx context.Context, req *pb.PeekRequest, mark bookmark) (unitReader, bookmark, error) {
	text, err := s.open(ctx, req.GetHandle())
	if err != nil {
		return nil, mark, err
	}
	if mark.size > text.size {
		return nil, mark, wrongPageToken()
	}
	if mark.number > 0 {
		text.size = mark.size // A capture that grows between pages would shift the selection.
	}
	unit := max(req.GetUnit(), pb.TextUnit_TEXT_UNIT_LINE)
	key := selectionKey{splitKey{text.handle, text.size, unit}, req.GetPath(), req.GetPattern(), req.GetFirstLine(), req.GetLastLine(), req.GetAround()}
	selected, found := s.selections.get(key)
	if !found {
		units, err := s.split(ctx, text, unit)
		if err != nil {
			return nil, mark, err
		}
		if selected, err = selectInside(units, req); err != nil {
			return nil, mark, err
		}
		s.selections.put(key, selected)
	}
	mark.size, mark.total = text.size, selected.total
	at := sort.Search(len(selected.units), func(i int) bool { return int64(selected.units[i].number) >= mark.number })
	return &selectionReader{selection: selected, unit: at, offset: int(mark.offset)}, mark, nil
}

func selectInside(text *split.Text, req *pb.PeekRequest) (*selection, error) {
	first, last := int(req.GetFirstLine()), int(req.GetLastLine())
	if last == 0 {
		last = math.MaxInt32
	}
	candidates := text.Range(first, last)
	if req.GetPath() != "" {
		path, err := split.ParsePath(req.GetPath())
		if err != nil {
			return nil, fault.Field("path", "%v", err)
		}
		ranges := split.Parse(text.Source()).Find(path)
		if len(ranges) == 0 {
			return nil, fault.New(fault.NotFound, "PATH_NOT_FOUND", "the text has no valid JSON with a value at %s", req.GetPath())
		}
		candidates = func(yield func(int, string) bool) {
			for i, n := range text.UnitsOf(ranges) {
				if int(n) >= first && int(n) <= last && !yield(int(n), text.Source()[ranges[i].Start:ranges[i].End]) {
					return
				}
			}
		}
	}
	selected := &selection{total: int64(text.Len())}
	matches, find := view.Matcher(req.GetPattern()), view.Finder(req.GetPattern())
	var out strings.Builder
	for n, unit := range candidates {
		if !matches(unit) {
			continue
		}
		if around := int(req.GetAround()); req.GetPattern() != "" && around > 0 && utf8.RuneCountInString(unit) > 10*around {
			name := fmt.Sprintf("%s %d", text.Noun(), n)
			if req.GetPath() != "" {
				name = "the value"
			}
			unit = excerpts(unit, name, find(unit), around)
		}
		out.WriteString(unit + "\n")
		if count := len(selected.units); count > 0 && selected.units[count-1].number == n {
			selected.units = selected.units[:count-1]
		}
		selected.units = append(selected.units, selectedUnit{n, out.Len()})
	}
	selected.text = out.String()
	return selected, nil
}

// excerpts returns the characters around each match in a unit, with a marker
// for each cut. It stays on one line, so that lines can still be counted.
func excerpts(unit, name string, matches [][]int, around int) string {
	if len(matches) == 0 {
		matches = [][]int{{0, 0}} // It matches only without its colour codes.
	}
	var out strings.Builder
	at, chars := 0, 0
	advance := func(end int, hide bool) {
		count := utf8.RuneCountInString(unit[at:end])
		if marker := fmt.Sprintf("[… characters %d-%d of %s]", chars+1, chars+count, name); hide && count > len(marker) {
			out.WriteString(marker)
		} else {
			out.WriteString(unit[at:end])
		}
		at, chars = end, chars+count
	}
	for _, match := range matches {
		start := match[0]
		for n := 0; n < around && start > at; n++ {
			start = split.RuneStart(unit, start-1)
		}
		after, _ := prefixOfChars(unit[match[1]:], around)
		advance(max(start, at), true)
		advance(max(match[1]+after, at), false)
	}
	advance(len(unit), true)
	return out.String()
}

// selectionReader reads a selection from an offset in one of its units.
type selectionReader struct {
	*selection
	unit, offset int
}

func (r *selectionReader) next(int) (string, position, error) {
	if r.unit == len(r.units) {
		return "", position{}, nil
	}
	start, unit := r.offset, r.units[r.unit]
	if r.unit > 0 {
		start += r.units[r.unit-1].end
	}
	at := position{number: int64(unit.number), offset: int64(r.offset)}
	if start >= unit.end {
		return "", at, wrongPageToken()
	}
	r.unit, r.offset = r.unit+1, 0
	return r.text[start:unit.end], at, nil
}
