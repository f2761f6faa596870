package textfile

import "strings"

// Line returns the number, counted from 1, that an editor gives the line which
// holds the byte at offset.
func Line(text string, offset int) int {
	return 1 + LineEnds(text[:min(offset, len(text))])
}

// LineEnds counts the line ends in a text: "\n", "\r\n" and "\r" alike.
func LineEnds(text string) int {
	return strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
}
