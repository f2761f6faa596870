// Package storetest is the suite that every store passes.
package storetest

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// NewDatabase makes an empty database, and returns a function that opens it as
// one more process would.
type NewDatabase func(t *testing.T) (open func() (store.Store, error))

// Run runs every test, each on a database of its own.
func Run(t *testing.T, newDatabase NewDatabase) {
	for _, group := range []map[string]func(*fixture){runTests(), forkTests(), textTests(), garbageTests(), watchTests(), suiteTests()} {
		for name, test := range group {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f := &fixture{T: t, ctx: t.Context(), open: newDatabase(t)}
				test(f.another())
			})
		}
	}
}

// fixture is a test with an open store.
type fixture struct {
	*testing.T
	ctx   context.Context
	store store.Store
	open  func() (store.Store, error)
}

// another opens the same database again.
func (f *fixture) another() *fixture {
	opened, err := f.open()
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, opened.Close()) })
	return &fixture{T: f.T, ctx: f.ctx, store: opened, open: f.open}
}

// NewHead returns the head of a running run, and the texts that it names.
func NewHead(id string) (*record.Head, []store.Text) {
	spec, input := store.NewText("spec of "+id), store.NewText("input of "+id)
	return &record.Head{
		Run:        &pb.Run{Id: id, State: pb.RunState_RUN_STATE_RUNNING},
		SpecHandle: spec.Handle, InputHandle: input.Handle,
	}, []store.Text{spec, input}
}

// TakeStep commits the run's next step, and moves run along if that succeeds.
func TakeStep(ctx context.Context, runs store.Runs, run *store.Run, output string) error {
	text := store.NewText(output)
	run.Head.Run.StepCount++
	step := &record.Step{Step: &pb.Step{Number: run.Head.Run.StepCount, OutputHandle: text.Handle}}
	if err := runs.Commit(ctx, *run, store.Turn{Steps: []*record.Step{step}, Texts: []store.Text{text}}); err != nil {
		run.Head.Run.StepCount--
		return err
	}
	run.Seq++
	return nil
}

// create stores a run with steps whose outputs are its id and their numbers.
func (f *fixture) create(id string, steps int) store.Run {
	f.Helper()
	head, texts := NewHead(id)
	run, err := f.store.CreateRun(f.ctx, head, texts)
	require.NoError(f, err)
	f.takeSteps(&run, steps)
	return run
}

func (f *fixture) takeSteps(run *store.Run, steps int) {
	f.Helper()
	for range steps {
		require.NoError(f, TakeStep(f.ctx, f.store, run, fmt.Sprint(run.Head.Run.Id, run.Head.Run.StepCount+1)))
	}
}

func (f *fixture) get(id string) store.Run {
	f.Helper()
	run, err := f.store.GetRun(f.ctx, id)
	require.NoError(f, err)
	return run
}

func (f *fixture) steps(run store.Run, span store.StepSpan) []store.Step {
	f.Helper()
	steps, err := f.store.Steps(f.ctx, run, span)
	require.NoError(f, err)
	return steps
}

func (f *fixture) outputs(run store.Run, first, last int32) (outputs []string) {
	f.Helper()
	for _, step := range f.steps(run, store.StepSpan{First: first, Last: last}) {
		outputs = append(outputs, step.Output)
	}
	return outputs
}

func (f *fixture) read(handle string) string {
	f.Helper()
	data, size, err := f.store.ReadText(f.ctx, handle, 0, -1)
	require.NoError(f, err)
	require.EqualValues(f, len(data), size)
	return data
}

func (f *fixture) requireGone(handle string) {
	f.Helper()
	_, _, err := f.store.ReadText(f.ctx, handle, 0, -1)
	f.requireFault(err, fault.NotFound, store.ReasonHandleNotFound)
}

func (f *fixture) requireFault(err error, kind fault.Kind, reason string) {
	f.Helper()
	require.Error(f, err)
	require.Equal(f, reason, fault.Of(err).Reason, err)
	require.Equal(f, kind, fault.Of(err).Kind, err)
}

func (f *fixture) requireSame(want, got any) {
	f.Helper()
	require.Empty(f, cmp.Diff(want, got, protocmp.Transform()))
}
