// Package logtest makes build logs for tests.
package logtest

import (
	"fmt"
	"strings"
)

// Build returns a log of this many lines. A routine line is one of the formats
// in turn, given its number. The texts of special replace the lines from their
// numbers on, counted from 1.
func Build(lines int, special map[int]string, routine ...string) string {
	var log strings.Builder
	for n := 1; n <= lines; n++ {
		line, ok := special[n]
		if !ok {
			line = fmt.Sprintf(routine[n%len(routine)], n)
		}
		log.WriteString(line + "\n")
		n += strings.Count(line, "\n")
	}
	return log.String()
}
