package strategies

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// peekRequest is lenient, since models copy a marker's words or the hint's.
var peekRequest = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^peek:?\s+(?:\[…\s*)?(?:steps?\s+)?(\d+)(?:\s*[-–]\s*\d+)?,?` +
		`(?:\s+(output\|feedback|output|feedback))?,?` +
		`(?:\s+(?:lines?\s+)?(\d+)(?:\s*([-–—])\s*(\d+)?)?)?(?:,?\s+from\s+(\d+))?\]?\.?$`)
})

// Lookup is an eval's request to read an earlier item. Its answer is one page,
// small enough to be shown whole.
type Lookup struct {
	// Step and Role name the item to read.
	Step int32
	Role pb.Role

	// first and last are lines, and from a byte of the first, counted from 1.
	first, last, from int
	counter           layout.Counter
	pageTokens        int
	// lines are the candidates for the page. The first may be a part of its line.
	lines []string
	// total counts the item's lines. cutAt is where the first was cut, or 0.
	total, cutAt int
	problem      string
}

// Lookup returns nil unless the run allows peeking and output is nothing but a
// request such as "PEEK step 7 feedback lines 20-60". The caller reads that
// item, sends [Lookup.Cut]'s request to CutPages unless it is nil, and makes
// [Lookup.Page]'s text the step's feedback.
func (h *History) Lookup(output string) *Lookup {
	const longestRequest = 200
	if !h.strategy.GetDistance().GetAllowPeek() || len(output) > longestRequest {
		return nil
	}
	m := peekRequest().FindStringSubmatch(strings.Trim(output, " \t\r\n`*\"'"))
	if m == nil {
		return nil
	}
	l := &Lookup{
		Step: int32(number(m[1], 0)), Role: pb.Role_ROLE_OUTPUT, counter: h.compactor.Counter,
		first: max(number(m[3], 1), 1), last: number(m[5], math.MaxInt32), from: max(number(m[6], 1), 1),
	}
	if m[3] != "" && m[4] == "" {
		l.last = l.first
	}
	l.first, l.last = max(min(l.first, l.last), 1), max(l.first, l.last)
	if role := strings.ToLower(m[2]); role == "feedback" || role != "output" && h.hasFeedback {
		l.Role = pb.Role_ROLE_FEEDBACK
	}
	// A page within half of the room stays whole as the newest item.
	room := h.eval.renderer.Room(shortestValues(), h.budget(h.eval))
	l.pageTokens = room/2 - h.compactor.Counter.Count(l.heading(1e6, 2e6, 3e6)+"\n\n"+l.more(1e6, 1e7))
	l.pageTokens = max(l.pageTokens, room/4, 1)
	return l
}

func number(digits string, unset int) int {
	if digits == "" {
		return unset
	}
	// Too large a number reads as the largest.
	n, _ := strconv.ParseInt(digits, 10, 32)
	return int(n)
}

// Cut takes the item's raw text, or found false if there is no such item. It
// returns a request for CutPages, or nil if there is nothing to cut.
func (l *Lookup) Cut(raw string, found bool) *pb.CutPagesRequest {
	l.lines, l.cutAt, l.problem = nil, 0, ""
	l.total = strings.Count(strings.TrimSuffix(raw, "\n"), "\n") + 1
	switch {
	case !found:
		l.problem = "[… " + l.item() + " does not exist]"
		return nil
	case l.first > l.total:
		l.problem = fmt.Sprintf("[… %s has only %d lines]", l.item(), l.total)
		return nil
	}
	req := &pb.CutPagesRequest{Budget: int32(l.pageTokens)}
	n, spent := 0, 0
	for line := range strings.SplitSeq(strings.TrimSuffix(raw, "\n"), "\n") {
		if n++; n < l.first {
			continue
		}
		if n > l.last || spent > l.pageTokens || l.cutAt > 0 {
			break
		}
		if n == l.first {
			line = l.startOf(line)
		}
		length := l.counter.Tokens(l.counter.Measure(line)) + 1
		l.lines, req.Lengths, spent = append(l.lines, line), append(req.Lengths, int32(length)), spent+length
	}
	return req
}

// startOf returns what a page can hold of its first line.
func (l *Lookup) startOf(line string) string {
	at := min(l.from-1, len(line))
	for at > 0 && at < len(line) && !utf8.RuneStart(line[at]) {
		at--
	}
	line = line[at:]
	_, oneRune := utf8.DecodeRuneInString(line)
	if end := max(l.counter.Prefix(line, l.pageTokens-1), oneRune); end < len(line) {
		l.cutAt = at + end
		return line[:end]
	}
	return line
}

// Page returns the step's feedback: the first page of cut, and how to ask for
// the next. cut is nil if Cut's request was.
func (l *Lookup) Page(cut *pb.CutPagesResponse) string {
	if len(l.lines) == 0 {
		return l.problem
	}
	count := 1
	if pages := cut.GetPages(); len(pages) > 0 {
		count = min(max(int(pages[0].GetCount()), 1), len(l.lines))
	}
	last := l.first + count - 1
	page := l.heading(l.first, last, l.total) + "\n" + strings.Join(l.lines[:count], "\n")
	switch {
	case l.cutAt > 0:
		return page + "\n" + l.more(last, l.cutAt+1)
	case last < min(l.last, l.total):
		return page + "\n" + l.more(last+1, 1)
	}
	return page
}

func (l *Lookup) item() string {
	return fmt.Sprintf("step %d %s", l.Step, layout.Place{Role: l.Role}.RoleName())
}

func (l *Lookup) heading(first, last, total int) string {
	return fmt.Sprintf("[… %s, lines %d-%d of %d]", l.item(), first, last, total)
}

func (l *Lookup) more(line, from int) string {
	request := fmt.Sprintf("PEEK %s lines %d-%d", l.item(), line, max(line, min(l.last, l.total)))
	if from > 1 {
		request += " from " + strconv.Itoa(from)
	}
	return "[… for more: " + request + "]"
}
