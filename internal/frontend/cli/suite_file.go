package cli

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/engine/suites"
	"github.com/lineval/lineval/internal/eval/dataset"
	"github.com/lineval/lineval/internal/eval/score"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// suiteChanges are the flags that change what a suite file says.
type suiteChanges struct {
	model, dataset string
	limit          int
	epochs         int32
}

func (f *suiteChanges) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.model, "model", "", "the `name` of the model that run.eval asks, in place of the file's")
	cmd.Flags().StringVar(&f.dataset, "dataset", "", "read the samples from this `file`, in place of the suite's")
	cmd.Flags().IntVar(&f.limit, "limit", 0, "take only the first `n` samples")
	cmd.Flags().Int32Var(&f.epochs, "epochs", 0, "run each sample `n` times, in place of the file's epochs")
}

// A suiteFile is a suite as it is sent: with its samples, and no path.
type suiteFile struct {
	path, dataPath string
	source         *specfile.Source
	spec           *pb.SuiteSpec
}

func readSuite(cmd *cobra.Command, path string, changes suiteChanges) (*suiteFile, error) {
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
	if model := f.spec.GetRun().GetEval().GetModel(); changes.model != "" {
		if model == nil {
			return nil, usageError("--model needs a model in run.eval, and %s has none", path)
		}
		model.Name = changes.model
	}
	f.warn(cmd.ErrOrStderr())
	if err := f.readSamples(changes.dataset); err != nil {
		return nil, err
	}
	if samples := f.spec.GetDataset().GetSamples(); changes.limit > 0 && changes.limit < len(samples) {
		f.spec.Dataset.Samples = samples[:changes.limit]
	}
	return f, nil
}

// warn names what is allowed, and likely a mistake.
func (f *suiteFile) warn(out io.Writer) {
	if f.spec.GetRun().GetInput() != "" {
		fmt.Fprintf(out, "warning: %s: run.input is not used, since each sample supplies the input\n", f.source.Place("run.input"))
	}
	blank := func(s *pb.Sample) bool { return s.GetInput() == "" && len(s.GetVars()) == 0 }
	if i := slices.IndexFunc(f.spec.GetDataset().GetSamples(), blank); i >= 0 {
		path := fmt.Sprintf("dataset.samples[%d]", i)
		fmt.Fprintf(out, "warning: %s: %s has no input\n", f.source.Place(path), path)
	}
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
	needs := dataset.Requirements{
		CheckTarget: score.TargetCheck(f.spec.GetScorers()),
		Numbers:     slices.ContainsFunc(f.spec.GetScorers(), func(s *pb.Scorer) bool { return s.GetNumeric() != nil }),
		Vars:        dataset.VarsUsed(f.spec),
	}
	if d.Samples, err = dataset.Read(data, d, needs); err != nil {
		return usageError("%w", err)
	}
	// The pattern has been applied here, where a fault could name its line.
	f.dataPath, d.Path, d.TargetPattern = d.GetPath(), "", ""
	return nil
}

// digest is the same for suites that make the same runs for the same targets,
// whatever their scorers.
func (f *suiteFile) digest() (string, error) {
	runs := suites.WithDefaults(f.spec)
	runs.Scorers, runs.Dataset.Samples = nil, f.spec.GetDataset().GetSamples()
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(runs)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16]), err
}

// name is the file's, made fit to start an id that a shell takes as one word.
func (f *suiteFile) name() string {
	base := strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path))
	name := strings.Join(regexp.MustCompile(`\w+`).FindAllString(base, -1), "-")
	if name == "" {
		return "suite"
	}
	return name[:min(len(name), 40)]
}
