package texts

import (
	"cmp"
	"context"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/paging"
	"github.com/lineval/lineval/internal/compress/distill/view"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	defaultPageSize = 100_000
	// At four bytes a character and 14 a span, these two fit one reply.
	maxPageSize    = 1_000_000
	maxPageMatches = 10_000
)

// unitReader reads a text's units in order, each with its line ending.
type unitReader interface {
	// next returns the rest of the unit at its position, or "" at the end. It
	// may stop past limit bytes, and is then not called again.
	next(limit int) (text string, at position, err error)
}

// Peek reads one page of a kept text. A page costs about what it returns or
// searches, so paging through a text takes time linear in its size.
func (s *Service) Peek(ctx context.Context, req *pb.PeekRequest) (*pb.PeekResponse, error) {
	if err := checkPeek(req); err != nil {
		return nil, err
	}
	mark, err := readPageToken(req)
	if err != nil {
		return nil, err
	}
	page := newPeekPage(req)
	reader, mark, err := s.openReader(ctx, req, mark, page)
	if err != nil {
		return nil, err
	}
	if err := page.fill(reader); err != nil {
		return nil, err
	}

	reply := &pb.PeekResponse{TotalLines: int32(mark.total), Matches: page.matches}
	if req.GetRaw() {
		reply.Data = []byte(page.text.String())
	} else {
		reply.Text = split.Valid(page.text.String())
	}
	if page.next != nil {
		mark.position = *page.next
		reply.NextPageToken = mark.token(req)
	}
	return reply, nil
}

func checkPeek(req *pb.PeekRequest) error {
	first, last := req.GetFirstLine(), req.GetLastLine()
	switch {
	case req.GetHandle() == "":
		return fault.Field("handle", "is required")
	case first < 0:
		return fault.Field("first_line", "can't be negative, and is %d", first)
	case last < 0:
		return fault.Field("last_line", "can't be negative, and is %d", last)
	case last > 0 && last < first:
		return fault.Field("last_line", "%d is before first_line, %d", last, first)
	case req.GetPageSize() < 0:
		return fault.Field("page_size", "can't be negative, and is %d", req.GetPageSize())
	case req.GetAround() < 0:
		return fault.Field("around", "can't be negative, and is %d", req.GetAround())
	case req.GetFirstChar() < 0:
		return fault.Field("first_char", "can't be negative, and is %d", req.GetFirstChar())
	case req.GetFirstChar() > 0 && (req.GetPattern() != "" || req.GetPath() != ""):
		return fault.Field("first_char", "can't go with a pattern or a path")
	case pb.TextUnit_name[int32(req.GetUnit())] == "":
		return fault.Field("unit", "%d is not a known unit", req.GetUnit())
	}
	return nil
}

// peekPage is one page being filled.
type peekPage struct {
	size   int
	last   int64
	wanted func(unit string) bool // Nil: every unit.
	// numbered is set where the reply says which units are on the page.
	numbered bool

	text    strings.Builder
	matches []*pb.Span
	next    *position // Nil: nothing is left.
}

func newPeekPage(req *pb.PeekRequest) *peekPage {
	page := &peekPage{
		size:     min(cmp.Or(int(req.GetPageSize()), defaultPageSize), maxPageSize),
		last:     cmp.Or(int64(req.GetLastLine()), math.MaxInt64),
		numbered: req.GetPattern() != "" || req.GetPath() != "",
	}
	if req.GetPattern() != "" {
		page.wanted = view.Matcher(req.GetPattern())
	}
	return page
}

// byteLimit is enough bytes to hold more characters than the page does.
func (p *peekPage) byteLimit() int { return (p.size + 1) * utf8.UTFMax }

// fill takes the first page of the units, cut as CutPages cuts.
func (p *peekPage) fill(reader unitReader) error {
	var err error
	paging.First(func(fits func(int) bool) {
		for more := true; more; {
			var text string
			var at position
			text, at, err = reader.next(p.byteLimit())
			more = err == nil && text != "" && at.number <= p.last && p.offer(text, at, fits)
		}
	}, p.size)
	return err
}

// offer adds a unit if it is wanted, in pieces if it is longer than a page, and
// reports whether there is still room.
func (p *peekPage) offer(text string, at position, fits func(int) bool) bool {
	if p.wanted != nil && !at.inside && !p.wanted(strings.TrimSuffix(text, "\n")) {
		return true
	}
	for text != "" {
		bytes, chars := prefixOfChars(text, p.size)
		if len(p.matches) == maxPageMatches || !fits(chars) {
			p.next = new(at)
			return false
		}
		p.text.WriteString(text[:bytes])
		if p.numbered {
			p.matches = withUnit(p.matches, int32(at.number))
		}
		text, at.offset, at.inside = text[bytes:], at.offset+int64(bytes), true
	}
	return true
}

// prefixOfChars measures text's first characters, up to most. A byte that isn't
// UTF-8 counts as one.
func prefixOfChars(text string, most int) (bytes, chars int) {
	for i := range text {
		if chars == most {
			return i, chars
		}
		chars++
	}
	return len(text), chars
}

// withUnit adds a unit to spans that end at or before it.
func withUnit(spans []*pb.Span, number int32) []*pb.Span {
	if last := len(spans) - 1; last >= 0 && spans[last].GetLast() >= number-1 {
		spans[last].Last = number
		return spans
	}
	return append(spans, &pb.Span{First: number, Last: number})
}
