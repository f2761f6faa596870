package layout

import (
	"strconv"
	"strings"
)

const markerOpening = "[… "

// The markers that name no step.
const (
	// Empty stands for a message with no text.
	Empty = "[… empty]"
	// NoFeedback closes a chat whose last item is an output.
	NoFeedback = "[… no feedback]"
	// PeekHint opens a context that hides text, where the eval may ask for it.
	PeekHint = "[… to read hidden text, reply with only: PEEK step N output|feedback lines A-B]"
	// withinLine stands for a part of a line of which another part is shown.
	withinLine = "[…]"
)

// IsMarker reports whether a line has the shape of a marker.
func IsMarker(line string) bool {
	return strings.HasPrefix(line, "[…") && strings.HasSuffix(line, "]")
}

// RoleName is "output" or "feedback".
func (p Place) RoleName() string {
	if p.IsFeedback() {
		return "feedback"
	}
	return "output"
}

// Heading names an item in a transcript.
func (p Place) Heading() string {
	return "[" + numbered("step", int(p.Step), int(p.Step)) + " " + p.RoleName() + "]"
}

func numbered(noun string, first, last int) string {
	if first == last {
		return noun + " " + strconv.Itoa(first)
	}
	return noun + "s " + strconv.Itoa(first) + "-" + strconv.Itoa(last)
}

func foldMarker(first, last Place) string {
	return markerOpening + numbered("step", int(first.Step), int(last.Step)) + "]"
}

func summaryMarker(first, last int32) string {
	return markerOpening + numbered("step", int(first), int(last)) + summarized
}

const summarized = ", summarized]"

// SummaryIn returns what a model wrote, if text is the text of such an entry.
func SummaryIn(text string) (written string, ok bool) {
	marker, written, _ := strings.Cut(text, "\n")
	return written, IsMarker(marker) && strings.HasSuffix(marker, summarized) && written != ""
}

// gapMarker names hidden lines. An item's first marker also names its step,
// unless that is 0.
func gapMarker(step int32, first, last int) string {
	if step == 0 {
		return markerOpening + numbered("line", first, last) + "]"
	}
	return markerOpening + numbered("step", int(step), int(step)) + " " + numbered("line", first, last) + "]"
}
