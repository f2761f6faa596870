// Package view chooses units of a text within a budget, and renders them with
// a marker for each gap. It does no I/O.
package view

import (
	"math"
	"sync"
	"unsafe"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/distill/salience"
	"github.com/lineval/lineval/internal/text/split"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// DefaultMaxLines is the budget of a request that sets none.
const DefaultMaxLines = 120

// maxViewBytes leaves room in a 4 MiB reply for its other fields.
const maxViewBytes = 4<<20 - 16<<10

const unlimited = math.MaxInt32

// Job is one checked request on one text. It is safe for concurrent use.
type Job struct {
	Text *split.Text
	// First and Last are the units to choose from. Last is First-1 if there are none.
	First, Last int
	// MaxLines and MaxTokens are the budget, with the default filled in. 0 is no limit.
	MaxLines, MaxTokens int
	Counter             *tokens.Counter
	// Model ranks lines. It is nil, for the one that ships, except in benchmarks.
	Model *salience.Model

	req     *pb.DistillRequest
	whole   string
	isWhole bool
	// structure is found when it is first needed, and may be nil.
	structure func() *structure
	byValues  func() bool
}

// Source returns a request's text or data, without copying it.
func Source(req *pb.DistillRequest) string {
	if data := req.GetData(); len(data) > 0 {
		return unsafe.String(unsafe.SliceData(data), len(data))
	}
	return req.GetText()
}

// New checks req and cuts source into units. It ignores req's own source and model.
func New(source string, req *pb.DistillRequest) (*Job, error) {
	if err := validate(req); err != nil {
		return nil, err
	}
	counter, err := tokens.Get(req.GetTokenizer())
	if err != nil {
		return nil, fault.Under("tokenizer", err)
	}
	kind := req.GetUnit()
	if kind == pb.TextUnit_TEXT_UNIT_UNSPECIFIED && req.GetFollow() {
		// The numbering must not change when a growing array gets its last bracket.
		kind = pb.TextUnit_TEXT_UNIT_LINE
	}
	j := &Job{
		Text: split.Split(source, kind), First: max(1, int(req.GetFirstLine())),
		MaxLines: int(req.GetMaxLines()), MaxTokens: int(req.GetMaxTokens()), Counter: counter, req: req,
	}
	if j.MaxLines == 0 && j.MaxTokens == 0 {
		j.MaxLines = DefaultMaxLines
	}
	j.Last = j.Text.Len()
	if req.GetFollow() {
		j.Last = j.Text.Finished()
	}
	j.Last = max(j.Last, j.First-1)
	j.structure, j.byValues = sync.OnceValue(j.newStructure), sync.OnceValue(j.hasLongJSON)
	j.whole, j.isWhole = j.wholeView()
	if !j.isWhole && j.MaxTokens > 0 {
		if least := counter.Count(j.gapMarker(j.First, j.Last)); j.MaxTokens < least {
			return nil, fault.Field("max_tokens", "%d is too small for one marker: the minimum is %d", j.MaxTokens, least)
		}
	}
	return j, nil
}

func validate(req *pb.DistillRequest) error {
	switch {
	case req.GetMaxLines() < 0:
		return fault.Field("max_lines", "must not be negative, got %d", req.GetMaxLines())
	case req.GetMaxTokens() < 0:
		return fault.Field("max_tokens", "must not be negative, got %d", req.GetMaxTokens())
	case req.GetFirstLine() < 0:
		return fault.Field("first_line", "must not be negative, got %d", req.GetFirstLine())
	case pb.TextUnit_name[int32(req.GetUnit())] == "":
		return fault.Field("unit", "unknown unit %d", req.GetUnit())
	}
	return nil
}

// Whole reports that there is nothing to choose: the text is within the budget,
// or has no units. Offline then returns it, and no model need be asked.
func (j *Job) Whole() bool { return j.isWhole }

// Shown returns unit n as a view shows it: valid UTF-8, and plain if asked for.
// A plain unit too long for any view may be cut short.
func (j *Job) Shown(n int) string { return split.Valid(j.plain(j.Text.Unit(n))) }

// pick returns all that a shortened view shows of unit n. A count above maxTokens is not exact.
func (j *Job) pick(n, maxTokens int) pick {
	text, partial := j.withoutFrames(n)
	if !partial {
		if text = j.plain(j.Text.Unit(n)); len(text) <= maxViewBytes {
			text = split.Valid(text)
		}
	}
	return pick{number: n, text: text, partial: partial, cost: j.costOf(text, maxTokens)}
}

func (j *Job) total() int { return j.Last - j.First + 1 }

// plainLimit is where a plain copy of a unit stops: past what any view can hold.
const plainLimit = maxViewBytes + 1

func (j *Job) plain(text string) string { return j.plainIn(new(split.Terminal), text) }

func (j *Job) plainIn(terminal *split.Terminal, text string) string {
	if j.req.GetPlain() {
		return terminal.Show(text, plainLimit)
	}
	return text
}

// limits returns the budget with the reply's size as a third limit.
func (j *Job) limits() cost {
	limit := cost{units: j.MaxLines, tokens: j.MaxTokens, bytes: maxViewBytes}
	if limit.units == 0 {
		limit.units = unlimited
	}
	if limit.tokens == 0 {
		limit.tokens = unlimited
	}
	return limit
}
