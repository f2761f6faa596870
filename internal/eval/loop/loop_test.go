package loop

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var update = flag.Bool("update", false, "rewrite the traces in testdata")

// disk is what a store would hold.
type disk struct {
	head  *record.Head
	steps map[int32]*record.Step
	texts map[string]string
}

func (d *disk) commit(l *Loop) {
	changes := l.Changes()
	for _, step := range changes.Steps {
		d.steps[step.GetStep().GetNumber()] = proto.CloneOf(step)
	}
	for _, text := range changes.Texts {
		d.texts[text.Handle] = text.Data
	}
	d.head = proto.CloneOf(l.Head())
	l.MarkStored()
}

func (d *disk) read(first, last int32, _ bool) (steps []Step, _ error) {
	for number := first; number <= last && d.steps[number] != nil; number++ {
		r := proto.CloneOf(d.steps[number])
		steps = append(steps, Step{Record: r, Output: d.texts[r.GetStep().GetOutputHandle()], Feedback: d.texts[r.GetStep().GetFeedbackHandle()]})
	}
	return steps, nil
}

// trace drives a spec with the given replies from outside, and writes down each
// turn. With forgetful, the loop is restored from the disk before every turn.
func trace(t *testing.T, yaml string, replies []string, forgetful bool) string {
	s := &pb.RunSpec{}
	_, err := specfile.Decode([]byte(yaml), "spec", s)
	require.NoError(t, err)
	s = spec.WithDefaults(s)
	program, err := Compile(s)
	require.NoError(t, err)
	d := &disk{
		head:  &record.Head{Run: &pb.Run{State: pb.RunState_RUN_STATE_RUNNING}, Limits: s.GetLimits()},
		steps: map[int32]*record.Step{}, texts: map[string]string{},
	}
	var out strings.Builder
	var l *Loop
	for d.head.GetRun().GetState() == pb.RunState_RUN_STATE_RUNNING {
		if l == nil || forgetful {
			l, err = Restore(program, proto.CloneOf(d.head), d.read, nil)
			require.NoError(t, err)
		}
		if effect := l.Next(); effect != nil {
			fmt.Fprintf(&out, "step %d %s\n", effect.Step, effect.Purpose)
			var result Result
			if effect.Compute != nil {
				result.Text, result.Err = effect.Compute()
			} else {
				describe(&out, effect)
				result, replies = Result{Text: replies[0]}, replies[1:]
			}
			fmt.Fprintf(&out, "  -> %q\n", result.Text)
			l.Apply(result)
			l.Next()
		}
		d.commit(l)
	}
	run := d.head.GetRun()
	fmt.Fprintf(&out, "%s after %d steps: %s%s\n", run.GetState(), run.GetStepCount(), run.GetStopDetail(), run.GetError())
	return out.String()
}

func describe(out *strings.Builder, effect *Effect) {
	if effect.Command != nil {
		fmt.Fprintf(out, "  %q < %q\n", effect.Command.Argv, effect.Command.Stdin)
	}
	if effect.Model != nil {
		for _, message := range effect.Model.Messages {
			fmt.Fprintf(out, "  %s: %q\n", message.Role, message.Text())
		}
	}
}

// Each file is a spec, the replies from outside and the trace, parted by "----".
func TestTracesAreTheSameLiveAndRestoredAtEveryTurn(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			parts := strings.Split(string(data), "----\n")
			replies := strings.Split(parts[1], "\n")
			if *update {
				parts[2] = trace(t, parts[0], replies, false)
				require.NoError(t, os.WriteFile(path, []byte(strings.Join(parts, "----\n")), 0o600))
			}
			require.Equal(t, parts[2], trace(t, parts[0], replies, false))
			require.Equal(t, parts[2], trace(t, parts[0], replies, true))
		})
	}
}
