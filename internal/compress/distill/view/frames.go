package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/compress/distill/salience"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// leastFrames is how many make a line one that redraws itself.
const leastFrames = 4

// withoutFrames shows a line that redraws itself as a terminal leaves it, after
// any errors among its earlier frames. It is not ok if that would save little.
func (j *Job) withoutFrames(n int) (string, bool) {
	const leastBytes = 160
	if j.req.GetFlat() || j.req.GetPlain() || j.Text.Kind() != pb.TextUnit_TEXT_UNIT_LINE {
		return "", false
	}
	line := j.Text.Unit(n)
	last := split.LastFrame(line)
	if last < leastBytes || strings.Count(line[:last], "\r") < leastFrames {
		return "", false
	}
	var rows []string
	errors, hidden := errorsAmong(line[:last]), 0
	mark := func() {
		if hidden > 0 {
			rows = append(rows, fmt.Sprintf("[… part of line %d: %s]", n, counted(hidden, "overwritten frame")))
		}
		hidden = 0
	}
	for frame := range strings.SplitSeq(line[:last], "\r") {
		if at := slices.Index(errors, frame); at >= 0 {
			mark()
			rows, errors = append(rows, frame), slices.Delete(errors, at, at+1)
		} else if frame != "" {
			hidden++
		}
	}
	mark()
	text := strings.Join(append(rows, line[last:]), "\n")
	return split.Valid(text), len(text) < len(line)
}

// mayEndLinesWithCR is true of a file from an old Mac, which can't be told from one progress bar.
func (j *Job) mayEndLinesWithCR() bool {
	source := j.Text.Source()
	return !j.req.GetFlat() && !j.req.GetFollow() && !strings.Contains(source, "\n") && strings.Count(source, "\r") > leastFrames
}

// errorsAmong returns a few different frames: those that announce an error, and then those that only sound wrong.
func errorsAmong(frames string) (errors []string) {
	const most, longest = 5, 1000
	var patterns []string
	for _, isError := range []func(string) bool{salience.AnnouncesError, salience.SoundsWrong} {
		for frame := range strings.SplitSeq(frames, "\r") {
			if len(errors) < most && len(frame) < longest && isError(frame) && !slices.Contains(patterns, withoutDigits(frame)) {
				errors, patterns = append(errors, frame), append(patterns, withoutDigits(frame))
			}
		}
	}
	return errors
}

// liftOverwrittenErrors puts lines with an error among their overwritten frames
// among the best, since ranking reads only what a terminal is left showing.
// Where that has several errors of its own, one that was overwritten adds little.
func (j *Job) liftOverwrittenErrors(ranked []salience.Unit) []salience.Unit {
	const most = 3
	s := j.structure()
	if s == nil || len(ranked) == 0 || j.req.GetPlain() {
		return ranked
	}
	worth, errors, last := ranked[min(len(ranked)-1, j.roomInLines()/2)].Worth, 0, 0
	for _, unit := range ranked[:min(len(ranked), j.roomInLines())] {
		if line := j.Text.Unit(unit.Number); errors < most && salience.AnnouncesError(line[split.LastFrame(line):]) {
			errors++
		}
	}
	from, to := s.piecesOf(j.First, j.Last)
	for i := from; i < to && errors < most; i++ {
		if n := int(s.unitOf[i]); s.Pieces[i].Role == split.Overwritten && n != last && salience.AnnouncesError(s.Text(i)) {
			ranked = append(ranked, salience.Unit{Number: n, Worth: worth})
			errors, last = errors+1, n
		}
	}
	slices.SortStableFunc(ranked, func(a, b salience.Unit) int { return cmp.Compare(b.Worth, a.Worth) })
	return ranked
}

// withoutDigits makes the frames of one counter alike.
func withoutDigits(frame string) string {
	return strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return -1
		}
		return r
	}, frame)
}
