package conversation

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// PeekTool is the tool by which a model reads what its prompt hides.
var PeekTool = chat.Tool{
	Name:        "lineval_peek",
	Description: "Read text that was left out of this conversation, where you see […] or an id such as #12. Give an id, or a query to search all earlier steps.",
	Parameters: `{"type":"object","properties":{"id":{"type":"string"},` +
		`"lines":{"type":"string","description":"Such as 20-60"},"query":{"type":"string"}}}`,
}

// A page is this share of the room, so that it is shown whole, within these bounds.
const (
	pageShare                       = 0.3
	leastPageTokens, mostPageTokens = 60, 6000
)

// numbers reads "12", "#12-40" or "lines 3:200-9", as models copy them from markers.
var numbers = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\d{1,9})(?::(\d{1,9}))?(\s*[-–—,]\s*#?(\d{1,9})?)?`)
})

// span is a range of ids or lines. offset is in bytes, into the first line.
type span struct{ first, offset, last int }

func readSpan(value gjson.Result) (s span, ok bool) {
	match := numbers().FindStringSubmatch(value.String())
	if match == nil {
		return span{first: 1, last: math.MaxInt32}, false
	}
	s.first, _ = strconv.Atoi(match[1])
	s.offset, _ = strconv.Atoi(match[2])
	switch s.last, _ = strconv.Atoi(match[4]); {
	case match[3] == "":
		s.last = s.first
	case match[4] == "":
		s.last = math.MaxInt32
	}
	s.first, s.last = max(min(s.first, s.last), 1), max(s.first, s.last, 1)
	return s, true
}

// Peek answers a call of [PeekTool] with one page, given the JSON of its arguments.
// A mistake in them is explained in the text, for the model to read.
func (c *Conversation) Peek(arguments string) (text string, isError bool) {
	args := gjson.Parse(arguments)
	ids, hasID := readSpan(args.Get("id"))
	lines, _ := readSpan(args.Get("lines"))
	query := strings.TrimSpace(args.Get("query").String())
	switch {
	case !hasID && query == "":
		return `Give an "id", such as "12", or a "query".`, true
	case len(c.items) == 0:
		return "Nothing has been left out of this conversation.", true
	case query != "":
		return c.searchPage(query, ids), false
	case ids.first < ids.last:
		return c.listPage(ids), false
	}
	item := c.item(ids.first)
	if item == nil {
		return fmt.Sprintf("There is no #%d: the ids go from #%d to #%d.", ids.first, c.items[0].Key, c.newest().Key), true
	}
	// A digest may list a call alone, and then it is the result that is wanted.
	if item.Kind == layout.Arguments && len(item.Sections) == 0 && item.Call.Result != nil {
		item = item.Call.Result
	}
	return c.textPage(item, lines)
}

func (c *Conversation) pageTokens() int {
	if c.budget == 0 {
		return mostPageTokens
	}
	room := c.budget - c.HeadTokens()
	return min(max(int(pageShare*float64(room)), leastPageTokens), mostPageTokens)
}

func (c *Conversation) textPage(item *layout.Item, lines span) (text string, isError bool) {
	raw := strings.TrimSuffix(item.Raw, "\n")
	total := strings.Count(raw, "\n") + 1
	if lines.first > total {
		return fmt.Sprintf("%s has only %d lines.", item.ID(), total), true
	}
	lines.last = min(lines.last, total)
	start := lineStart(raw, 0, lines.first-1)
	end := lineStart(raw, start, lines.last-lines.first+1)
	from := split.RuneStart(raw, min(start+lines.offset, lineStart(raw, start, 1)))
	const frameTokens = 45
	_, oneRune := utf8.DecodeRuneInString(raw[from:end])
	page := raw[from : from+max(c.counter.Prefix(raw[from:end], c.pageTokens()-frameTokens), oneRune)]
	next := ""
	if cut := strings.LastIndexByte(page, '\n'); from+len(page) < end && cut >= 0 {
		page = page[:cut+1]
		next = strconv.Itoa(lines.first + strings.Count(page, "\n"))
	} else if from+len(page) < end {
		next = fmt.Sprintf("%d:%d", lines.first, from+len(page)-start)
	}
	page = strings.TrimSuffix(page, "\n")
	text = fmt.Sprintf("[%s %s, lines %d-%d of %d]\n%s", item.ID(), titleOf(item), lines.first, lines.first+strings.Count(page, "\n"), total, page)
	switch {
	case next != "":
		text += fmt.Sprintf("\n[… for more: id %d, lines %s-%d]", item.Key, next, lines.last)
	case item.Kind == layout.Arguments && item.Call.Result != nil:
		text += "\n[… its result is " + item.Call.Result.ID() + "]"
	}
	return text, false
}

// lineStart returns the offset that lies some lines after another, or the text's end.
func lineStart(text string, at, lines int) int {
	for ; lines > 0; lines-- {
		length := strings.IndexByte(text[at:], '\n')
		if length < 0 {
			return len(text)
		}
		at += length + 1
	}
	return at
}

func titleOf(item *layout.Item) string {
	switch {
	case item.Call == nil:
		return speakers[item.Kind]
	case item.Kind == layout.Arguments:
		return "call"
	}
	return "result of " + oneLine(item.Call.Line, longestPreview)
}

// listPage gives each item of a range a line.
func (c *Conversation) listPage(ids span) string {
	var rows []string
	left, last := c.pageTokens(), min(ids.last, c.newest().Key)
	for key := max(ids.first, c.items[0].Key); key <= last; key++ {
		item := c.item(key)
		row := headingOf(item)
		if item.Raw == "" {
			continue
		} else if item.Kind != layout.Arguments {
			row += " " + oneLine(item.Raw, longestPreview)
		}
		if left -= c.counter.Count(row) + 1; left < 0 && len(rows) > 0 {
			rows = append(rows, fmt.Sprintf("[… for more: id %d-%d]", key, last))
			break
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return fmt.Sprintf("The ids go from #%d to #%d.", c.items[0].Key, c.newest().Key)
	}
	return strings.Join(rows, "\n")
}

// searchPage shows the best matches, best first, each with the lines that place it.
func (c *Conversation) searchPage(query string, ids span) string {
	const mostHits, leastOfBest = 12, 0.3
	var rows []string
	var best float32
	left := c.pageTokens()
	for _, hit := range c.searchBefore(c.newest().Key+1, query) {
		item := hit.Item
		if key := item.Key; (key < ids.first || key > ids.last) && (item.Call == nil || item.Call.Arguments.Key != ids.first) || !hit.Matches() {
			continue
		}
		if best = max(best, hit.Strength); hit.Strength < leastOfBest*best || len(rows) == mostHits {
			break
		}
		excerpt := item.Show(layout.Form{Tier: pb.Tier_TIER_LOW, Spans: c.compactor.InContext(item, hit.Span)})
		row := "[" + item.ID() + " " + titleOf(item) + "]\n" + excerpt.Text
		if len(rows) == 0 {
			row = row[:c.counter.Prefix(row, left)]
		}
		if cost := c.counter.Count(row); cost <= left {
			rows, left = append(rows, row), left-cost-1
		}
	}
	if len(rows) == 0 {
		return "Nothing in the earlier steps has these words."
	}
	return strings.Join(rows, "\n")
}
