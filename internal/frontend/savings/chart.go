package savings

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed chart.html
var page string

// bars are a row's, with lengths in percent.
type bars struct {
	Strategy, Size, Bill, Calls string
	BillLength, CallsLength     float64
	StartsGroup                 bool
}

// WriteHTML writes the report as one page, with a chart and no script.
func (r *Report) WriteHTML(w io.Writer) error {
	parsed, err := template.New("").Parse(page)
	if err != nil {
		return err
	}
	longest := 1.0
	for _, row := range r.Rows {
		longest = max(longest, r.ratio(row))
	}
	var chart []bars
	for i, cells := range r.Table()[1:] {
		row := r.Rows[i]
		b := bars{
			Strategy: row.Strategy, Size: r.sizeName() + " " + cells[0], Bill: cells[2], Calls: cells[3],
			BillLength: 100 * r.ratio(row) / longest, StartsGroup: i == 0 || row.Tokens != r.Rows[i-1].Tokens,
		}
		if f := fraction(row.Calls); f != nil {
			b.CallsLength = 100 * *f
		}
		chart = append(chart, b)
	}
	return parsed.Execute(w, map[string]any{"Report": r, "Chart": chart, "WholeAt": 100 / longest})
}
