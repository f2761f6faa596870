// Package cli is the command line. Every command but serve reaches the engine
// through the client, whether that dials a server or embeds one.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/internal/api/fault"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// version is set by release builds.
var version string

// Main runs the command line and returns its exit code.
func Main(args []string) int {
	app := &app{}
	return execute(app, newCommands(app), args)
}

// newCommands returns the root of the tree of lineval's commands.
func newCommands(app *app) *cobra.Command {
	root := newRoot(app, "lineval", "Run multi-step LLM evals within a token budget, and record every step")
	root.AddCommand(
		newRunCommand(app),
		newRunsCommand(app),
		newShowCommand(app),
		newViewCommand(app),
		newDiffCommand(app),
		newExportCommand(app),
		newImportCommand(app),
		newAdvanceCommand(app),
		newResumeCommand(app),
		newForkCommand(app),
		newCancelCommand(app),
		newDeleteCommand(app),
		newGCCommand(app),
		newEstimateCommand(app),
		newDistillCommand(app),
		newPeekCommand(app),
		newPageCommand(app),
		newSuiteCommand(app),
		newSuitesCommand(app),
		newCompareCommand(app),
		newReportCommand(app),
		newGenerateCommand(),
		newServeCommand(app),
		newProxyCommand(app),
		newMCPCommand(app),
	)
	app.addFlags(root)
	return root
}

func newRoot(app *app, name, short string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Version: buildVersion(), SilenceUsage: true, SilenceErrors: true,
		// Cobra checks flags and arguments first, so an error before this is one of usage.
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			app.started = err == nil
			return err
		},
	}
}

func execute(app *app, root *cobra.Command, args []string) int {
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(context.Background())
	if closeErr := app.close(); err == nil {
		err = closeErr
	}
	if err == nil {
		return 0
	}
	if exit, silent := errors.AsType[exitError](err); silent {
		return exit.code
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), printable(err.Error()))
	if !app.started {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	if status.Code(err) == codes.InvalidArgument || fault.Of(err).Kind == fault.Invalid {
		return exitUsage
	}
	return exitFailed
}

// exitError sets the exit code, and prints nothing more.
type exitError struct{ code int }

func (e exitError) Error() string { return fmt.Sprintf("exit code %d", e.code) }

// usageError is printed, and exits with 2.
func usageError(format string, args ...any) error {
	return fault.New(fault.Invalid, "BAD_USAGE", format, args...)
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
