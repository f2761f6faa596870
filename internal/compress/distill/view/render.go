package view

import (
	"maps"
	"slices"
	"strings"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// render returns the view, and the spans of the units that it shows whole.
func (s *selection) render() (string, []*pb.Span) {
	j, shownGroups := s.job, s.shownGroups()
	var view strings.Builder
	var kept []*pb.Span
	next, separator, lastRow := j.First, "", ""
	row := func(text string) {
		view.WriteString(separator)
		view.WriteString(text)
		separator, lastRow = "\n", text
	}
	show := func(p pick) {
		switch n := p.number; {
		case p.partial:
		case len(kept) > 0 && int(kept[len(kept)-1].Last) == n-1:
			kept[len(kept)-1].Last++
			separator = j.separatorBefore(n)
		default:
			kept = append(kept, &pb.Span{First: int32(n), Last: int32(n)})
		}
		row(p.text)
		next = p.number + 1
	}
	gapUpTo := func(last int) {
		if next > last {
			return
		}
		if marker := s.countingMarker(next, last, shownGroups); !s.cheaperShown(next, last, marker) {
			row(marker)
			return
		}
		for next <= last {
			show(pick{number: next, text: j.Shown(next)})
		}
	}
	for _, n := range slices.Sorted(maps.Keys(s.index)) {
		gapUpTo(n - 1)
		show(s.picks[s.index[n]])
	}
	if gapUpTo(j.Last); len(s.picks) > 0 && lastRow == "" {
		view.WriteByte('\n') // Or an empty last line would be no line at all.
	}
	return view.String(), kept
}

// separatorBefore returns what joins unit n to the one before it. Sentences
// keep their own spacing, so that paragraphs stay paragraphs.
func (j *Job) separatorBefore(n int) string {
	if j.Text.Kind() != pb.TextUnit_TEXT_UNIT_SENTENCE {
		return "\n"
	}
	_, end := j.Text.Bounds(n - 1)
	start, _ := j.Text.Bounds(n)
	separator := j.Text.Source()[end:start]
	if j.req.GetPlain() {
		return strings.ReplaceAll(separator, "\r", "")
	}
	return separator
}

func (s *selection) finish() *pb.DistillResponse {
	s = s.withKeep()
	view, kept := s.render()
	if j := s.job; !j.req.GetFlat() && !j.req.GetFollow() {
		// A view is never longer than its text.
		if whole, ok := j.showWithin(j.rest(), cost{tokens: j.limits().tokens, bytes: len(view) + 1}); ok && j.total() > 0 {
			return j.response(strings.Clone(whole), []*pb.Span{{First: int32(j.First), Last: int32(j.Last)}}, nil)
		}
	}
	if s.job.mayEndLinesWithCR() {
		s.warn(`the text has no "\n", so each "\r" was read as overwriting its line; if they end lines, replace them with "\n"`)
	}
	return s.job.response(view, kept, s.warnings)
}

func (j *Job) wholeResponse() *pb.DistillResponse {
	if j.total() == 0 {
		return j.response(strings.Clone(j.whole), nil, nil)
	}
	return j.response(strings.Clone(j.whole), []*pb.Span{{First: int32(j.First), Last: int32(j.Last)}}, nil)
}

func (j *Job) response(view string, kept []*pb.Span, warnings []string) *pb.DistillResponse {
	if j.req.GetUnit() == pb.TextUnit_TEXT_UNIT_RECORD && j.Text.Kind() != pb.TextUnit_TEXT_UNIT_RECORD {
		warnings = append(warnings, "the text is not a valid JSON array, so it was cut into lines")
	}
	res := &pb.DistillResponse{
		View: view, Kept: kept, TotalCount: int32(j.total()), Unit: j.Text.Kind(),
		Warnings: warnings, NextLine: int32(j.Last + 1),
	}
	for _, span := range kept {
		res.KeptCount += span.GetLast() - span.GetFirst() + 1
	}
	return res
}
