package texts

import (
	"context"
	"math"
	"strings"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// keptText is a text or capture as it stood at one size.
type keptText struct {
	texts  store.Texts
	handle string
	size   int64
}

func (s *Service) open(ctx context.Context, handle string) (keptText, error) {
	_, size, err := s.texts.ReadText(ctx, handle, 0, 0)
	return keptText{s.texts, handle, size}, err
}

func (t keptText) read(ctx context.Context, offset, length int64) (string, error) {
	data, _, err := t.texts.ReadText(ctx, t.handle, offset, min(length, t.size-offset))
	return data, err
}

// openUnits returns a reader at the bookmark, or at the request's first unit,
// and the bookmark brought up to date. pageBytes is how much to read at a time.
func (s *Service) openUnits(ctx context.Context, req *pb.PeekRequest, mark bookmark, pageBytes int) (unitReader, bookmark, error) {
	text, err := s.open(ctx, req.GetHandle())
	if err != nil {
		return nil, mark, err
	}
	size := text.size
	if mark.size > size {
		return nil, mark, wrongPageToken()
	}
	first := max(1, int64(req.GetFirstLine()))
	lines := &lineReader{ctx: ctx, text: text, at: mark.position, block: int64(pageBytes), wholeLines: req.GetPattern() != ""}

	if req.GetUnit() > pb.TextUnit_TEXT_UNIT_LINE {
		split, err := s.split(ctx, text, req.GetUnit())
		if err != nil {
			return nil, mark, err
		}
		mark.size, mark.total = size, int64(split.Len())
		if req.GetFirstLine() == 0 && req.GetLastLine() == 0 && req.GetPattern() == "" && req.GetFirstChar() == 0 {
			// The whole text, with what stands between its units.
			lines.at.number, lines.uncounted = 1, true
			return lines, mark, nil
		}
		mark.number = max(mark.number, first)
		return &splitReader{text: split, at: mark.position, wholeUnits: lines.wholeLines}, mark, nil
	}

	if mark.number > 0 && mark.size == size {
		return lines, mark, nil
	}
	index, err := s.indexLines(ctx, text)
	if err != nil {
		return nil, mark, err
	}
	mark.size, mark.total = size, index.lines()
	if mark.number == 0 {
		lines.at.number = first
		lines.at.offset, err = index.offsetOf(ctx, text, first)
	}
	return lines, mark, err
}

// lineReader streams lines from the store, holding little more than one page.
type lineReader struct {
	ctx   context.Context
	text  keptText
	at    position
	block int64
	// wholeLines is for a pattern, which must see all of a line, once.
	wholeLines bool
	// uncounted is set where the numbers are of another unit than lines.
	uncounted bool

	buffer string // From at.offset on.
}

func (r *lineReader) next(limit int) (string, position, error) {
	if r.wholeLines && !r.at.inside {
		limit = math.MaxInt
	}
	length := strings.IndexByte(r.buffer, '\n') + 1
	for length == 0 {
		held := int64(len(r.buffer))
		if len(r.buffer) >= limit || r.at.offset+held >= r.text.size {
			length = len(r.buffer)
			break
		}
		more, err := r.text.read(r.ctx, r.at.offset+held, max(r.block, held))
		if err != nil {
			return "", r.at, err
		}
		// A search that passes over much text reads it in ever larger blocks.
		r.buffer, r.block = r.buffer+more, min(2*r.block, scanBytes)
		length = strings.IndexByte(r.buffer, '\n') + 1
	}
	line, at := r.buffer[:length], r.at
	r.buffer, r.at.offset, r.at.inside = r.buffer[length:], at.offset+int64(length), false
	if !r.uncounted {
		r.at.number++
	}
	return line, at, nil
}

type splitKey struct {
	handle string
	size   int64
	unit   pb.TextUnit
}

// split cuts a text as Distill does, which takes all of it.
func (s *Service) split(ctx context.Context, text keptText, unit pb.TextUnit) (*split.Text, error) {
	key := splitKey{text.handle, text.size, unit}
	if split, found := s.splits.get(key); found {
		return split, nil
	}
	source, err := text.read(ctx, 0, text.size)
	if err != nil {
		return nil, err
	}
	split := split.Split(source, unit)
	s.splits.put(key, split)
	return split, nil
}

// splitReader reads records or sentences.
type splitReader struct {
	text       *split.Text
	at         position
	wholeUnits bool
}

func (r *splitReader) next(limit int) (string, position, error) {
	at := r.at
	if at.number > int64(r.text.Len()) {
		return "", at, nil
	}
	r.at = position{number: at.number + 1}
	unit := r.text.Unit(int(at.number))
	if at.offset > int64(len(unit)) {
		return "", at, wrongPageToken()
	}
	rest := unit[at.offset:]
	if len(rest) > limit && (at.inside || !r.wholeUnits) {
		return rest[:limit], at, nil
	}
	return rest + "\n", at, nil
}
