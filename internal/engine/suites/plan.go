package suites

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/eval/dataset"
	"github.com/lineval/lineval/internal/eval/score"
	"github.com/lineval/lineval/internal/eval/spec"
	"github.com/lineval/lineval/internal/eval/stats"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The labels of a suite's runs.
const (
	LabelSuite   = runs.LabelSuite
	LabelSample  = "lineval.sample"
	LabelVariant = "lineval.variant"
	LabelEpoch   = "lineval.epoch"
)

// These limits keep every reply within 4 MiB.
const (
	maxVariants  = 100
	maxScorers   = 32
	maxEpochs    = 1000
	maxRuns      = 1_000_000
	maxNameBytes = 200
	maxSpecBytes = 2 << 20

	maxReducers   = 16
	maxGroupBys   = 8
	maxGroupBytes = 100
	maxFigures    = 8000
)

// The values of failed_runs.
const (
	failedLeftOut = "left_out"
	failedAsWrong = "wrong"
)

// A plan is a suite's checked spec, with its defaults and without its samples.
type plan struct {
	suiteID string
	spec    *pb.SuiteSpec
	// fromMatrix says that the variants were made here, so that the caller's spec has no such list.
	fromMatrix bool
	// runs and extractors are by variant.
	runs       []*pb.RunSpec
	extractors []spec.Extractor
	scorers    []*score.Scorer
	// scorersRead is what scoring needs of each run.
	scorersRead runParts
	// reducers start with the mean.
	reducers []stats.Reducer
	rules    *dataset.Rules
	// vars are the names of those that the spec uses.
	vars []string
}

// A cell is one run of a suite. Runs are numbered by sample, then variant, then
// epoch, so that a suite's figures are paired however early it is read.
type cell struct {
	position, sample, variant, epoch int
}

func newPlan(id string, submitted *pb.SuiteSpec) (*plan, error) {
	full, err := WithDefaults(submitted)
	if err != nil {
		return nil, err
	}
	p := &plan{suiteID: id, spec: full, fromMatrix: len(submitted.GetMatrix().GetFields()) > 0}
	switch epochs := p.spec.GetEpochs(); {
	case submitted.GetRun() == nil && len(submitted.GetVariants()) == 0:
		return nil, fault.Field("run", "a suite needs a spec to run")
	case epochs < 0 || epochs > maxEpochs:
		return nil, fault.Field("epochs", "must be from 1 to %d, not %d", maxEpochs, epochs)
	case proto.Size(p.spec) > maxSpecBytes:
		return nil, fault.New(fault.Exhausted, "SUITE_TOO_LARGE", "a suite's spec holds at most 2 MiB; put long texts in the samples' vars")
	}
	if err := p.compileScorers(); err != nil {
		return nil, err
	}
	if err := p.checkVariants(); err != nil {
		return nil, err
	}
	if err := p.checkFigures(); err != nil {
		return nil, err
	}
	needs := dataset.Needs(p.spec)
	p.vars = needs.Vars
	p.rules, err = dataset.NewRules(p.spec.GetDataset(), needs.CheckTarget)
	return p, err
}

// WithDefaults returns a copy of a spec as it is stored: with its defaults, with
// variants in place of its matrix, and without its samples.
func WithDefaults(submitted *pb.SuiteSpec) (*pb.SuiteSpec, error) {
	d := submitted.GetDataset()
	s := proto.CloneOf(&pb.SuiteSpec{
		Run: submitted.GetRun(), Variants: submitted.GetVariants(), Scorers: submitted.GetScorers(), Epochs: submitted.GetEpochs(),
		Reduce: submitted.GetReduce(), GroupBy: submitted.GetGroupBy(), FailedRuns: submitted.GetFailedRuns(),
		Dataset: &pb.Dataset{
			InputField: d.GetInputField(), TargetField: d.GetTargetField(), TargetPattern: d.GetTargetPattern(), IdField: d.GetIdField(),
			TurnsField: d.GetTurnsField(), MessagesField: d.GetMessagesField(),
		},
	})
	if s.GetEpochs() == 0 {
		s.Epochs = 1
	}
	if len(submitted.GetMatrix().GetFields()) > 0 {
		if len(s.GetVariants()) == 0 {
			s.Variants = []*pb.Variant{{}}
		}
		var err error
		if s.Variants, err = spec.Multiply(s.GetRun(), s.GetVariants(), submitted.GetMatrix(), maxVariants); err != nil {
			return nil, err
		}
	}
	if len(s.GetVariants()) == 0 {
		s.Variants = []*pb.Variant{{Name: "default"}}
	}
	for _, scorer := range s.GetScorers() {
		m := scorer.ProtoReflect()
		if kind := m.WhichOneof(m.Descriptor().Oneofs().ByName("kind")); kind != nil && scorer.GetName() == "" {
			scorer.Name = string(kind.Name())
		}
	}
	return s, nil
}

func (p *plan) compileScorers() error {
	for i, s := range p.spec.GetScorers() {
		compiled, err := score.Compile(s)
		if err != nil {
			return fault.Under(fmt.Sprintf("scorers[%d]", i), err)
		}
		p.scorers = append(p.scorers, compiled)
	}
	p.scorersRead = partsReadBy(p.scorers)
	return checkNames("scorers", p.spec.GetScorers(), maxScorers)
}

func (p *plan) checkVariants() error {
	for i, variant := range p.spec.GetVariants() {
		path := fmt.Sprintf("variants[%d]", i)
		if variant.GetOverrides() != nil && variant.GetOverrides().Input != nil {
			return p.inVariant(i, fault.Field("input", "each sample supplies the input; to wrap it, use a prompt template"))
		}
		run, err := spec.Override(p.spec.GetRun(), variant.GetOverrides(), variant.GetClear())
		if err != nil {
			return fault.Under(path, err)
		}
		extractor, err := spec.NewExtractor(run)
		if err != nil {
			return p.inVariant(i, err)
		}
		p.runs, p.extractors = append(p.runs, run), append(p.extractors, extractor)
	}
	return checkNames("variants", p.spec.GetVariants(), maxVariants)
}

func (p *plan) checkFigures() error {
	s := p.spec
	switch {
	case !slices.Contains([]string{"", failedLeftOut, failedAsWrong}, s.GetFailedRuns()):
		return fault.Field("failed_runs", "must be %s or %s, not %.40q", failedLeftOut, failedAsWrong, s.GetFailedRuns())
	case len(s.GetReduce()) > maxReducers:
		return fault.Field("reduce", "give at most %d, not %d", maxReducers, len(s.GetReduce()))
	case len(s.GetGroupBy()) > maxGroupBys:
		return fault.Field("group_by", "give at most %d, not %d", maxGroupBys, len(s.GetGroupBy()))
	}
	for i, name := range s.GetGroupBy() {
		if name == "" || len(name) > maxGroupBytes || slices.Index(s.GetGroupBy(), name) < i {
			return fault.Field(fmt.Sprintf("group_by[%d]", i), "name a var once, in 1 to %d bytes", maxGroupBytes)
		}
	}
	p.reducers = []stats.Reducer{stats.ByMean}
	for i, name := range s.GetReduce() {
		reducer, err := stats.ParseReducer(name)
		if err == nil && reducer.K > int(s.GetEpochs()) {
			err = fmt.Errorf("%s needs at least %d epochs, and the suite has %d", name, reducer.K, s.GetEpochs())
		}
		if err != nil {
			return fault.Under(fmt.Sprintf("reduce[%d]", i), err)
		}
		if !slices.Contains(p.reducers, reducer) {
			p.reducers = append(p.reducers, reducer)
		}
	}
	return nil
}

func checkNames[T interface{ GetName() string }](list string, items []T, most int) error {
	if len(items) > most {
		return fault.Field(list, "give at most %d, not %d", most, len(items))
	}
	for i, item := range items {
		path, name := fmt.Sprintf("%s[%d].name", list, i), item.GetName()
		if strings.TrimSpace(name) == "" || len(name) > maxNameBytes {
			return fault.Field(path, "give a name of 1 to %d bytes", maxNameBytes)
		}
		if first := slices.IndexFunc(items, func(other T) bool { return other.GetName() == name }); first < i {
			return fault.Field(path, "%s[%d] is named %q too; give each a name of its own", list, first, name)
		}
	}
	return nil
}

// inVariant moves a fault in a variant's run spec to the part of the suite that set that field.
func (p *plan) inVariant(index int, err error) error {
	top, _, _ := strings.Cut(fault.Of(err).Field, ".")
	overrides := p.spec.GetVariants()[index].GetOverrides().ProtoReflect()
	if field := overrides.Descriptor().Fields().ByTextName(top); field != nil && overrides.Has(field) {
		if p.fromMatrix {
			return atMatrix(p.spec.GetVariants()[index].GetName(), err)
		}
		return fault.Under(fmt.Sprintf("variants[%d].overrides", index), err)
	}
	return fault.Under("run", err)
}

func atMatrix(variant string, err error) error {
	moved := fault.New(fault.Of(err).Kind, fault.Of(err).Reason, "in the variant %q, %w", variant, err)
	moved.Field = "matrix"
	return moved
}

// prepare returns copies of samples as they are stored, from a position on.
func (p *plan) prepare(samples []*pb.Sample, from int) ([]*pb.Sample, error) {
	if runs := (from + len(samples)) * p.runsPerSample(); runs > maxRuns {
		return nil, fault.New(fault.Exhausted, "SUITE_TOO_LARGE",
			"samples times variants times epochs come to %d runs, and a suite holds at most %d; split the data set", runs, maxRuns)
	}
	prepared := make([]*pb.Sample, len(samples))
	for i, sample := range samples {
		prepared[i] = proto.CloneOf(sample)
		if err := p.rules.Apply(prepared[i], from+i); err != nil {
			return nil, fault.Under(fmt.Sprintf("samples[%d]", i), err)
		}
	}
	return prepared, nil
}

func (p *plan) runsPerSample() int { return len(p.spec.GetVariants()) * int(p.spec.GetEpochs()) }

func (p *plan) cell(position int) cell {
	epochs, within := int(p.spec.GetEpochs()), position%p.runsPerSample()
	return cell{position: position, sample: position / p.runsPerSample(), variant: within / epochs, epoch: within%epochs + 1}
}

// runID is how a suite finds its runs again, so it can never change.
func (c cell) runID(suiteID string) string {
	return fmt.Sprintf("%s.s%d.v%d.e%d", suiteID, c.sample+1, c.variant+1, c.epoch)
}

// runSpec leaves the target out: only scorers are given it.
func (p *plan) runSpec(c cell, sample *pb.Sample) (*pb.RunSpec, error) {
	base, err := spec.Override(p.spec.GetRun(), &pb.RunSpec{Input: new(sample.GetInput()), Vars: dataset.WithPaths(sample.GetVars(), p.vars)}, nil)
	if err != nil {
		return nil, err
	}
	variant := p.spec.GetVariants()[c.variant]
	run, err := spec.Override(base, variant.GetOverrides(), variant.GetClear())
	if err != nil {
		return nil, err
	}
	run.Messages, run.Turns = slices.Concat(run.GetMessages(), sample.GetMessages()), slices.Concat(sample.GetTurns(), run.GetTurns())
	switch isChat := len(run.GetMessages())+len(run.GetTurns()) > 0; {
	case isChat && run.GetInput() == "":
		run.Input = nil
	case !isChat && dataset.HasChats(p.spec.GetDataset()): // With no later turn, it still ends with its answer.
		run.Input, run.Turns = nil, []string{run.GetInput()}
	}
	if run.Labels == nil {
		run.Labels = map[string]string{}
	}
	maps.Copy(run.Labels, map[string]string{
		LabelSuite: p.suiteID, LabelSample: sample.GetId(), LabelVariant: variant.GetName(), LabelEpoch: strconv.Itoa(c.epoch),
	})
	return run, nil
}
