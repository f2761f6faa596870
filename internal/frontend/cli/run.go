package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type runFlags struct {
	followFlags
	recording            recordingFlags
	input, inputFile, id string
	model, provider      string
	vars, labels         []string
	background           bool
}

func newRunCommand(app *app) *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run SPEC",
		Short: "Run a spec file",
		Long: "Run a spec file (YAML or JSON; - reads standard input). Steps are shown on standard error as they\n" +
			"happen, and the last output goes to standard output. The exit code is 0 if the run finished, 1 if\n" +
			"it failed, and 2 for a bad spec.",
		Example: "  lineval run examples/two-steps.yaml --input 7",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.recording.outcome(flags.run(app, cmd, args[0]))
		},
	}
	cmd.Flags().StringVar(&flags.input, "input", "", "the input `text`, in place of the spec's")
	cmd.Flags().StringVar(&flags.inputFile, "input-file", "", "read the input from this `file`, or - for standard input")
	cmd.Flags().StringVar(&flags.id, "id", "", "the run's `id`; running the same spec under it again joins or resumes that run")
	cmd.Flags().StringVar(&flags.model, "model", "", "use the model of this `name` wherever the spec has a model, or a conversation has a script")
	cmd.Flags().StringVar(&flags.provider, "provider", "", "ask every model at the provider of this `name` in the config file")
	cmd.Flags().StringArrayVar(&flags.vars, "var", nil, "set a var, as `name=value` (repeatable)")
	cmd.Flags().StringArrayVar(&flags.labels, "label", nil, "set a label, as `name=value` (repeatable)")
	addBackgroundFlag(cmd, &flags.background)
	cmd.MarkFlagsMutuallyExclusive("input", "input-file")
	flags.addFlags(cmd)
	flags.recording.addFlags(cmd)
	return cmd
}

func (f *runFlags) run(app *app, cmd *cobra.Command, path string) error {
	if path == "-" && f.inputFile == "-" {
		return usageError("the spec and the input can't both come from standard input")
	}
	s := &pb.RunSpec{}
	source, err := readMessage(path, s)
	if err != nil {
		return err
	}
	if err := errors.Join(f.applyTo(cmd, s), checkBackground(app, f.background)); err != nil {
		return err
	}
	c, err := f.recording.connect(app, cmd)
	if err != nil {
		return err
	}
	id, after := f.id, int32(0)
	if id == "" {
		id = client.NewRunID()
	} else if before, err := c.GetRun(cmd.Context(), &pb.GetRunRequest{RunId: id}); err == nil {
		after = before.GetRun().GetStepCount()
	}
	return withFileAndLine(source, "spec", f.follow(app, cmd, id, after, func(ctx context.Context) (*pb.Run, error) {
		if !f.background {
			return c.Run(ctx, s, &client.RunOptions{ID: id})
		}
		resp, err := c.Evaluate(ctx, &pb.EvaluateRequest{Spec: s, RunId: id, Background: true})
		return resp.GetRun(), err
	}))
}

func (f *runFlags) applyTo(cmd *cobra.Command, s *pb.RunSpec) error {
	input, given, err := textFlag(cmd, "input", f.input, "input-file", f.inputFile)
	if given {
		s.Input = &input
	}
	if f.model != "" && spec.IsConversation(s) {
		replaceScripts(s)
	}
	err = errors.Join(err, spec.Each(s, func(_ string, m *pb.ModelEval) error {
		m.Name, m.Provider = cmp.Or(f.model, m.GetName()), cmp.Or(f.provider, m.GetProvider())
		return nil
	}))
	return errors.Join(err, setPairs(&s.Vars, "--var", f.vars), setPairs(&s.Labels, "--label", f.labels))
}

// replaceScripts gives a model the parts of a conversation that scripts play.
func replaceScripts(s *pb.RunSpec) {
	if s.GetEval().GetScript() != nil {
		s.Eval.Kind = &pb.Eval_Model{Model: &pb.ModelEval{}}
	}
	if user := s.GetFeedback().GetUser(); len(user.GetScript()) > 0 {
		user.Script, user.Model = nil, &pb.ModelEval{}
	}
}

// textFlag returns a text that is given in one flag, or in the file of another.
func textFlag(cmd *cobra.Command, name, text, fileName, file string) (value string, given bool, err error) {
	if cmd.Flags().Changed(fileName) {
		value, err = readText(file)
		return value, true, err
	}
	if !utf8.ValidString(text) {
		return "", false, usageError("--%s isn't UTF-8 text", name)
	}
	return text, cmd.Flags().Changed(name), nil
}

func setPairs(into *map[string]string, flag string, pairs []string) error {
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" || !utf8.ValidString(pair) {
			return usageError("%s takes name=value in UTF-8, not %q", flag, pair)
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[name] = value
	}
	return nil
}

func addBackgroundFlag(cmd *cobra.Command, background *bool) {
	cmd.Flags().BoolVar(background, "background", false, "print the run's id at once, and leave it to the --server")
}

func checkBackground(app *app, background bool) error {
	if background && app.server == "" {
		return usageError("--background needs --server: without one, nothing runs after this command")
	}
	return nil
}

// readMessage reads a spec or a suite, with the files that its workspaces copy.
func readMessage(path string, into proto.Message) (*specfile.Source, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	source, err := specfile.Decode(data, path, into)
	if err != nil {
		return nil, err
	}
	return source, spec.Each(into, func(at string, workspace *pb.Workspace) error {
		refused, failed := errors.AsType[*client.Error](client.CopyFiles(workspace, filepath.Dir(path)))
		if !failed {
			return nil
		}
		parent := strings.TrimSuffix(at, "workspace")
		return usageError("%s: %s%s", source.Place(parent+refused.Field), parent, refused.Message)
	})
}

// withFileAndLine names the file and line of a field that the engine refused, where the
// request's field root was read from source.
func withFileAndLine(source *specfile.Source, root string, err error) error {
	refused, ok := errors.AsType[*client.Error](err)
	if !ok || source == nil {
		return err
	}
	path, inFile := strings.CutPrefix(refused.Field, root+".")
	if !inFile {
		return err
	}
	refused.Message = strings.TrimPrefix(refused.Message, root+".")
	return fmt.Errorf("%s: %w", source.Place(path), refused)
}
