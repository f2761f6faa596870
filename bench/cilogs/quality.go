package main

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/lineval/lineval/internal/compress/distill/salience"
	"github.com/lineval/lineval/internal/compress/distill/view"
	"github.com/lineval/lineval/internal/text/split"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// method returns the lines that it keeps of a log within req's budget.
type method func(log buildLog, req *pb.DistillRequest) ([]*pb.Span, error)

func budgets() []*pb.DistillRequest {
	return []*pb.DistillRequest{{MaxLines: 120}, {MaxLines: 40}, {MaxTokens: 2000, Plain: true}}
}

func printQuality(logs []buildLog, folds int, styled, misses bool) error {
	const everydayQuestion = "Why did the build fail?"
	fmt.Printf("Mean share of labelled lines kept, over %d logs (± a standard error, by project)\n\n", len(logs))
	fmt.Println("| Method | 120 lines | 40 lines | 2,000 tokens, plain |\n|---|---|---|---|")
	type tableRow struct {
		name string
		logs []buildLog
		keep method
	}
	rows := []tableRow{{"`tail`", logs, tail}, {"Distill, shipped model, on the logs that trained it", logs, distill(nil, "")}}
	folds = min(folds, len(foldsOf(logs, func(log buildLog) string { return log.Project }, 1)))
	var models map[string]*salience.Model
	name := "Distill, shipped model"
	if folds > 1 {
		models, name = crossValidate(logs, folds), "Distill, cross-validated"
		rows = append(rows, tableRow{"**" + name + " by project**", logs, distill(models, "")})
	}
	rows = append(rows, tableRow{fmt.Sprintf("%s, asked %q", name, everydayQuestion), logs, distill(models, everydayQuestion)})
	for _, s := range styles() {
		if !styled {
			break
		}
		rewritten := make([]buildLog, len(logs))
		for i, log := range logs {
			rewritten[i] = s.apply(log)
		}
		rows = append(rows, tableRow{s.name + ": `tail`", rewritten, tail}, tableRow{s.name + ": " + name, rewritten, distill(models, "")})
	}
	for _, r := range rows {
		if err := printRow(r.name, r.logs, r.keep); err != nil {
			return err
		}
	}
	if misses {
		return printMisses(logs, distill(models, ""))
	}
	return nil
}

func printRow(name string, logs []buildLog, keep method) error {
	cells := []string{name}
	for _, req := range budgets() {
		scores, err := recalls(logs, keep, req)
		if err != nil {
			return err
		}
		mean, spread := meanByProject(logs, scores)
		cells = append(cells, fmt.Sprintf("%.3f ± %.3f", mean, spread))
	}
	fmt.Println("|", strings.Join(cells, " | "), "|")
	return nil
}

func printMisses(logs []buildLog, keep method) error {
	scores, err := recalls(logs, keep, budgets()[0])
	if err != nil {
		return err
	}
	fmt.Println("\nUnder half kept at 120 lines:")
	for i, log := range logs {
		if scores[i] < 0.5 {
			fmt.Printf("%.2f %s: %d lines from line %d\n", scores[i], log.File, len(log.Lines), log.Lines[0])
		}
	}
	return nil
}

// recalls returns the share of each log's labelled lines that a method keeps.
func recalls(logs []buildLog, keep method, req *pb.DistillRequest) ([]float64, error) {
	scores := make([]float64, len(logs))
	for i, log := range logs {
		spans, err := keep(log, req)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", log.ID, err)
		}
		for _, n := range log.Lines {
			if slices.ContainsFunc(spans, func(s *pb.Span) bool { return int(s.GetFirst()) <= n && n <= int(s.GetLast()) }) {
				scores[i] += 1 / float64(len(log.Lines))
			}
		}
	}
	return scores, nil
}

// meanByProject returns the mean over logs. Its standard error takes a project
// as one draw, since a project's logs resemble each other.
func meanByProject(logs []buildLog, scores []float64) (mean, standardError float64) {
	for _, score := range scores {
		mean += score / float64(len(scores))
	}
	deviations := map[string]float64{}
	for i, log := range logs {
		deviations[log.Project] += (scores[i] - mean) / float64(len(scores))
	}
	var variance float64
	for _, deviation := range deviations {
		variance += deviation * deviation
	}
	return mean, math.Sqrt(variance)
}

// distill uses each project's model, or the shipped one where there is none.
func distill(models map[string]*salience.Model, question string) method {
	return func(log buildLog, req *pb.DistillRequest) ([]*pb.Span, error) {
		req.Question = question
		job, err := view.New(log.text, req)
		if err != nil {
			return nil, err
		}
		job.Model = models[log.Project]
		return job.Offline().GetKept(), nil
	}
}

// tail keeps the last lines. It is charged for no marker.
func tail(log buildLog, req *pb.DistillRequest) ([]*pb.Span, error) {
	text := split.Split(log.text, lineUnit)
	count := min(int(req.GetMaxLines()), text.Len())
	if budget := int(req.GetMaxTokens()); budget > 0 {
		counter, err := tokens.Get(req.GetTokenizer())
		if err != nil {
			return nil, err
		}
		count = sort.Search(min(text.Len(), budget), func(kept int) bool {
			start, _ := text.Bounds(text.Len() - kept)
			return counter.Count(split.Valid(split.Plain(log.text[start:]))) > budget
		})
	}
	return []*pb.Span{{First: int32(text.Len() - count + 1), Last: int32(text.Len())}}, nil
}
