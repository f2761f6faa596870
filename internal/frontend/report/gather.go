package report

import (
	"context"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// DefaultMaxSteps is how many steps a page holds in full, unless told otherwise.
const DefaultMaxSteps = 20_000

const readers = 8

// WriteHTML writes a suite's page. It holds every run's scores and prompt sizes,
// and the texts of up to maxSteps steps, starting with the runs that didn't pass.
func (s *Suite) WriteHTML(ctx context.Context, w io.Writer, c *client.Client, maxSteps int) error {
	p, specs, err := s.pageWithoutSteps()
	if err != nil {
		return err
	}
	onPage := make(map[*pb.SampleResult]*pageRun, len(s.Runs))
	for i, result := range s.Runs {
		onPage[result] = p.Runs[i]
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, result := range s.failedFirst(s.Runs) {
		if result.GetRunId() == "" {
			continue
		}
		run, room := onPage[result], min(maxSteps, max(int(result.GetSteps()), 1))
		maxSteps -= room
		group.Go(func() error {
			err := run.read(ctx, c, specs[run.Variant], result.GetSteps(), room)
			if status.Code(err) == codes.NotFound { // Someone has deleted the run, and its scores still stand.
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	p.sumSizes()
	return p.write(w)
}

// pageWithoutSteps returns the page without its steps, and each variant's run spec.
func (s *Suite) pageWithoutSteps() (*page, []*pb.RunSpec, error) {
	var table strings.Builder
	if err := s.WriteTable(&table); err != nil {
		return nil, nil, err
	}
	result, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(s.GetResult())
	if err != nil {
		return nil, nil, err
	}
	p := &page{Title: s.GetSuite().GetId(), Size: s.size(), Result: result, Runs: []*pageRun{}, fallback: table.String()}
	var specs []*pb.RunSpec
	for _, variant := range s.GetSpec().GetVariants() {
		run, err := spec.Override(s.GetSpec().GetRun(), variant.GetOverrides(), variant.GetClear())
		if err != nil {
			return nil, nil, err
		}
		specs = append(specs, run)
		p.Variants = append(p.Variants, pageVariant{Name: variant.GetName(), Budget: run.GetContext().GetTokenBudget()})
	}
	for _, result := range s.Runs {
		p.add(result, s.verdictOf(result))
	}
	return p, specs, nil
}

func (p *page) add(result *pb.SampleResult, outcome verdict) {
	if len(p.Samples) == 0 || p.Samples[len(p.Samples)-1].ID != result.GetSampleId() {
		p.Samples = append(p.Samples, pageSample{result.GetSampleId(), result.GetInput(), result.GetTarget()})
	}
	run := newPageRun(result.GetRunId(), result.GetState(), result.GetStopReason(), result.GetUsage())
	run.Sample, run.Epoch = len(p.Samples)-1, result.GetEpoch()
	run.Variant = slices.IndexFunc(p.Variants, func(v pageVariant) bool { return v.Name == result.GetVariant() })
	run.Verdict, run.Error, run.Answer = outcome, result.GetError(), result.GetAnswer()
	run.Budget = p.Variants[run.Variant].Budget
	for _, score := range result.GetScores() {
		run.Scores = append(run.Scores, pageScore{score.Value, strings.TrimSpace(score.GetError() + "\n" + score.GetDetail())})
	}
	p.Runs = append(p.Runs, run)
}

func newPageRun(id string, state pb.RunState, reason pb.StopReason, usage *pb.Usage) *pageRun {
	run := &pageRun{ID: id, Status: strings.TrimPrefix(state.String(), "RUN_STATE_"), Tokens: Tokens(usage), Cost: Cost(usage), Sizes: []int32{}}
	if state == pb.RunState_RUN_STATE_FINISHED {
		run.Status += ": " + strings.TrimPrefix(reason.String(), "STOP_REASON_")
	}
	run.Status = strings.ToLower(strings.ReplaceAll(run.Status, "_", " "))
	run.Command = showCommand(&pb.SampleResult{RunId: id}, plainCommand)
	return run
}

// read fills in a run's prompt sizes and the detail of its last steps, up to room of them.
func (r *pageRun) read(ctx context.Context, c *client.Client, spec *pb.RunSpec, count int32, room int) error {
	for step, err := range c.Steps(ctx, r.ID, 0) {
		if err != nil {
			return err
		}
		if step.GetNumber() <= count {
			r.Sizes = append(r.Sizes, step.GetPromptTokens())
		}
	}
	if room <= 0 {
		return nil
	}
	detail, err := runReader{c, r.ID}.detail(ctx, spec, int32(max(int(count)-room+1, 1)), count)
	if err == nil {
		r.packed, err = pack(detail)
	}
	return err
}

func (p *page) sumSizes() {
	for v := range p.Variants {
		variant := &p.Variants[v]
		variant.MeanSizes, variant.MaxSizes = []int32{}, []int32{}
		var sums, counts []int64
		for _, run := range p.Runs {
			if run.Variant != v {
				continue
			}
			for step, size := range run.Sizes {
				if step == len(sums) {
					sums, counts, variant.MaxSizes = append(sums, 0), append(counts, 0), append(variant.MaxSizes, 0)
				}
				sums[step] += int64(size)
				counts[step]++
				variant.MaxSizes[step] = max(variant.MaxSizes[step], size)
			}
		}
		for step, sum := range sums {
			variant.MeanSizes = append(variant.MeanSizes, int32(sum/counts[step]))
		}
	}
}

// WriteRunHTML writes one run's page, with the texts of its last maxSteps steps.
func WriteRunHTML(ctx context.Context, w io.Writer, c *client.Client, id string, maxSteps int) error {
	reply, err := c.GetRun(ctx, &pb.GetRunRequest{RunId: id})
	if err != nil {
		return err
	}
	stored, runSpec := reply.GetRun(), reply.GetSpec()
	if reply.GetSpecHandle() != "" {
		runSpec = &pb.RunSpec{}
		text, err := c.Text(ctx, reply.GetSpecHandle())
		if err != nil {
			return err
		}
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(text), runSpec); err != nil {
			return err
		}
	}
	run := newPageRun(id, stored.GetState(), stored.GetStopReason(), stored.GetUsage())
	run.Error, run.Budget = stored.GetError(), runSpec.GetContext().GetTokenBudget()
	if stored.GetStopDetail() != "" {
		run.Status += " (" + stored.GetStopDetail() + ")"
	}
	if err := run.read(ctx, c, runSpec, stored.GetStepCount(), maxSteps); err != nil {
		return err
	}
	return (&page{Title: id, Runs: []*pageRun{run}, fallback: run.Status + "\n" + run.Command}).write(w)
}
