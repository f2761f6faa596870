package report

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/frontend/viewer"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// DefaultMaxSteps is how many steps a page holds in full, unless told otherwise.
const DefaultMaxSteps = 20_000

const readers = 8

// PageOptions are for the HTML report.
type PageOptions struct {
	// MaxSteps is how many steps' texts and prompts it holds.
	MaxSteps int
	// ShowCommand is what it suggests for reading a run in a terminal, with RUN for the id.
	ShowCommand string
	// Progress, if set, is told how many of those steps have been read. Calls may overlap.
	Progress func(done, total int)
}

func (o PageOptions) stepCounter(steps int) func() {
	var done atomic.Int64
	return func() {
		if o.Progress != nil {
			o.Progress(int(done.Add(1)), min(steps, o.MaxSteps))
		}
	}
}

// WriteHTML writes a suite's page. It holds every run's scores and prompt sizes,
// and as many steps as it may, starting with the runs that didn't pass.
func (s *Suite) WriteHTML(ctx context.Context, w io.Writer, c *client.Client, options PageOptions) error {
	file := &viewer.File{Suite: viewer.Reply{Message: s.GetSuiteResponse}, Runs: []*viewer.Run{}}
	inFile, steps := make(map[*pb.SampleResult]*viewer.Run, len(s.Runs)), 0
	for _, result := range s.Runs {
		inFile[result] = &viewer.Run{ID: result.GetRunId(), Result: viewer.Reply{Message: result}}
		file.Runs, steps = append(file.Runs, inFile[result]), steps+int(result.GetSteps())
	}
	if err := s.compareLeaders(ctx, c, file); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	left, stepRead := options.MaxSteps, options.stepCounter(steps)
	for _, result := range s.failedFirst(s.Runs) {
		if result.GetRunId() == "" {
			continue
		}
		run, room := inFile[result], min(left, max(int(result.GetSteps()), 1))
		left -= room
		group.Go(func() error {
			err := readSizes(ctx, c, run)
			if err == nil && room > 0 {
				err = run.Read(ctx, c, room, stepRead)
			}
			if status.Code(err) == codes.NotFound { // Someone has deleted the run, and its scores still stand.
				return nil
			}
			return err
		})
	}
	var table strings.Builder
	if err := cmp.Or(group.Wait(), s.WriteTable(&table)); err != nil {
		return err
	}
	return viewer.Page{Title: s.GetSuite().GetId(), Fallback: table.String(), ShowCommand: options.ShowCommand, File: file}.Write(w)
}

// compareLeaders asks what page/verdict.js would: how each scorer's best variant differs from the next.
func (s *Suite) compareLeaders(ctx context.Context, c *client.Client, file *viewer.File) error {
	id, asked := s.GetSuite().GetId(), map[[2]string]bool{}
	for scorer := range s.GetSpec().GetScorers() {
		value := func(v *pb.VariantResult) *pb.Estimate { return v.GetScores()[scorer].GetValue() }
		ranked := slices.DeleteFunc(slices.Clone(s.GetResult().GetVariants()), func(v *pb.VariantResult) bool { return value(v) == nil })
		slices.SortStableFunc(ranked, func(a, b *pb.VariantResult) int { return cmp.Compare(value(b).GetMean(), value(a).GetMean()) })
		next := slices.IndexFunc(ranked, func(v *pb.VariantResult) bool { return value(v).GetMean() < value(ranked[0]).GetMean() })
		if next < 0 || asked[[2]string{ranked[0].GetName(), ranked[next].GetName()}] {
			continue
		}
		asked[[2]string{ranked[0].GetName(), ranked[next].GetName()}] = true
		reply, err := c.CompareSuites(ctx, &pb.CompareSuitesRequest{SuiteId: id, Variant: ranked[0].GetName(), BaselineSuiteId: id, BaselineVariant: ranked[next].GetName()})
		if err != nil {
			return err
		}
		for _, comparison := range reply.GetComparisons() {
			file.Comparisons = append(file.Comparisons, viewer.Reply{Message: comparison})
		}
	}
	return nil
}

func readSizes(ctx context.Context, c *client.Client, run *viewer.Run) error {
	reply, err := c.GetPromptSizes(ctx, &pb.GetPromptSizesRequest{RunIds: []string{run.ID}})
	if err == nil {
		run.Sizes = reply.GetRuns()[0].GetTokens()
	}
	return err
}

// WriteRunHTML writes one run's page, with as many of its last steps as it may hold.
func WriteRunHTML(ctx context.Context, w io.Writer, c *client.Client, id string, options PageOptions) error {
	run := &viewer.Run{ID: id}
	if err := readSizes(ctx, c, run); err != nil {
		return err
	}
	if err := run.Read(ctx, c, options.MaxSteps, options.stepCounter(len(run.Sizes))); err != nil {
		return err
	}
	fallback := "Run " + id + ": " + plural(len(run.Sizes), "step")
	return viewer.Page{Title: id, Fallback: fallback, ShowCommand: options.ShowCommand, File: &viewer.File{Runs: []*viewer.Run{run}}}.Write(w)
}
