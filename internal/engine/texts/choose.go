package texts

import (
	"cmp"
	"context"
	"slices"

	"github.com/lineval/lineval/internal/compress/distill/asks"
	"github.com/lineval/lineval/internal/compress/distill/view"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// maxNarrowingRounds bounds the rounds after the first.
const maxNarrowingRounds = 3

// choose asks the model which units to show, and then, while those are too
// many, which of them to keep. Its only error is the context's.
func choose(ctx context.Context, asker *asker, job *view.Job, req *pb.DistillRequest) (view.Choice, error) {
	prompt := asks.Prompt{Question: req.GetQuestion(), Noun: job.Text.Noun(), Follow: req.GetFollow()}
	var rows []asks.Row
	if job.ByValues() {
		prompt.Noun, rows = "value", asks.ValueRows(job.Values())
	} else {
		rows = asks.Rows(job.Text, job.First, job.Last)
	}
	under := func(row asks.Row) string { return asks.Under(rowsNumbered(rows, job.Parents(row.Number))) }
	if job.HasStructure() {
		prompt.Under = under
	}
	answers, err := asker.round(ctx, prompt, asks.Ask{Rows: rows, Share: rowsThatFit(job, rows)})
	if err != nil {
		return view.Choice{}, err
	}
	var choice view.Choice
	var chosen []asks.Row
	for _, a := range answers {
		chosen = append(chosen, a.chosen...)
		if a.err != nil {
			choice.Unanswered = append(choice.Unanswered, view.Range{First: a.Rows[0].Number, Last: a.Rows[len(a.Rows)-1].Number})
		}
	}

	// The chosen rows are now far apart, so each says what it is under.
	prompt.Narrowing, prompt.Follow, prompt.Under = true, false, nil
	for i, row := range chosen {
		if parents := under(row); parents != "" {
			chosen[i].Text += " (under: " + parents + ")"
		}
	}
	for round := 0; round < maxNarrowingRounds && len(chosen) > 1 && !job.Fits(asks.Numbers(chosen)); round++ {
		answers, err := asker.round(ctx, prompt, asks.Ask{Rows: chosen, Share: min(rowsThatFit(job, chosen), len(chosen)-1)})
		if err != nil {
			return view.Choice{}, err
		}
		kept := keptBy(answers)
		if len(kept) == 0 || len(kept) == len(chosen) {
			break
		}
		chosen = kept
	}
	choice.Units = asks.Numbers(chosen)
	return choice, nil
}

// rowsNumbered returns the rows that have these numbers.
func rowsNumbered(rows []asks.Row, numbers []int) (found []asks.Row) {
	for _, n := range numbers {
		if at, ok := slices.BinarySearchFunc(rows, n, func(row asks.Row, n int) int { return row.Number - n }); ok {
			found = append(found, rows[at])
		}
	}
	return found
}

// keptBy returns what a narrowing round leaves. An ask with no reply drops
// nothing, which leaves its rows to the offline ranking.
func keptBy(answers []answer) []asks.Row {
	var kept []asks.Row
	for _, a := range answers {
		if a.err != nil {
			kept = append(kept, a.Rows...)
		}
		kept = append(kept, a.chosen...)
	}
	slices.SortFunc(kept, func(a, b asks.Row) int { return cmp.Compare(a.Number, b.Number) })
	return kept
}

// rowsThatFit turns the budget into a number of rows, which a model can count
// as it can't count tokens. A limit on tokens is divided by a sample's mean.
func rowsThatFit(job *view.Job, rows []asks.Row) int {
	if job.MaxTokens == 0 || len(rows) == 0 {
		return job.MaxLines
	}
	const samples, markersPerRow = 200, 0.3
	var sampled, tokens float64
	for i := 0; i < len(rows); i += max(1, len(rows)/samples) {
		sampled++
		tokens += float64(job.Counter.Count(rows[i].Text + "\n"))
	}
	perRow := tokens/sampled + markersPerRow*float64(job.Counter.Count("[… lines 100-200]\n"))
	fit := max(1, int(float64(job.MaxTokens)/perRow))
	return min(fit, cmp.Or(job.MaxLines, fit))
}
