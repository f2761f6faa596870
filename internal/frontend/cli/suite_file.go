package cli

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/engine/suites"
	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// suiteChanges are the flags that change what a suite file says.
type suiteChanges struct {
	model, judgeModel, userModel string
	dataset                      string
	limit                        int
	epochs                       int32
}

func (f *suiteChanges) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.model, "model", "", "the `name` of the model that run.eval asks, in place of the file's")
	cmd.Flags().StringVar(&f.judgeModel, "judge-model", "", "the `name` of the model that each scorer's judge asks")
	cmd.Flags().StringVar(&f.userModel, "user-model", "", "the `name` of the model that plays the simulated user")
	cmd.Flags().StringVar(&f.dataset, "dataset", "", "read the samples from this `file`, in place of the suite's")
	cmd.Flags().IntVar(&f.limit, "limit", 0, "take only the first `n` samples")
	cmd.Flags().Int32Var(&f.epochs, "epochs", 0, "run each sample `n` times, in place of the file's epochs")
}

// A suiteFile is a suite as it is sent: with its samples, and no path.
type suiteFile struct {
	path, dataPath string
	source         *specfile.Source
	spec           *pb.SuiteSpec
	// full is the spec with its defaults and its matrix's variants, and no samples.
	full *pb.SuiteSpec
}

func readSuite(path string, changes suiteChanges) (*suiteFile, error) {
	f := &suiteFile{path: path, spec: &pb.SuiteSpec{}}
	var err error
	if f.source, err = readMessage(path, f.spec); err != nil {
		return nil, err
	}
	if changes.limit < 0 || changes.epochs < 0 {
		return nil, usageError("--limit and --epochs can't be negative")
	}
	if changes.epochs > 0 {
		f.spec.Epochs = changes.epochs
	}
	if err := changes.setModels(f); err != nil {
		return nil, err
	}
	if f.full, err = suites.WithDefaults(f.spec); err != nil {
		return nil, usageError("%s: %w", f.source.Place(fault.Of(err).Field), err)
	}
	if err := f.readSamples(changes.dataset); err != nil {
		return nil, err
	}
	if samples := f.spec.GetDataset().GetSamples(); changes.limit > 0 && changes.limit < len(samples) {
		f.spec.Dataset.Samples = samples[:changes.limit]
	}
	return f, nil
}

func (f *suiteChanges) setModels(file *suiteFile) error {
	var judges []*pb.ModelEval
	for _, scorer := range file.spec.GetScorers() {
		judges = append(judges, scorer.GetJudge().GetModel())
	}
	run := file.spec.GetRun()
	model := f.model
	if agent := run.GetEval().GetAgent(); agent != nil && model != "" {
		agent.Model, model = model, ""
	}
	for _, change := range []struct {
		flag, name, place string
		models            []*pb.ModelEval
	}{
		{"--model", model, "run.eval", []*pb.ModelEval{run.GetEval().GetModel()}},
		{"--judge-model", f.judgeModel, "a scorer's judge", judges},
		{"--user-model", f.userModel, "run.feedback.user", []*pb.ModelEval{run.GetFeedback().GetUser().GetModel()}},
	} {
		if change.name == "" {
			continue
		}
		models := slices.DeleteFunc(change.models, func(m *pb.ModelEval) bool { return m == nil })
		if len(models) == 0 {
			return usageError("%s needs a model in %s, and %s has none", change.flag, change.place, file.path)
		}
		for _, model := range models {
			model.Name = change.name
		}
	}
	return nil
}

// needsClient reports whether a part of the suite is left to a program's own functions.
func (f *suiteFile) needsClient() bool {
	found := errors.New("found")
	return spec.Each(f.full, func(string, *pb.ClientEval) error { return found }) != nil ||
		spec.Each(f.full, func(string, *pb.ClientTool) error { return found }) != nil ||
		spec.Each(f.full, func(string, *pb.ClientScorer) error { return found }) != nil
}

func (f *suiteFile) readSamples(instead string) error {
	if f.spec.Dataset == nil {
		f.spec.Dataset = &pb.Dataset{}
	}
	d := f.spec.GetDataset()
	switch inline := len(d.GetSamples()) > 0; {
	case instead != "":
		d.Path = instead
	case inline == (d.GetPath() != ""):
		return usageError("%s: dataset: give one of path and samples", f.source.Place("dataset"))
	case inline:
		return nil
	case !filepath.IsAbs(d.GetPath()):
		d.Path = filepath.Join(filepath.Dir(f.path), d.GetPath())
	}
	data, err := readFile(d.GetPath())
	if err != nil && instead == "" {
		return usageError("%s: dataset.path: %w", f.source.Place("dataset.path"), err)
	}
	if err != nil {
		return err
	}
	f.dataPath = d.GetPath()
	if err := suites.ReadSamples(f.spec, data); err != nil {
		return usageError("%w", err)
	}
	return nil
}

// scoring is the suite without its data set, to say how its runs are scored.
func (f *suiteFile) scoring() *pb.SuiteSpec {
	scoring := proto.CloneOf(f.full)
	scoring.Dataset = nil
	return scoring
}

// digests are the same for suites that make the same runs for the same targets,
// however they are scored. The second also ignores how the answer is picked.
func (f *suiteFile) digests() (content, runs string, err error) {
	s := proto.CloneOf(f.full)
	s.Scorers, s.Reduce, s.GroupBy, s.FailedRuns = nil, nil, nil, ""
	s.Dataset.Samples, s.Dataset.TargetPattern = f.spec.GetDataset().GetSamples(), f.spec.GetDataset().GetTargetPattern()
	if content, err = digestOf(s); err != nil {
		return "", "", err
	}
	_ = spec.Each(s, func(_ string, run *pb.RunSpec) error { // It never fails.
		run.AnswerPattern, run.AnswerMatch = "", ""
		return nil
	})
	runs, err = digestOf(s)
	return content, runs, err
}

func digestOf(s *pb.SuiteSpec) (string, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(s)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16]), err
}

// locate names the line of a field that the engine refused.
func (f *suiteFile) locate(err error) error { return withFileAndLine(f.source, "spec", err) }

// name is the file's, made fit to start an id that a shell takes as one word.
func (f *suiteFile) name() string {
	base := strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path))
	name := strings.Join(regexp.MustCompile(`\w+`).FindAllString(base, -1), "-")
	if name == "" {
		return "suite"
	}
	return name[:min(len(name), 40)]
}
