package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/internal/frontend/report"
)

// suiteOutputs are the files that results are written to.
type suiteOutputs struct {
	html, csv, jsonl, junit string
	maxSteps                int
}

func (f *suiteOutputs) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.html, "html", "", "write a self-contained report to this `file` (- is standard output)")
	cmd.Flags().StringVar(&f.csv, "csv", "", "write a row for each run to this `file`")
	cmd.Flags().StringVar(&f.jsonl, "jsonl", "", "write each run's whole result, as a line of JSON, to this `file`")
	cmd.Flags().StringVar(&f.junit, "junit", "", "write JUnit XML to this `file`")
	cmd.Flags().IntVar(&f.maxSteps, "html-steps", report.DefaultMaxSteps, "the report holds the prompts of at most `n` steps, those of runs that didn't pass first")
}

func newReportCommand(app *app) *cobra.Command {
	var outputs suiteOutputs
	cmd := &cobra.Command{
		Use:   "report SUITE|RUN",
		Short: "Write the HTML report of a stored suite or run",
		Long: "Write one self-contained HTML page for a stored suite or run, by default to ID.html. For a suite it also\n" +
			"prints the scores, and can write CSV, JSONL and JUnit XML. With --json alone it writes no file.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return outputs.report(app, cmd, args[0]) },
	}
	outputs.addFlags(cmd)
	return cmd
}

func (f *suiteOutputs) report(app *app, cmd *cobra.Command, id string) error {
	if f.html+f.csv+f.jsonl+f.junit == "" && !app.json {
		f.html = regexp.MustCompile(`[^\w.-]+|^[.-]`).ReplaceAllString(id, "_") + ".html"
	}
	if err := f.check(app.db); err != nil {
		return err
	}
	c, err := app.connect(cmd)
	if err != nil {
		return err
	}
	results, err := printSuite(app, cmd, id, f.takesStdout())
	if err == nil {
		return f.write(app, cmd, results)
	}
	if status.Code(err) != codes.NotFound {
		return err
	}
	if f.csv+f.jsonl+f.junit != "" || app.json {
		return fmt.Errorf("%w; a single run has only the HTML report", err)
	}
	err = writeOutput(cmd, f.html, func(w io.Writer) error { return report.WriteRunHTML(cmd.Context(), w, c, id, f.page(app, cmd)) })
	if status.Code(err) == codes.NotFound {
		return fmt.Errorf("there is no suite or run %q; `%s` and `%s` list them", id, app.again("suites"), app.again("runs"))
	}
	return err
}

// printSuite loads a suite's results and prints them, unless standard output is taken.
func printSuite(app *app, cmd *cobra.Command, id string, stdoutTaken bool) (*report.Suite, error) {
	results, err := report.Load(cmd.Context(), app.client, id)
	switch {
	case err != nil || stdoutTaken:
		return results, err
	case app.json:
		return results, app.printJSON(cmd, results.GetResult())
	}
	return results, results.WriteTable(cmd.OutOrStdout())
}

func (f *suiteOutputs) paths() []string { return []string{f.html, f.csv, f.jsonl, f.junit} }

func (f *suiteOutputs) takesStdout() bool { return slices.Contains(f.paths(), "-") }

// check refuses to write over one of the inputs, or over another output.
func (f *suiteOutputs) check(inputs ...string) error {
	if f.maxSteps < 0 {
		return usageError("--html-steps can't be negative")
	}
	for _, path := range f.paths() {
		if path == "" {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return usageError("%s is a folder; name a file to write", path)
		}
		if slices.ContainsFunc(inputs, func(other string) bool { return sameFile(path, other) }) {
			return usageError("%s is named twice, and would be overwritten; give each output a file of its own", path)
		}
		inputs = append(inputs, path)
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || errA == nil && errB == nil && infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}

func (f *suiteOutputs) write(app *app, cmd *cobra.Command, results *report.Suite) error {
	if err := writeOutput(cmd, f.junit, results.WriteJUnit); err != nil {
		return err
	}
	if err := writeOutput(cmd, f.csv, results.WriteCSV); err != nil {
		return err
	}
	if err := writeOutput(cmd, f.jsonl, func(w io.Writer) error { return results.WriteJSONL(cmd.Context(), w, app.client) }); err != nil {
		return err
	}
	return writeOutput(cmd, f.html, func(w io.Writer) error { return results.WriteHTML(cmd.Context(), w, app.client, f.page(app, cmd)) })
}

// page returns the HTML report's options. A report that takes long says how far it has come.
func (f *suiteOutputs) page(app *app, cmd *cobra.Command) report.PageOptions {
	sometimes := &rate.Sometimes{Interval: 2 * time.Second}
	sometimes.Do(func() {})
	return report.PageOptions{MaxSteps: f.maxSteps, ShowCommand: app.showCommand(), Progress: func(done, total int) {
		sometimes.Do(func() {
			fmt.Fprintf(cmd.ErrOrStderr(), "the report has %s of %s\n", grouped(done), counted(total, "step"))
		})
	}}
}

// writeOutput touches the file, if one is named, only once its content is ready.
func writeOutput(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	switch path {
	case "":
		return nil
	case "-":
		return write(cmd.OutOrStdout())
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(path, content.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "wrote %s\n", path)
	return nil
}
