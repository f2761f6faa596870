package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type forkFlags struct {
	followFlags
	limits    limitFlags
	overrides string
	settings  []string
	req       pb.ForkRunRequest
}

func newForkCommand(app *app) *cobra.Command {
	var flags forkFlags
	cmd := &cobra.Command{
		Use:     "fork RUN",
		Short:   "Start a new run from another's first steps",
		Example: "  lineval fork 3fa9c1d27be04a55 --after-step 10 --overrides window.yaml\n  lineval fork 3fa9c1d27be04a55 --after-step 39 --set 'eval.model.system=Run the tests first.'",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.run(app, cmd, args[0]) },
	}
	cmd.Flags().Int32Var(&flags.req.AfterStep, "after-step", 0, "the last `step` to share (default: the run's last)")
	cmd.Flags().StringVar(&flags.overrides, "overrides", "", "a spec `file` with the fields to change")
	cmd.Flags().StringArrayVar(&flags.settings, "set", nil, "change one field, as `path=value`; a text is taken as it is, and any other value as YAML (repeatable)")
	cmd.Flags().StringArrayVar(&flags.req.Clear, "clear", nil, "a `path` in the spec to unset, such as feedback (repeatable)")
	cmd.Flags().StringVar(&flags.req.NewRunId, "id", "", "the new run's `id`")
	addBackgroundFlag(cmd, &flags.req.Background)
	flags.limits.addFlags(cmd)
	flags.addFlags(cmd)
	return cmd
}

func (f *forkFlags) run(app *app, cmd *cobra.Command, parent string) error {
	req := &f.req
	req.RunId, req.Overrides = parent, &pb.RunSpec{}
	err := checkBackground(app, req.GetBackground())
	if err == nil {
		req.Set, err = readSettings(f.settings)
	}
	var source *specfile.Source
	if err == nil && f.overrides != "" {
		source, err = readMessage(f.overrides, req.GetOverrides())
	}
	if err != nil {
		return err
	}
	req.Overrides.Limits = spec.MergeLimits(req.GetOverrides().GetLimits(), f.limits.limits())
	c, found, err := app.lookUp(cmd, parent)
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("after-step") {
		req.AfterStep = found.GetRun().GetStepCount()
	}
	if req.GetNewRunId() == "" {
		req.NewRunId = client.NewRunID()
	}
	return withFileAndLine(source, "overrides", f.follow(app, cmd, req.GetNewRunId(), req.GetAfterStep(), func(ctx context.Context) (*pb.Run, error) {
		resp, err := c.ForkRun(ctx, req)
		return resp.GetRun(), err
	}))
}

// readSettings reads the values of --set. It returns nil for none, as a request without them has.
func readSettings(pairs []string) (*structpb.Struct, error) {
	var given map[string]string
	if err := setPairs(&given, "--set", pairs); err != nil || given == nil {
		return nil, err
	}
	settings := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for path, text := range given {
		var value any = text
		var err error
		if !holdsText((&pb.RunSpec{}).ProtoReflect().Descriptor(), path) {
			value = nil
			err = yaml.Unmarshal([]byte(text), &value)
		}
		if err == nil {
			settings.Fields[path], err = structpb.NewValue(value)
		}
		if err != nil {
			return nil, usageError("--set %s: %w", path, err)
		}
	}
	return settings, nil
}

// holdsText reports whether a path names a text, which must not be read as YAML.
func holdsText(message protoreflect.MessageDescriptor, path string) bool {
	name, rest, nested := strings.Cut(path, ".")
	switch field := specfile.FieldNamed(message, name); {
	case field == nil || field.IsList():
		return false
	case field.IsMap():
		return nested && field.MapValue().Kind() == protoreflect.StringKind
	case nested:
		return field.Message() != nil && holdsText(field.Message(), rest)
	default:
		return field.Kind() == protoreflect.StringKind
	}
}
