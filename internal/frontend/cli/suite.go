package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/frontend/report"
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
	// baseline is what --baseline names, found before anything is spent.
	baseline suiteRef
}

func newSuiteCommand(app *app) *cobra.Command {
	var flags suiteFlags
	cmd := &cobra.Command{
		Use:   "suite FILE",
		Short: "Run a spec over a data set, score it and compare variants",
		Long: "Run a suite file (YAML or JSON) and print each variant's scores with their 95% intervals. If the same\n" +
			"suite was interrupted, this resumes it; if it finished, this runs it anew. The exit code is 0 if the\n" +
			"suite finished, 1 if it didn't, if every run failed or if --fail-under, --max-failed or\n" +
			"--fail-on-regression isn't met, and 2 for a bad suite or data set.",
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
	for _, needsResult := range []string{"html", "csv", "jsonl", "junit", "fail-under", "max-failed", "baseline"} {
		cmd.MarkFlagsMutuallyExclusive("background", needsResult)
	}
	return cmd
}

func (f *suiteFlags) run(app *app, cmd *cobra.Command, path string) error {
	file, err := readSuite(path, f.suiteChanges)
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
	if f.gates.baseline != "" {
		if f.baseline, err = findSuite(cmd.Context(), c, f.gates.baseline); err != nil {
			return err
		}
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
	if file.needsClient() && !f.background {
		return usageError("%s has a `client` eval, tool or scorer, and nothing would answer it here; run it from Python, TypeScript or Go, or use a command", file.path)
	}
	if f.concurrency < 0 {
		return usageError("--concurrency can't be negative")
	}
	if err := f.outputs.check(file.path, file.dataPath, f.recording.record, f.recording.replay, app.db); err != nil {
		return err
	}
	return f.gates.parse(file.full)
}

// drive finds or makes the suite, and runs what it has left to run.
func (f *suiteFlags) drive(ctx context.Context, cmd *cobra.Command, c *client.Client, file *suiteFile) (*pb.Suite, error) {
	suite, err := f.open(ctx, cmd.ErrOrStderr(), c, file, f.recording)
	if err == nil {
		err = checkSuite(ctx, cmd.ErrOrStderr(), c, file, suite)
	}
	if err != nil {
		return nil, file.locate(err)
	}
	if !f.quiet && !f.background {
		defer showSuiteProgress(ctx, cmd.ErrOrStderr(), c, suite.GetId())()
	}
	if f.rescore {
		scored, err := c.ScoreSuite(ctx, &pb.ScoreSuiteRequest{SuiteId: suite.GetId(), Scorers: file.spec.GetScorers(), Scoring: file.scoring(), Background: f.background})
		return scored.GetSuite(), err
	}
	started, err := c.RunSuite(ctx, &pb.StartSuiteRequest{
		SuiteId: suite.GetId(), Scorers: file.spec.GetScorers(), Scoring: file.scoring(),
		Concurrency: f.concurrency, RetryFailed: f.retryFailed, Background: f.background,
	})
	return started.GetSuite(), err
}

// checkSuite prints the engine's warnings. A new suite that it refuses isn't kept.
func checkSuite(ctx context.Context, notes io.Writer, c *client.Client, file *suiteFile, suite *pb.Suite) error {
	checked, err := c.CheckSuite(ctx, &pb.CheckSuiteRequest{SuiteId: suite.GetId(), Scoring: file.scoring()})
	switch code := status.Code(err); {
	case code == codes.Unimplemented: // An older server.
		return nil
	case code == codes.InvalidArgument && suite.GetState() == pb.SuiteState_SUITE_STATE_CREATED:
		_, _ = c.DeleteSuite(ctx, &pb.DeleteSuiteRequest{SuiteId: suite.GetId()}) // The refusal matters more.
	}
	for _, w := range checked.GetWarnings() {
		fmt.Fprintf(notes, "warning: %s: %s: %s\n", file.source.Place(w.GetField()), w.GetField(), printable(w.GetMessage()))
	}
	return err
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
	warnOfRuns(stderr, results)
	switch progress := suite.GetProgress(); {
	case suite.GetState() != pb.SuiteState_SUITE_STATE_FINISHED:
		return fmt.Errorf("%s; the same command goes on from here", describeSuite(suite))
	case progress.GetFailed() == progress.GetTotal():
		return fmt.Errorf("every run failed, the first with: %s", results.Runs[0].GetError())
	}
	return errors.Join(f.gates.check(results), f.compareWithBaseline(app, cmd, id))
}

func warnOfRuns(out io.Writer, results *report.Suite) {
	warned := slices.DeleteFunc(slices.Clone(results.Runs), func(run *pb.SampleResult) bool { return len(run.GetWarnings()) == 0 })
	if len(warned) > 0 {
		fmt.Fprintf(out, "warning: in %s, such as %s: %s\n", counted(len(warned), "run"), printable(warned[0].GetRunId()), printable(warned[0].GetWarnings()[0]))
	}
	missing := results.Incomplete()
	switch {
	case missing == 0:
	case results.GetSpec().GetFailedRuns() == "wrong":
		fmt.Fprintf(out, "warning: %s failed, which counts as wrong, or got no score; --retry-failed tries those alone\n", counted(missing, "run"))
	default:
		fmt.Fprintf(out, "warning: the scores leave out %s that failed or got no score; --retry-failed tries those alone\n", counted(missing, "run"))
	}
}

func (f *suiteFlags) compareWithBaseline(app *app, cmd *cobra.Command, id string) error {
	if f.baseline.id == "" {
		return nil
	}
	compared, err := compare(cmd.Context(), cmd.ErrOrStderr(), app.client, f.baseline, suiteRef{id: id})
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if app.json || f.outputs.takesStdout() {
		out = cmd.ErrOrStderr()
	}
	fmt.Fprintf(out, "\nAgainst suite %s\n", printable(f.baseline.id))
	if err := report.WriteComparison(out, compared, flipsShown); err != nil || !f.gates.failOnRegression {
		return err
	}
	return regressions(compared)
}
