package compact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// leastToDistill is in a model's tokens. Below it, markers would fill the view.
const leastToDistill = 24

// askToDistill asks for an item's best units within q.Limit. With no model,
// the offline selector chooses.
func (c *Compactor) askToDistill(q notes.RequestKey, item *layout.Item, model *pb.ModelEval) *Request {
	// Our first marker names the step, and Distill's doesn't.
	stepWords := c.Counter.Count(" step 1000000")
	req := &pb.DistillRequest{
		Source:    &pb.DistillRequest_Text{Text: item.Raw},
		MaxTokens: int32(q.Limit - stepWords), Tokenizer: c.Counter.Name(), Model: model,
		Flat: true,
	}
	if isProse(item.Raw) {
		req.Unit = pb.TextUnit_TEXT_UNIT_SENTENCE
	}
	if model != nil {
		req.Question = "This text is from an earlier step of a task. Which parts will later steps need: " +
			"names, paths, numbers, code, decisions, results and errors? The task:\n" + c.task()
	}
	return &Request{Distill: req, key: q, counter: c.Counter, subject: subjectOf(item.Place)}
}

// isProse reports whether lines are paragraphs, too long to choose among.
func isProse(text string) bool {
	const paragraphBytes = 200
	sample := text[:min(len(text), 16<<10)]
	lines := strings.Count(sample, "\n") - strings.Count(sample, "\n\n") + 1
	sentences := strings.Count(sample, ". ") + strings.Count(sample, "。")
	return len(sample)/lines > paragraphBytes && sentences > lines && !strings.HasPrefix(sample, "[")
}

// Cut shows an item within limit tokens, through Distill if it needs cutting. A
// limit too small for anything gives a marker alone.
func (c *Compactor) Cut(item *layout.Item, limit int, answers Answers) (*layout.Entry, *Request) {
	if item.Whole().Tokens(c.Counter) <= limit {
		return item.Whole(), nil
	}
	if limit < leastToDistill*c.perToken() {
		return c.shorten(item, pb.Tier_TIER_LOW, limit, nil), nil
	}
	q := notes.RequestKey{Purpose: notes.PurposeOversize, Key: item.Key, Limit: limit}
	answer, _ := answers.find(q)
	if answer == nil {
		return nil, c.askToDistill(q, item, nil)
	}
	if e := item.Show(layout.Form{Tier: pb.Tier_TIER_LOW, Spans: answer.Spans}); !answer.Failed() && e.Tokens(c.Counter) <= limit {
		return e, nil
	}
	return c.shorten(item, pb.Tier_TIER_LOW, limit, answer.Spans), nil
}

// Claim is something that wants room.
type Claim struct {
	// Least is given whatever the room. Want is for all of it, Copies times over.
	Least, Want, Copies int
}

// Divide gives each claim what it wants or an equal share of the room, for one copy.
func Divide(room int, claims []Claim) []int {
	order := make([]int, len(claims))
	for i, c := range claims {
		order[i] = i
		room -= min(c.Least, c.Want) * c.Copies
	}
	beyond := func(i int) int { return max(claims[i].Want-claims[i].Least, 0) * claims[i].Copies }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(beyond(a), beyond(b)) })
	given := make([]int, len(claims))
	for done, i := range order {
		c := claims[i]
		extra := min(beyond(i), max(room, 0)/(len(claims)-done)) / c.Copies
		given[i] = min(c.Least, c.Want) + extra
		room -= extra * c.Copies
	}
	return given
}

// linear cuts the last step's items to fair shares of the room.
func (c *compaction) linear() Outcome {
	entries := c.Layout.Entries
	claims := make([]Claim, len(entries))
	markers := make([]*layout.Entry, len(entries))
	room := c.Room
	for i, e := range entries {
		markers[i] = markerOnly(e.Item, pb.Tier_TIER_LOW)
		claims[i] = Claim{Least: markers[i].Tokens(c.Counter), Want: e.Item.Whole().Tokens(c.Counter), Copies: 1}
		room += claims[i].Least
	}
	room -= c.Cost(layout.Layout{Entries: markers})
	for ; room > 0; room-- {
		out := Outcome{Layout: layout.Layout{Entries: make([]*layout.Entry, len(entries))}}
		for i, limit := range Divide(room, claims) {
			cut, request := c.Cut(entries[i].Item, limit, c.Answers)
			if request != nil {
				return Outcome{Request: request}
			}
			if out.Layout.Entries[i] = cut; !cut.IsWhole() {
				out.Warnings = append(out.Warnings, CutWarning(subjectOf(cut.First)))
			}
		}
		over := c.Cost(out.Layout) - c.Room
		if over <= 0 {
			return out
		}
		room -= over
	}
	last := markers[len(markers)-1:]
	return Outcome{Layout: layout.Layout{Entries: last}, Warnings: []string{CutWarning(subjectOf(last[0].First))}}
}

// CutWarning says that something was distilled to fit.
func CutWarning(subject string) string {
	return subject + " was distilled to fit the token budget"
}
