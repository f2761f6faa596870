// Package savings writes what `lineval estimate` found, as text, JSON or a page.
package savings

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/lineval/lineval/internal/compress/estimate"
)

// Report sums over conversations.
type Report struct {
	// ByRoom says that the rows' tokens are beside each conversation's head.
	ByRoom, InDollars bool
	Conversations     int
	Whole             estimate.Whole
	Rows              []Row
}

// Row is one strategy at one budget.
type Row struct {
	Strategy string
	Tokens   int
	estimate.Result
}

// Add adds a conversation, with a result for each row.
func (r *Report) Add(whole estimate.Whole, results []estimate.Result) {
	r.Conversations++
	r.Whole = estimate.Whole{Steps: r.Whole.Steps + whole.Steps, Largest: max(r.Whole.Largest, whole.Largest), Bill: r.Whole.Bill + whole.Bill}
	for i, result := range results {
		r.Rows[i].Add(result)
	}
}

func sprintf(format string, args ...any) string {
	return message.NewPrinter(language.English).Sprintf(format, args...)
}

func (r *Report) sizeName() string {
	if r.ByRoom {
		return "room"
	}
	return "budget"
}

// ratio is a row's bill over that of the history sent whole.
func (r *Report) ratio(row Row) float64 {
	if r.Whole.Bill == 0 {
		return 1
	}
	return row.Bill / r.Whole.Bill
}

// fraction is nil if nothing was needed.
func fraction(s estimate.Share) *float64 {
	if s.Needed == 0 {
		return nil
	}
	return new(float64(s.Shown) / float64(s.Needed))
}

// Summary says what was replayed.
func (r *Report) Summary() string {
	text := sprintf("Conversations: %d. Steps: %d. The longest prompt, sent whole: %d tokens.", r.Conversations, r.Whole.Steps, r.Whole.Largest)
	if r.InDollars {
		text += sprintf(" Input, sent whole: $%.2f.", r.Whole.Bill)
	}
	return text
}

// Table starts with its header.
func (r *Report) Table() [][]string {
	share := func(s estimate.Share) string {
		if f := fraction(s); f != nil {
			return fmt.Sprintf("%.3f", *f)
		}
		return "-"
	}
	table := [][]string{{r.sizeName(), "strategy", "bill", "whole calls", "names", "lines", "compactions", "steps over"}}
	for _, row := range r.Rows {
		bill := fmt.Sprintf("%.2f×", r.ratio(row))
		if r.InDollars {
			bill += sprintf(" $%.2f", row.Bill)
		}
		table = append(table, []string{
			sprintf("%d", row.Tokens), row.Strategy, bill, share(row.Calls), share(row.Names), share(row.Lines),
			sprintf("%d", row.Compactions), sprintf("%d", row.Over),
		})
	}
	return table
}

// Findings has a sentence for each budget, about its cheapest strategy and those that cost more.
func (r *Report) Findings() (findings []string) {
	for rows := r.Rows; len(rows) > 0; {
		n := 1
		for n < len(rows) && rows[n].Tokens == rows[0].Tokens {
			n++
		}
		findings, rows = append(findings, sprintf("At %d: %s", rows[0].Tokens, r.finding(rows[:n]))), rows[n:]
	}
	return findings
}

func (r *Report) finding(rows []Row) string {
	const noticeable = 0.005
	best, dearer := rows[0], []string{}
	for _, row := range rows {
		if row.Bill < best.Bill {
			best = row
		}
		if r.ratio(row) > 1+noticeable {
			dearer = append(dearer, row.Strategy)
		}
	}
	var text string
	switch change := r.ratio(best) - 1; {
	case best.Over == 0:
		return "every prompt fits already, so nothing changes."
	case change > noticeable:
		text = fmt.Sprintf("compressing costs more than sending the history whole, by %.0f%% at best (%s). Use it here only to fit a window.", 100*change, best.Strategy)
	case change > -noticeable:
		text = "compressing saves nothing."
	default:
		text = fmt.Sprintf("%s saves %.0f%%.", best.Strategy, -100*change)
		if len(dearer) > 0 {
			text += " Sending the history whole is cheaper than " + strings.Join(dearer, " or ") + "."
		}
	}
	if best.Unfitted > 0 {
		text += sprintf(" In %d steps the system prompt, the tools and the first request leave no room, so those count as sent whole.", best.Unfitted)
	}
	return text
}

// Legend explains the columns.
func (r *Report) Legend() []string {
	prices := "A cached token costs 0.1 and any other 1.25; --config and --model give dollars."
	if r.InDollars {
		prices = "The prices are those of your configuration."
	}
	return []string{
		"bill: input, beside the history sent whole, with a cache that never expires.",
		prices,
		"whole calls: of the steps over the budget whose calls reuse a name or a line, the share whose prompt shows them all.",
		"It is a proxy for task success: an agent that saw less might have acted otherwise.",
	}
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, cells := range r.Table() {
		fmt.Fprintln(table, strings.Join(cells, "\t")+"\t")
	}
	// A strings.Builder never fails.
	_ = table.Flush()
	_, err := fmt.Fprintf(w, "%s\n\n%s\n%s\n\n%s\n", r.Summary(), &text, strings.Join(r.Findings(), "\n"), strings.Join(r.Legend(), "\n"))
	return err
}

// WriteJSON writes the report for a program.
func (r *Report) WriteJSON(w io.Writer) error {
	type object = map[string]any
	dollars := func(bill float64) *float64 {
		if !r.InDollars {
			return nil
		}
		return &bill
	}
	rows := make([]object, len(r.Rows))
	for i, row := range r.Rows {
		rows[i] = object{
			r.sizeName(): row.Tokens, "strategy": row.Strategy, "bill": r.ratio(row), "billUsd": dollars(row.Bill),
			"wholeCalls": fraction(row.Calls), "names": fraction(row.Names), "lines": fraction(row.Lines),
			"compactions": row.Compactions, "stepsOver": row.Over, "stepsUnfitted": row.Unfitted,
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(object{
		"conversations": r.Conversations, "steps": r.Whole.Steps, "longestPrompt": r.Whole.Largest, "wholeBillUsd": dollars(r.Whole.Bill),
		"rows": rows, "findings": r.Findings(),
	})
}
