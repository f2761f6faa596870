package suites

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/dataset"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// checkedSamples is how many samples a variant is tried with before it is refused.
const checkedSamples = 100

// A runCheck refuses a spec that one of a suite's runs would have.
type runCheck func(variant int, run *pb.RunSpec) error

func (s *Service) runnable(p *plan) runCheck {
	return func(variant int, run *pb.RunSpec) error {
		if err := s.engine.Check(run); err != nil {
			return p.inVariant(variant, err)
		}
		return nil
	}
}

func (s *Service) scorable(p *plan) runCheck {
	return func(_ int, run *pb.RunSpec) error {
		for i, scorer := range p.scorers {
			if err := scorer.CheckFor(run, s.models.Check); err != nil {
				return fault.Under(fmt.Sprintf("scorers[%d]", i), err)
			}
		}
		return nil
	}
}

func (s *Service) checkCommands(p *plan) error {
	for i, scorer := range p.spec.GetScorers() {
		if scorer.GetCommand() == nil {
			continue
		}
		if err := s.commands.Check(scorer.GetCommand().GetArgv()); err != nil {
			fault.Of(err).Field = fmt.Sprintf("scorers[%d].command.argv", i)
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(scorer.GetCommand().GetEnv())) {
			if err := s.commands.CheckEnv(name); err != nil {
				fault.Of(err).Field = fmt.Sprintf("scorers[%d].command.env.%s", i, name)
				return err
			}
		}
	}
	return nil
}

// try checks one sample in one variant.
func (p *plan) try(variant int, sample *pb.Sample, check runCheck) error {
	run, err := p.runSpec(cell{variant: variant, epoch: 1}, sample)
	if err != nil {
		return err
	}
	err = check(variant, run)
	if err != nil && len(sample.GetMessages()) > 0 && strings.HasPrefix(fault.Of(err).Field, "run.messages") {
		return fault.Field("dataset", "the chat of sample %q can't be run (%v); a last message that is the right answer is taken out by target_field: %s[-1].content",
			sample.GetId(), err, cmp.Or(p.spec.GetDataset().GetMessagesField(), "messages"))
	}
	return err
}

// tryVariants returns the first error of a variant for which no sample passes. A
// fault in some samples alone, such as a long input, fails only their runs.
func (p *plan) tryVariants(samples []*pb.Sample, check runCheck) error {
	for variant := range p.spec.GetVariants() {
		var first error
		for _, sample := range samples[:min(len(samples), checkedSamples)] {
			err := p.try(variant, sample, check)
			if err == nil {
				first = nil
				break
			}
			first = cmp.Or(first, err)
		}
		if first != nil {
			return first
		}
	}
	return nil
}

// A survey is what one look at all of a suite's samples finds.
type survey struct {
	tally
	// gaps are the sets of samples that lack the same vars among those that the spec names.
	gaps []*gap
	// examples has a value for each of those vars that some sample has.
	examples map[string]string
	// groups has the values of each var of group_by.
	groups []map[string]bool
	// blank samples have no input, and chats have a chat as their input.
	blank, chats tally
}

// A tally counts samples of one kind, and keeps the first.
type tally struct {
	count int
	first *pb.Sample
}

func (t *tally) add(sample *pb.Sample) {
	t.count, t.first = t.count+1, cmp.Or(t.first, sample)
}

type gap struct {
	tally
	missing []string
}

func (s *Service) survey(ctx context.Context, suite store.Suite, p *plan) (*survey, error) {
	found := &survey{examples: map[string]string{}}
	for range p.spec.GetGroupBy() {
		found.groups = append(found.groups, map[string]bool{})
	}
	gaps := map[string]*gap{}
	return found, s.eachSample(ctx, suite, 0, int(suite.Head.GetSuite().GetSampleCount()), func(_ int, sample *pb.Sample) error {
		found.add(sample)
		if err := p.rules.CheckTargets(sample); err != nil {
			return fault.Field("scorers", "sample %q: %w", sample.GetId(), err)
		}
		var missing []string
		for _, name := range p.vars {
			if value, ok := dataset.Lookup(sample.GetVars(), name); !ok {
				missing = append(missing, name)
			} else if _, seen := found.examples[name]; !seen {
				found.examples[name] = value
			}
		}
		if key := strings.Join(missing, "\n"); key != "" {
			if gaps[key] == nil {
				gaps[key] = &gap{missing: missing}
				found.gaps = append(found.gaps, gaps[key])
			}
			gaps[key].add(sample)
		}
		for i, name := range p.spec.GetGroupBy() {
			group := p.group(sample, name)
			if len(group) > maxGroupBytes {
				return fault.Field(fmt.Sprintf("group_by[%d]", i), "in sample %q, %q has more than %d bytes, too many for a group's name", sample.GetId(), name, maxGroupBytes)
			}
			found.groups[i][group] = true
		}
		switch {
		case isChat(sample.GetInput()):
			found.chats.add(sample)
		case dataset.HasBlank(sample):
			found.blank.add(sample)
		}
		return nil
	})
}

// lacking counts the samples that have no value for a var.
func (v *survey) lacking(name string) (t tally) {
	for _, g := range v.gaps {
		if slices.Contains(g.missing, name) {
			t.count, t.first = t.count+g.count, cmp.Or(t.first, g.first)
		}
	}
	return t
}

func (v *survey) describe(t tally) string {
	return fmt.Sprintf("%d of %d samples (the first is %q)", t.count, v.count, t.first.GetId())
}

// checkVars refuses a var that the spec needs and some samples lack. A var is to
// blame if a sample passes a check with it, and fails without it.
func (p *plan) checkVars(v *survey, check runCheck) error {
	for _, name := range slices.Sorted(maps.Keys(v.examples)) {
		lacking := v.lacking(name)
		if lacking.count == 0 {
			continue
		}
		with := &pb.Sample{Vars: maps.Clone(v.examples)}
		proto.Merge(with, lacking.first)
		without := proto.CloneOf(with)
		delete(without.Vars, name)
		for variant := range p.spec.GetVariants() {
			if err := p.try(variant, without, check); err != nil && p.try(variant, with, check) == nil {
				return fault.Field(fault.Of(err).Field, "%s lack the var %q; give it a default in run.vars", v.describe(lacking), name)
			}
		}
	}
	return nil
}

func (p *plan) checkGroups(v *survey) error {
	sets := 1
	for i, groups := range v.groups {
		if sets += len(groups); len(groups) == 1 && groups[""] {
			return fault.Field(fmt.Sprintf("group_by[%d]", i), "no sample has a value for the var %q", p.spec.GetGroupBy()[i])
		}
	}
	if figures := sets * len(p.reducers) * len(p.scorers) * len(p.spec.GetVariants()); figures > maxFigures {
		return fault.Field("group_by", "variants times scorers times reductions times groups come to %d figures, and a suite gives at most %d", figures, maxFigures)
	}
	return nil
}
