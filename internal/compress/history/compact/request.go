package compact

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Result is what the call gave.
type Result struct {
	Distilled *pb.DistillResponse
	Text      string
	Err       error
}

// Request is a call to make: Distill, or else Model with Messages. The rest is
// what it takes to judge the result.
type Request struct {
	Distill  *pb.DistillRequest
	Model    *pb.ModelEval
	Messages []*pb.ChatMessage

	key     notes.RequestKey
	counter layout.Counter
	// subject names what is compressed, for a warning.
	subject string
	// got counts the text to compress, and most what is kept of a model's own text.
	got, most int
}

// Answers are those of one step, in order.
type Answers struct {
	// Step is 0 where answers aren't stored.
	Step int32
	List []*notes.Answer
}

func (a Answers) find(q notes.RequestKey) (*notes.Answer, layout.Written) {
	for i, answer := range slices.Backward(a.List) {
		if answer.RequestKey == q {
			return answer, layout.Written{Text: answer.Text, Step: a.Step, Index: i}
		}
	}
	return nil, layout.Written{}
}

// modelIsDown reports whether a call has failed in this step. Each would wait
// out its retries, so the step makes no more.
func (a Answers) modelIsDown() bool {
	return slices.ContainsFunc(a.List, func(answer *notes.Answer) bool { return answer.CallFailed })
}

// Answer judges a result. One that is of no use becomes a warning.
func (r *Request) Answer(result Result) *notes.Answer {
	answer := &notes.Answer{RequestKey: r.key}
	var problem string
	switch {
	case result.Err != nil:
		answer.CallFailed = true
		problem = fmt.Sprintf("failed: %.300s", strings.ToValidUTF8(result.Err.Error(), "\uFFFD"))
	case r.Distill != nil:
		answer.Spans, problem = r.readView(result.Distilled)
		answer.CallFailed = problem != "" && result.Distilled.GetModel() == "" && result.Distilled.GetUnanswered() > 0
	default:
		answer.Text, problem = r.readText(result.Text)
	}
	if problem != "" {
		answer.Warning = "fell back to extract for " + r.subject + ": the compressor " + problem
	}
	return answer
}

func (r *Request) readText(text string) (kept, problem string) {
	text = strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD"))
	switch count := r.counter.Tokens(r.counter.Measure(text)); {
	case text == "":
		return "", "returned nothing"
	case count > r.got:
		return "", "returned more than it got"
	case count <= r.most:
		return text, ""
	}
	const cutMarker = "\n[…]"
	text = text[:r.counter.Prefix(text, r.most-r.counter.Count(cutMarker))]
	if end := strings.LastIndexAny(text, " \n"); end > len(text)/2 {
		text = text[:end]
	}
	if text == "" {
		return "", "returned more than fits"
	}
	return text + cutMarker, ""
}

func (r *Request) readView(res *pb.DistillResponse) (spans []layout.Span, problem string) {
	if r.Distill.GetModel() != nil && res.GetModel() == "" && len(res.GetWarnings()) > 0 {
		reason := fmt.Sprintf("%.300s", strings.Join(res.GetWarnings(), "; "))
		if res.GetUnanswered() > 0 {
			return nil, "failed: " + reason
		}
		return nil, "chose nothing: " + reason
	}
	if spans = spansOf(r.Distill.GetText(), res); len(spans) == 0 && r.Distill.GetModel() != nil {
		return nil, "returned nothing"
	}
	return spans, ""
}

// spansOf finds in raw what a view shows of it.
func spansOf(raw string, res *pb.DistillResponse) []layout.Span {
	text := split.Split(raw, res.GetUnit())
	exists := func(n int) bool { return n >= 1 && n <= text.Len() }
	var spans []layout.Span
	for _, kept := range res.GetKept() {
		if first, last := int(kept.GetFirst()), int(kept.GetLast()); exists(first) && exists(last) {
			start, _ := text.Bounds(first)
			_, end := text.Bounds(last)
			spans = append(spans, layout.Span{Start: start, End: end})
		}
	}
	// A unit shown in part is not among the kept: its pieces stand around its markers.
	rows := strings.Split(res.GetView(), "\n")
	unit, at, end := 0, 0, 0
	find := func(row string) {
		if found := strings.Index(raw[at:end], row); found >= 0 && !layout.IsMarker(row) {
			spans = append(spans, layout.Span{Start: at + found, End: at + found + len(row)})
			at += found + len(row)
		}
	}
	for i, row := range rows {
		n := partMarkerUnit(row, text.Noun())
		if !exists(n) || i == 0 {
			continue
		}
		if n != unit {
			unit = n
			at, end = text.Bounds(n)
			find(rows[i-1])
		}
		if i+1 < len(rows) {
			if strings.HasSuffix(raw[at:end], rows[i+1]) {
				at = end - len(rows[i+1])
			}
			find(rows[i+1])
		}
	}
	return layout.Tidy(raw, spans)
}

func partMarkerUnit(row, noun string) int {
	number, ok := strings.CutPrefix(row, "[… part of "+noun+" ")
	if !ok {
		return 0
	}
	n, _ := strconv.Atoi(strings.TrimSuffix(number, "]"))
	return n
}
