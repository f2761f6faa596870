package split

import (
	"fmt"
	"strconv"
	"strings"
)

// ParseRange reads "7", "41-1244" and "41-", for which last is 0.
func ParseRange(text string) (first, last int32, err error) {
	from, to, isRange := strings.Cut(strings.NewReplacer("–", "-", ":", "-", "..", "-").Replace(text), "-")
	if !isRange {
		to = from
	}
	start, startErr := strconv.ParseInt(from, 10, 32)
	end, endErr := strconv.ParseInt(to, 10, 32)
	if startErr != nil || start < 1 || to != "" && (endErr != nil || end < start) {
		return 0, 0, fmt.Errorf("%q is not a range: count from 1, and write it as 7, 41-1244 or 41-", text)
	}
	return int32(start), int32(end), nil
}
