package limit

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/api/fault"
)

// Ids and labels are in every reply about a run, so they stay small.
const (
	maxIDLength   = 200
	maxLabelBytes = 8 << 10
)

// CheckLabels refuses a run's labels if one has no name, or they are too long.
func CheckLabels(labels map[string]string) error {
	size := 0
	for key, value := range labels {
		if key == "" {
			return fault.Field("labels", "a label needs a name")
		}
		const framing = 8
		size += len(key) + len(value) + framing
	}
	if size > maxLabelBytes {
		return fault.Field("labels", "may hold 8 KiB in all; put long texts in vars")
	}
	return nil
}

// CheckID refuses a run's id that is too long, or unprintable.
func CheckID(id string) error {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if utf8.RuneCountInString(id) > maxIDLength || strings.ContainsFunc(id, unprintable) {
		return fmt.Errorf("an id is at most %d printable characters", maxIDLength)
	}
	return nil
}
