package view

import (
	"strings"

	"github.com/lineval/lineval/internal/text/split"
)

// wholeView returns the text from the first unit on, if it is within the budget.
func (j *Job) wholeView() (string, bool) {
	if j.total() == 0 && (j.First > 1 || j.req.GetFollow()) {
		return "", true
	}
	limit := j.limits()
	if j.req.GetFollow() || j.total() > limit.units {
		return "", false
	}
	if view, ok := j.showWithin(j.rest(), limit); ok {
		return view, true
	}
	// White space or an empty array has no units to put a marker for.
	return "", j.total() == 0
}

// rest returns the source from the first unit on.
func (j *Job) rest() string {
	if j.First == 1 || j.total() == 0 {
		return j.Text.Source()
	}
	start, _ := j.Text.Bounds(j.First)
	return j.Text.Source()[start:]
}

// showWithin returns text as a view shows it, unless that passes limit. It
// works through doubling pieces, so a large text is refused at little cost.
func (j *Job) showWithin(text string, limit cost) (string, bool) {
	var view string
	for size := 5 * min(limit.tokens, limit.bytes); text != ""; size *= 2 {
		end := min(size, len(text))
		if length := strings.IndexByte(text[end:], '\n'); length >= 0 {
			end += length + 1
		} else {
			end = len(text)
		}
		piece := j.plain(text[:end])
		if len(view)+len(piece) > limit.bytes {
			return "", false
		}
		view, text = view+split.Valid(piece), text[end:]
		allowed := limit.tokens
		if text != "" {
			allowed = min(allowed, unlimited-joinSlack) + joinSlack
		}
		if len(view) > limit.bytes || len(view) > allowed && j.countUpTo(view, allowed) > allowed {
			return "", false
		}
	}
	return view, true
}

// joinSlack is more than the tokens that a text can lose by growing at its end.
const joinSlack = 32

// countUpTo counts text's tokens, but may stop at any count above limit.
// It returns 0 where the budget has no limit on tokens.
func (j *Job) countUpTo(text string, limit int) int {
	if j.MaxTokens == 0 {
		return 0
	}
	for size := 8 * (min(limit, len(text)) + joinSlack); size < len(text); size *= 2 {
		if count := j.Counter.Count(text[:size]); count-joinSlack > limit {
			return count
		}
	}
	return j.Counter.Count(text)
}
