package cli

import (
	"errors"
	"io"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/frontend/mcpserver"
	"github.com/lineval/lineval/internal/text/shellwords"
)

func newMCPCommand(app *app) *cobra.Command {
	options := mcpserver.Options{Version: buildVersion()}
	var allowed []string
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Serve distill and peek to an agent, as an MCP server on standard input and output",
		Example: `  claude mcp add lineval -- lineval mcp --allow-command 'make test'`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Commands.Allowed, err = allowedCommands(allowed); err != nil {
				return err
			}
			if options.Timeout <= 0 {
				return usageError("--timeout must be above zero")
			}
			options.Commands.SecretVariables = []string{setup.TokenVariable}
			if options.Engine, err = app.connect(cmd); err != nil {
				return err
			}
			server, err := mcpserver.New(options)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd)
			defer stop()
			if err := server.Run(ctx, &mcp.StdioTransport{}); ctx.Err() == nil && !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&allowed, "allow-command", nil, "let distill run exactly this `argv`, quoted as for a shell (repeatable)")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 10*time.Minute, "stop a command after this long")
	return cmd
}

// allowedCommands reads the values of --allow-command.
func allowedCommands(lines []string) (all [][]string, err error) {
	for _, line := range lines {
		argv, err := shellwords.Split(line)
		if err != nil {
			return nil, usageError("--allow-command %q: %w", line, err)
		}
		all = append(all, argv)
	}
	return all, nil
}
