package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const defaultViewAddress = "127.0.0.1:7575"

func newViewCommand(app *app) *cobra.Command {
	var flags httpFlags
	cmd := &cobra.Command{
		Use:   "view",
		Short: "Browse runs, conversations and suites in a web page",
		Long: "Serve the viewer, which shows what each step saw and cost, and follows runs as they go. It only reads,\n" +
			"and resumes nothing. With --server, it shows that server's runs.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serveViewer(app, cmd, &flags) },
	}
	cmd.Flags().StringVar(&flags.address, "listen", defaultViewAddress, "the `address` to serve on; beyond loopback it needs a token")
	cmd.Flags().StringVar(&flags.address, "http", defaultViewAddress, "the same as --listen, under the name that serve gives this `address`")
	flags.addHostFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("listen", "http")
	return cmd
}

func serveViewer(app *app, cmd *cobra.Command, flags *httpFlags) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	token, err := app.token()
	if err != nil {
		return err
	}
	flags.address = cmp.Or(flags.address, defaultViewAddress)
	err = flags.listen("--listen", token)
	if errors.Is(err, syscall.EADDRINUSE) && !cmd.Flags().Changed("listen") && !cmd.Flags().Changed("http") {
		flags.address = net.JoinHostPort("127.0.0.1", "0")
		err = flags.listen("--listen", token)
	}
	if err != nil {
		return err
	}
	defer flags.listener.Close()
	if _, err := os.Stat(app.db); app.db != "" && errors.Is(err, os.ErrNotExist) {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: there was no database at %s, so the viewer starts empty\n", app.db)
	}
	c, err := app.connect(cmd)
	if err != nil {
		return err
	}
	// A wrong --server is better told here than in the page.
	if _, err := c.ListSuites(ctx, &pb.ListSuitesRequest{PageSize: 1}); err != nil {
		return err
	}
	flags.showCommand = app.showCommand()
	url, stopServing := flags.serve(c, nil, true)
	fmt.Fprintf(cmd.OutOrStdout(), "listening on %s\n", url)
	<-ctx.Done()
	return stopServing()
}

// showCommand returns `lineval show RUN` as it would reach this engine from any folder and shell.
func (a *app) showCommand() string {
	anywhere := *a
	if a.server == "" {
		anywhere.db = cmp.Or(a.db, os.Getenv("LINEVAL_DB"))
	}
	for _, path := range []*string{&anywhere.db, &anywhere.tokenFile, &anywhere.tlsCA} {
		if absolute, err := filepath.Abs(*path); *path != "" && err == nil {
			*path = absolute
		}
	}
	return anywhere.again("show", "RUN")
}
