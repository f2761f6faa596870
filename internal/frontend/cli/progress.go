package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/client"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// followFlags is how run, resume, fork and advance report on their run.
type followFlags struct {
	quiet bool
}

func (f *followFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "don't show steps as they happen")
}

// follow shows the steps after a given one while call blocks, then the run that
// call returns. Ctrl-C leaves a run that can be resumed.
func (f *followFlags) follow(app *app, cmd *cobra.Command, id string, after int32, call func(context.Context) (*pb.Run, error)) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	p := &progress{client: app.client, out: cmd.ErrOrStderr(), id: id, after: after}
	stopWatching := func() {}
	if !f.quiet {
		stopWatching = p.watch(ctx)
	}
	run, err := call(ctx)
	stopWatching()
	if ctx.Err() != nil && err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "interrupted; every step so far is kept. Go on with: %s\n", app.again("resume", id))
		return exitError{exitInterrupted}
	}
	if err == nil && !f.quiet && p.after < run.GetStepCount() {
		err = p.catchUp(ctx)
	}
	if err == nil {
		run, err = app.client.Continue(ctx, run, nil)
	}
	if err != nil {
		return err
	}
	return printRun(app, cmd, run)
}

// printRun prints a run's result, and says on standard error how it stands.
func printRun(app *app, cmd *cobra.Command, run *pb.Run) error {
	stderr := cmd.ErrOrStderr()
	for _, warning := range run.GetWarnings() {
		fmt.Fprintf(stderr, "warning: %s\n", printable(warning))
	}
	if run.GetWorkspace() != "" {
		fmt.Fprintf(stderr, "workspace: %s\n", printable(run.GetWorkspace()))
	}
	fmt.Fprintln(stderr, describeRun(run))
	var outcome error
	result := func() error { return nil }
	switch run.GetState() {
	case pb.RunState_RUN_STATE_FINISHED:
		result = func() error { return printText(cmd.OutOrStdout(), run.GetOutput()) }
	case pb.RunState_RUN_STATE_RUNNING:
		result = func() error { return printText(cmd.OutOrStdout(), run.GetId()) }
	case pb.RunState_RUN_STATE_WAITING:
		fmt.Fprintf(stderr, "Answer with: %s\n", app.again("advance", run.GetId(), "--text", "TEXT"))
		result = func() error { return printMessages(cmd.OutOrStdout(), run.GetPending()) }
	default:
		fmt.Fprintf(stderr, "Go on with: %s\n", app.again("resume", run.GetId()))
		outcome = exitError{exitFailed}
	}
	if app.json {
		result = func() error { return app.printJSON(cmd, run) }
	}
	if err := result(); err != nil {
		return err
	}
	return outcome
}

// progress prints a line for each step.
type progress struct {
	client *client.Client
	out    io.Writer
	id     string
	after  int32
}

// watch prints steps until stop is called. It keeps trying, since the run may
// not have been made or resumed yet; the call that does so reports any error.
func (p *progress) watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(50 * time.Millisecond):
			}
			for event := range p.client.Watch(ctx, p.id, p.after) {
				if step := event.GetStep(); step != nil {
					p.print(step)
				}
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func (p *progress) catchUp(ctx context.Context) error {
	for step, err := range p.client.Steps(ctx, p.id, p.after) {
		if err != nil {
			return err
		}
		p.print(step)
	}
	return nil
}

func (p *progress) print(step *pb.Step) {
	p.after = step.GetNumber()
	line := fmt.Sprintf("step %-3d %6s tokens", step.GetNumber(), grouped(step.GetPromptTokens()))
	if step.GetCompacted() {
		line += ", compacted"
	}
	line = strings.TrimRight(fmt.Sprintf("%-34s %s", line, excerpt(step.GetOutput(), 60)), " ")
	if opening := step.GetOpening(); opening != "" {
		line = "  user: " + excerpt(opening, 86) + "\n" + line
	}
	if step.ExitCode != nil {
		line += fmt.Sprintf("  [exit %d]", step.GetExitCode())
	}
	if usedAnything(step.GetUsage()) {
		line += "  [" + describeUsage(step.GetUsage()) + "]"
	}
	for _, call := range step.GetToolCalls() {
		line += fmt.Sprintf("\n  %s %s → %s", excerpt(call.GetName(), 30), excerpt(call.GetArguments(), 44), excerpt(call.GetResult().GetText(), 40))
	}
	if step.GetFormat() != "" && step.GetFeedbackHandle() != "" {
		line += "\n  user: " + excerpt(step.GetFeedback(), 86)
	}
	for _, warning := range step.GetWarnings() {
		line += "\n  warning: " + printable(warning)
	}
	fmt.Fprintln(p.out, line)
}
