package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var updateReference = flag.Bool("update-reference", false, "rewrite the command line's reference page")

const referenceOpening = `<!-- Generated from internal/frontend/cli by "make cli-docs". Edit the commands' help there. -->

# Command reference

This page has the same text as ` + "`lineval COMMAND --help`" + `. [Using the command line](../guides/command-line.md) explains
where the engine runs, what is printed and what the exit codes mean.

## Flags of every command
`

func TestTheReferencePageIsCurrent(t *testing.T) {
	const path = "../../../docs/reference/cli.md"
	t.Setenv("LINEVAL_CONFIG", "") // It is the default of --config.
	root := newCommands(&app{})
	page := referenceOpening + flagTable(root.LocalFlags()) + commandSections(root)
	if *updateReference {
		require.NoError(t, os.WriteFile(path, []byte(page), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, page, strings.ReplaceAll(string(stored), "\r\n", "\n"), "run `make cli-docs`")
}

func commandSections(parent *cobra.Command) string {
	var page strings.Builder
	for _, cmd := range parent.Commands() {
		if cmd.Hidden {
			continue
		}
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n```text\n%s\n", cmd.CommandPath(), escapeMarkdown(about), cmd.UseLine())
		if cmd.HasExample() {
			fmt.Fprintf(&page, "\nExamples:\n%s\n", cmd.Example)
		}
		page.WriteString("```\n" + flagTable(cmd.LocalFlags()) + commandSections(cmd))
	}
	return page.String()
}

func flagTable(flags *pflag.FlagSet) string {
	if !flags.HasAvailableFlags() {
		return ""
	}
	var table strings.Builder
	table.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		// pflag alone knows which defaults to show, so take its line for this one flag.
		alone := pflag.NewFlagSet("", pflag.ContinueOnError)
		alone.AddFlag(f)
		name, usage, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "  ")
		usage = escapeMarkdown(strings.Join(strings.Fields(usage), " "))
		fmt.Fprintf(&table, "| `%s` | %s |\n", escapeCell(name), escapeCell(usage))
	})
	return table.String()
}

var (
	escapeMarkdown = strings.NewReplacer("<", `\<`, "*", `\*`, "$", `\$`).Replace
	escapeCell     = strings.NewReplacer("|", `\|`).Replace
)
