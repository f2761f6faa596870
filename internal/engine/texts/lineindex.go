package texts

import (
	"context"
	"slices"
	"strings"
)

const (
	// indexBlock is the distance between a lineIndex's entries, in bytes.
	indexBlock = 64 << 10
	// scanBytes is how much a pass over a text reads at a time.
	scanBytes = 64 * indexBlock
)

// lineIndex finds a line without reading all that comes before it. A capture
// only grows, so its index is extended and never wrong.
type lineIndex struct {
	// breaks[i] is how many line breaks there are up to the end of block i.
	breaks []int64
	size   int64
	// unfinished is set if the last line has no line break.
	unfinished bool
}

func (s *Service) indexLines(ctx context.Context, text keptText) (lineIndex, error) {
	known, _ := s.lineIndexes.get(text.handle)
	if known.size == text.size {
		return known, nil
	}
	// Keep the full blocks, but read at least the last byte.
	full := max(0, min(known.size, text.size-1)) / indexBlock
	index := lineIndex{breaks: slices.Clone(known.breaks[:full]), size: text.size}
	for offset := full * indexBlock; offset < text.size; offset += scanBytes {
		data, err := text.read(ctx, offset, scanBytes)
		if err != nil {
			return lineIndex{}, err
		}
		for at := 0; at < len(data); at += indexBlock {
			block := data[at:min(at+indexBlock, len(data))]
			index.breaks = append(index.breaks, index.breaksBefore(len(index.breaks))+int64(strings.Count(block, "\n")))
		}
		index.unfinished = !strings.HasSuffix(data, "\n")
	}
	if len(index.breaks) > 1 {
		s.lineIndexes.put(text.handle, index)
	}
	return index, nil
}

func (x lineIndex) breaksBefore(block int) int64 {
	if block == 0 {
		return 0
	}
	return x.breaks[block-1]
}

func (x lineIndex) lines() int64 {
	if x.unfinished {
		return x.breaksBefore(len(x.breaks)) + 1
	}
	return x.breaksBefore(len(x.breaks))
}

// offsetOf returns where a line starts, or the text's size if there is no such line.
func (x lineIndex) offsetOf(ctx context.Context, text keptText, line int64) (int64, error) {
	if line == 1 {
		return 0, nil
	}
	block, _ := slices.BinarySearch(x.breaks, line-1)
	if block == len(x.breaks) {
		return x.size, nil
	}
	start := int64(block) * indexBlock
	data, err := text.read(ctx, start, indexBlock)
	if err != nil {
		return 0, err
	}
	at := 0
	for range line - 1 - x.breaksBefore(block) {
		at += strings.IndexByte(data[at:], '\n') + 1
	}
	return start + int64(at), nil
}
