package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/client"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type suiteFlags struct {
	suiteChanges
	suiteChoice
	recording         recordingFlags
	outputs           suiteOutputs
	gates             suiteGates
	concurrency       int32
	quiet, background bool
}

func newSuiteCommand(app *app) *cobra.Command {
	var flags suiteFlags
	cmd := &cobra.Command{
		Use:   "suite FILE",
		Short: "Run a spec over a data set, score it and compare variants",
		Long: "Run a suite file (YAML or JSON) and print each variant's scores with their 95% intervals. If the same\n" +
			"suite was interrupted, this resumes it; if it finished, this runs it anew. The exit code is 0 if the\n" +
			"suite finished, 1 if it didn't, if every run failed or if --fail-under or --max-failed isn't met, and\n" +
			"2 for a bad suite or data set.",
		Example: "  lineval suite examples/suites/key-recall-offline.yaml --html report.html",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.recording.outcome(flags.run(app, cmd, args[0]))
		},
	}
	flags.suiteChanges.addFlags(cmd)
	flags.suiteChoice.addFlags(cmd)
	flags.recording.addFlags(cmd)
	flags.outputs.addFlags(cmd)
	flags.gates.addFlags(cmd)
	cmd.Flags().Int32Var(&flags.concurrency, "concurrency", 0, "the most runs at a time (default 16)")
	cmd.Flags().BoolVarP(&flags.quiet, "quiet", "q", false, "show no progress, and don't list the runs that didn't pass")
	cmd.Flags().BoolVar(&flags.background, "background", false, "print the suite's id at once, and leave it to the --server")
	for _, needsResult := range []string{"html", "csv", "junit", "fail-under", "max-failed"} {
		cmd.MarkFlagsMutuallyExclusive("background", needsResult)
	}
	return cmd
}

func (f *suiteFlags) run(app *app, cmd *cobra.Command, path string) error {
	file, err := readSuite(cmd, path, f.suiteChanges)
	if err == nil {
		err = f.check(app, file)
	}
	if err != nil {
		return err
	}
	c, err := f.recording.connect(app, cmd)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	ended, err := f.drive(ctx, cmd, c, file)
	switch {
	case err != nil && ctx.Err() != nil:
		fmt.Fprintln(cmd.ErrOrStderr(), "interrupted; every step so far is kept, and the same command goes on from here")
		return exitError{exitInterrupted}
	case err != nil:
		return err
	case f.background && app.json:
		return app.printJSON(cmd, ended)
	case f.background:
		return printText(cmd.OutOrStdout(), ended.GetId())
	}
	stop()
	return f.finish(app, cmd, ended.GetId())
}

// check refuses, before anything is spent, flags that could only fail at the end.
func (f *suiteFlags) check(app *app, file *suiteFile) error {
	if err := checkBackground(app, f.background); err != nil {
		return err
	}
	if f.concurrency < 0 {
		return usageError("--concurrency can't be negative")
	}
	if err := f.outputs.check(file.path, file.dataPath, f.recording.record, f.recording.replay, app.db); err != nil {
		return err
	}
	return f.gates.parse(file.spec)
}

// drive finds or makes the suite, and runs what it has left to run.
func (f *suiteFlags) drive(ctx context.Context, cmd *cobra.Command, c *client.Client, file *suiteFile) (*pb.Suite, error) {
	suite, err := f.open(ctx, cmd.ErrOrStderr(), c, file, f.recording)
	if err != nil {
		return nil, withFileAndLine(file.source, "spec", err)
	}
	if !f.quiet && !f.background {
		defer showSuiteProgress(ctx, cmd.ErrOrStderr(), c, suite.GetId())()
	}
	if f.rescore {
		scored, err := c.ScoreSuite(ctx, &pb.ScoreSuiteRequest{SuiteId: suite.GetId(), Scorers: file.spec.GetScorers(), Background: f.background})
		return scored.GetSuite(), err
	}
	started, err := c.RunSuite(ctx, &pb.StartSuiteRequest{
		SuiteId: suite.GetId(), Scorers: file.spec.GetScorers(), Concurrency: f.concurrency, RetryFailed: f.retryFailed, Background: f.background,
	})
	return started.GetSuite(), err
}

// problemsShown is how many of a variant's runs that didn't pass are listed.
const problemsShown = 3

func (f *suiteFlags) finish(app *app, cmd *cobra.Command, id string) error {
	results, err := printSuite(app, cmd, id, f.outputs.takesStdout())
	if err != nil {
		return err
	}
	stderr, suite := cmd.ErrOrStderr(), results.GetSuite()
	if !f.quiet {
		if err := results.WriteProblems(stderr, problemsShown, app.again); err != nil {
			return err
		}
		fmt.Fprintln(stderr)
	}
	if err := f.outputs.write(app, cmd, results); err != nil {
		return err
	}
	if !f.quiet && f.outputs.html == "" {
		fmt.Fprintf(stderr, "Every run, step by step: %s\n", app.again("report", id))
	}
	if missing := results.Incomplete(); missing > 0 {
		fmt.Fprintf(stderr, "warning: the scores leave out %s that failed or got no score; --retry-failed tries those alone\n", counted(missing, "run"))
	}
	switch progress := suite.GetProgress(); {
	case suite.GetState() != pb.SuiteState_SUITE_STATE_FINISHED:
		return fmt.Errorf("%s; the same command goes on from here", describeSuite(suite))
	case progress.GetFailed() == progress.GetTotal():
		return fmt.Errorf("every run failed, the first with: %s", results.Runs[0].GetError())
	}
	return f.gates.check(results)
}
