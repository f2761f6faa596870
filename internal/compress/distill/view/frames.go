package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/compress/distill/salience"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// withoutFrames shows a line that redraws itself as a terminal leaves it, after
// any errors among its earlier frames. It is not ok if that would save little.
func (j *Job) withoutFrames(n int) (string, bool) {
	const leastFrames, leastBytes, mostErrors, longestError = 4, 160, 5, 1000
	if j.req.GetFlat() || j.req.GetPlain() || j.Text.Kind() != pb.TextUnit_TEXT_UNIT_LINE {
		return "", false
	}
	line := j.Text.Unit(n)
	last := split.LastFrame(line)
	if last < leastBytes || strings.Count(line[:last], "\r") < leastFrames {
		return "", false
	}
	var rows, errors []string
	hidden := 0
	mark := func() {
		if hidden > 0 {
			rows = append(rows, fmt.Sprintf("[… part of line %d: %s]", n, counted(hidden, "overwritten frame")))
		}
		hidden = 0
	}
	for frame := range strings.SplitSeq(line[:last], "\r") {
		switch {
		case frame == "":
		case len(errors) < mostErrors && len(frame) < longestError && salience.SoundsWrong(frame) && !slices.Contains(errors, withoutDigits(frame)):
			mark()
			rows, errors = append(rows, frame), append(errors, withoutDigits(frame))
		default:
			hidden++
		}
	}
	mark()
	text := strings.Join(append(rows, line[last:]), "\n")
	return split.Valid(text), len(text) < len(line)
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
