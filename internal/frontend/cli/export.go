package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func newExportCommand(app *app) *cobra.Command {
	var req pb.ExportRunRequest
	cmd := &cobra.Command{
		Use:   "export RUN",
		Short: "Print a run's whole history as a provider's request",
		Long: "Print a run's system prompt, tools and whole history as the JSON body of a request. What is already in\n" +
			"the format stays byte for byte. Another format loses what only the first provider reads, such as signed reasoning.",
		Example: "  lineval export 3fa9c1d27be04a55 --format anthropic > request.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := app.connect(cmd)
			if err != nil {
				return err
			}
			req.RunId = args[0]
			pieces, err := c.ExportRun(cmd.Context(), &req)
			for err == nil {
				var reply *pb.ExportRunResponse
				if reply, err = pieces.Recv(); err == nil {
					_, err = cmd.OutOrStdout().Write(reply.GetPiece())
				}
			}
			if errors.Is(err, io.EOF) {
				_, err = io.WriteString(cmd.OutOrStdout(), "\n")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&req.Format, "format", "", "openai (Chat), responses or anthropic (default: the run's own, or else openai)")
	return cmd
}
