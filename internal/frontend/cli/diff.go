package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/eval/transcript"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func newDiffCommand(app *app) *cobra.Command {
	var step int32
	cmd := &cobra.Command{
		Use:   "diff RUN RUN",
		Short: "Show where two runs part ways",
		Long: "Show how two runs' specs differ, the first step at which their prompts differ, and the first at which\n" +
			"their results do. The ids of tool calls are ignored. It exits with 0 whether or not the runs differ.",
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if app.json {
				return usageError("diff has no JSON form; `show --json` prints each run")
			}
			if cmd.Flags().Changed("step") && step < 1 {
				return usageError("--step is counted from 1")
			}
			d := runDiff{out: cmd.OutOrStdout()}
			for i, id := range args {
				var err error
				if d.client, d.runs[i], err = app.lookUp(cmd, id); err != nil {
					return err
				}
			}
			return d.print(cmd.Context(), step)
		},
	}
	cmd.Flags().Int32Var(&step, "step", 0, "compare this step's prompts and results instead")
	return cmd
}

type runDiff struct {
	client *client.Client
	runs   [2]*pb.GetRunResponse
	out    io.Writer
}

// A stepTexts yields one text for each of a run's steps after a given one.
type stepTexts func(ctx context.Context, run string, after int32) iter.Seq2[string, error]

// print compares one step, or with zero looks for the first that differs.
func (d runDiff) print(ctx context.Context, step int32) error {
	fmt.Fprintf(d.out, "- %s\n+ %s\n", describeRun(d.runs[0].GetRun()), describeRun(d.runs[1].GetRun()))
	if err := d.printSpecs(ctx); err != nil {
		return err
	}
	if err := d.printFirstDifference(ctx, "prompts", d.prompts, step); err != nil {
		return err
	}
	return d.printFirstDifference(ctx, "results", d.results, step)
}

func (d runDiff) printSpecs(ctx context.Context) error {
	specs, paths := [2]map[string]string{{}, {}}, map[string]string{}
	for i, run := range d.runs {
		spec, err := d.client.Spec(ctx, run)
		if err != nil {
			return err
		}
		data, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(spec)
		if err != nil {
			return err
		}
		flatten(specs[i], "", gjson.GetBytes(data, "@ugly"))
		maps.Copy(paths, specs[i])
	}
	maps.DeleteFunc(paths, func(path, _ string) bool { return specs[0][path] == specs[1][path] })
	if len(paths) == 0 {
		_, err := fmt.Fprintln(d.out, "\nthe specs are the same")
		return err
	}
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nSPEC\t-\t+")
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		a, b := fromDifference(cmp.Or(specs[0][path], "unset"), cmp.Or(specs[1][path], "unset"))
		fmt.Fprintf(table, "%s\t%s\t%s\n", excerpt(path, 60), excerpt(a, 60), excerpt(b, 60))
	}
	return table.Flush()
}

// fromDifference drops most of what two texts begin with, so that their excerpts differ.
func fromDifference(a, b string) (string, string) {
	const lead = 20
	x, y, same := []rune(a), []rune(b), 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	if same <= 2*lead {
		return a, b
	}
	return "…" + string(x[same-lead:]), "…" + string(y[same-lead:])
}

func flatten(into map[string]string, path string, value gjson.Result) {
	if !value.IsObject() || value.Raw == "{}" {
		into[strings.TrimPrefix(path, ".")] = value.Raw
		return
	}
	for name, inner := range value.ForEach {
		flatten(into, path+"."+name.Str, inner)
	}
}

func (d runDiff) printFirstDifference(ctx context.Context, what string, texts stepTexts, only int32) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ids := [2]string{d.runs[0].GetRun().GetId(), d.runs[1].GetRun().GetId()}
	nextA, stopA := iter.Pull2(texts(ctx, ids[0], max(only-1, 0)))
	defer stopA()
	nextB, stopB := iter.Pull2(texts(ctx, ids[1], max(only-1, 0)))
	defer stopB()
	for step := max(only, 1); ; step++ {
		a, errA, hasA := nextA()
		b, errB, hasB := nextB()
		var said string
		switch err := cmp.Or(errA, errB); {
		case err != nil:
			return err
		case only > 0 && !hasA && !hasB && what == "prompts":
			return status.Errorf(codes.NotFound, "neither run has a step %d", only)
		case !hasA && !hasB && only > 0:
			return nil
		case !hasA && !hasB:
			said = fmt.Sprintf("the %s are the same at every step", what)
		case hasA != hasB:
			said = fmt.Sprintf("of the %s of step %d, only %s has one", what, step, map[bool]string{true: ids[0], false: ids[1]}[hasA])
			if only == 0 && step > 1 {
				said = fmt.Sprintf("the %s are the same up to step %d, and only %s goes on", what, step-1, map[bool]string{true: ids[0], false: ids[1]}[hasA])
			}
		case a != b && only == 0:
			said = fmt.Sprintf("the %s first differ at step %d\n%s", what, step, udiff.Unified(ids[0], ids[1], a+"\n", b+"\n"))
		case a != b:
			said = fmt.Sprintf("the %s differ at step %d\n%s", what, step, udiff.Unified(ids[0], ids[1], a+"\n", b+"\n"))
		case only > 0:
			said = fmt.Sprintf("the %s are the same at step %d", what, step)
		default:
			continue
		}
		return printText(d.out, "\n"+said)
	}
}

func (d runDiff) prompts(ctx context.Context, run string, after int32) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for reply, err := range d.client.Prompts(ctx, &pb.ReplayPromptsRequest{RunId: run, AfterStep: after}) {
			var tools strings.Builder
			for _, tool := range reply.GetPrompt().GetTools() {
				fmt.Fprintf(&tools, "[can call %s]\n%s\n%s\n", tool.GetName(), tool.GetDescription(), tool.GetParameters())
			}
			if !yield(tools.String()+transcript.Text(reply.GetPrompt().GetMessages()), err) {
				return
			}
		}
	}
}

func (d runDiff) results(ctx context.Context, run string, after int32) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for step, err := range d.client.Steps(ctx, run, after) {
			messages := []*pb.ChatMessage{{Role: "output", Content: step.GetOutput(), ToolCalls: step.GetToolCalls()}}
			for _, call := range step.GetToolCalls() {
				if result := call.GetResult(); result != nil {
					messages = append(messages, &pb.ChatMessage{Role: "result of " + call.GetName(), Content: result.GetText(), IsError: result.GetIsError()})
				}
			}
			if step.GetFeedbackHandle() != "" {
				messages = append(messages, &pb.ChatMessage{Role: "feedback", Content: step.GetFeedback()})
			}
			if !yield(transcript.Text(messages), err) {
				return
			}
		}
	}
}
