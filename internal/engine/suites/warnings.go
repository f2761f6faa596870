package suites

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const maxWarnings = 100

// CheckSuite serves the RPC.
func (s *Service) CheckSuite(ctx context.Context, req *pb.CheckSuiteRequest) (*pb.CheckSuiteResponse, error) {
	suite, p, err := s.load(ctx, req.GetSuiteId())
	if err != nil {
		return nil, err
	}
	if p, err = s.checkStart(ctx, suite, p, &pb.StartSuiteRequest{Scoring: req.GetScoring()}); err != nil {
		return nil, fault.Under("spec", err)
	}
	found, err := s.survey(ctx, suite, p)
	if err != nil {
		return nil, err
	}
	var w warnings
	w.aboutSpec(p)
	w.aboutSamples(p, found)
	if progress := suite.Head.GetSuite().GetProgress(); progress.GetDone() < progress.GetTotal() {
		w.aboutCalls(p, found)
	}
	return &pb.CheckSuiteResponse{Warnings: w[:min(len(w), maxWarnings)]}, nil
}

type warnings []*pb.SuiteWarning

// add says each thing once, though variants repeat parts of the run.
func (w *warnings) add(field, message string) {
	message, _ = cut(message)
	if !slices.ContainsFunc(*w, func(other *pb.SuiteWarning) bool { return other.GetMessage() == message }) {
		*w = append(*w, &pb.SuiteWarning{Field: field, Message: message})
	}
}

func (w *warnings) aboutSpec(p *plan) {
	if p.spec.GetRun().GetInput() != "" {
		w.add("run.input", "is not used, since each sample supplies the input")
	}
	spec.LiteralTemplates(p.spec, w.add)
	for i, variant := range p.spec.GetVariants() {
		if dropped := spec.Dropped(p.spec.GetRun(), variant); len(dropped) > 0 {
			w.add(fmt.Sprintf("variants[%d]", i), fmt.Sprintf(
				"the variant %q drops %s, since it replaces the whole; repeat that, name it in `clear`, or set single fields with `matrix`",
				variant.GetName(), strings.Join(dropped, ", ")))
		}
	}
}

func (w *warnings) aboutSamples(p *plan, v *survey) {
	// Where no sample has an input, templates may make the prompt of vars alone.
	if v.blank.count > 0 && (v.blank.count < v.count || len(v.examples) == 0) {
		w.add("dataset", v.describe(v.blank)+" have no input, or an empty message")
	}
	if v.chats.count > 0 {
		w.add("dataset", "the input of "+v.describe(v.chats)+" is a list of chat messages, and would be sent as one user message of JSON; name its field in dataset.messages_field")
	}
	// An expression may read a var only where it is there, so this is no refusal.
	for i, scorer := range p.scorers {
		for _, name := range scorer.ExpressionVars() {
			hasDefault := !slices.ContainsFunc(p.runs, func(run *pb.RunSpec) bool { _, ok := run.GetVars()[name]; return !ok })
			if lacking := v.lacking(name); lacking.count > 0 && !hasDefault {
				w.add(fmt.Sprintf("scorers[%d].expression", i), fmt.Sprintf(
					"%s lack the var %q, and get no score if it is read; give it a default in run.vars", v.describe(lacking), name))
			}
		}
	}
}

func (w *warnings) aboutCalls(p *plan, v *survey) {
	calls, steps := 0, 0
	for variant := range p.runs {
		// A sample's turns or messages can end its run.
		if run, err := p.runSpec(cell{variant: variant}, v.first); err == nil {
			steps = max(steps, spec.Unlimited(run))
			calls += spec.Unlimited(run) * v.count * int(p.spec.GetEpochs())
		}
	}
	if calls > 0 {
		w.add("run", fmt.Sprintf("with no `stop` or `limits`, a run goes on for %d steps, which makes %d model calls in all; for one answer each, set limits.max_steps to 1", steps, calls))
	}
}

func isChat(input string) bool {
	if !strings.HasPrefix(strings.TrimSpace(input), "[") || !gjson.Valid(input) {
		return false
	}
	first := gjson.Get(input, "0")
	return first.Get("role").Exists() && first.Get("content").Exists()
}
