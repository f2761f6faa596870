package score

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// canonical removes the differences between two texts that a reader can't see.
func canonical(text string, ignoreCase bool) string {
	if ignoreCase {
		text = cases.Fold().String(text)
	}
	return norm.NFC.String(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n"))
}

func exact(answer, target string, ignoreCase bool) bool {
	return canonical(answer, ignoreCase) == canonical(target, ignoreCase)
}

func includes(answer, target string, ignoreCase bool) bool {
	return strings.Contains(canonical(answer, ignoreCase), canonical(target, ignoreCase))
}

// Only the end of an answer is searched for its last number.
const numericTailBytes = 64 << 10

// numeric compares exactly, however many digits there are, and says what it read.
func numeric(answer string, targets []string, tolerance float64) (right bool, detail string, err error) {
	answer = lastBoxed(answer)
	found := numbers(answer[max(0, len(answer)-numericTailBytes):])
	if len(found) == 0 {
		found = numbers(answer)
	}
	if len(found) == 0 {
		return false, "no number", nil
	}
	last := found[len(found)-1]
	if last.value == nil {
		return false, "no plain number at " + last.text, nil
	}
	// The tolerance is the decimal that was typed, not the nearest binary fraction.
	allowed, _ := new(big.Rat).SetString(strconv.FormatFloat(tolerance, 'g', -1, 64))
	for _, target := range targets {
		want, err := targetNumber(target)
		if err != nil {
			return false, "", err
		}
		distance := new(big.Rat).Sub(last.value, want)
		right = right || distance.Abs(distance).Cmp(allowed) <= 0
	}
	return right, "read " + last.text, nil
}

// lastBoxed returns what the last \boxed{} holds. Without one that holds
// something, it returns the whole text.
func lastBoxed(text string) string {
	const opening = `\boxed{`
	start := strings.LastIndex(text, opening)
	if start < 0 {
		return text
	}
	inside, depth := text[start+len(opening):], 1
	for i, r := range inside {
		switch r {
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 && i == 0 {
			break
		} else if depth == 0 {
			return inside[:i]
		}
	}
	return text
}

// targetNumber reads a target, which may have a unit but only one number.
func targetNumber(target string) (*big.Rat, error) {
	found := numbers(target)
	trimmed := strings.TrimSpace(target)
	switch {
	case len(found) == 0, found[0].value == nil, trimmed == "#DIV/0!":
		return nil, fmt.Errorf("the target %.80q is not a number, which the numeric scorer needs", target)
	case len(found) > 1:
		return nil, fmt.Errorf("the target %.80q is not one number; write decimals with a point, or pick the number with dataset.target_pattern", target)
	case strings.HasSuffix(trimmed, "-"), strings.HasPrefix(trimmed, "- "), strings.HasPrefix(trimmed, "(") && strings.HasSuffix(trimmed, ")"):
		return nil, fmt.Errorf("the target %.80q may be a negative number; write it with a minus sign just before it, or as digits alone", target)
	}
	return found[0].value, nil
}
