package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/runs"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/frontend/inprocess"
	"github.com/lineval/lineval/server"
)

type serveFlags struct {
	listen, budgetingServer string
	metricsListen           string
	tlsCert, tlsKey         string
	allowed, allowedEnv     []string
	allowWorkspace          bool
	log                     logFlags
	maxRuns, gate           int
	drain                   time.Duration
	exitWithStdin           bool
	http                    httpFlags
}

func newServeCommand(app *app) *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the gRPC API",
		Long: "Serve the gRPC API, with reflection and health. It resumes the runs that it was driving when it last\n" +
			"stopped. On SIGTERM or Ctrl-C it lets calls in flight finish, and cancels no run.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(app, cmd, func(ctx context.Context, parts *setup.Server) error {
				return parts.UseSQLite(ctx, app.db, flags.maxRuns)
			})
		},
	}
	flags.addFlags(cmd)
	return cmd
}

func (f *serveFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:50051", "the `address` to serve on; beyond loopback it needs a token")
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "serve Prometheus metrics at /metrics on this `address`; beyond loopback it needs the token")
	flags.StringArrayVar(&f.allowed, "allow-command", nil, "let specs run exactly this `argv`, quoted as for a shell (repeatable)")
	flags.StringArrayVar(&f.allowedEnv, "allow-env", nil, "let specs set the variable of this `name` for their commands (repeatable)")
	flags.BoolVar(&f.allowWorkspace, "allow-workspace", false, "let specs have a workspace, whose files can change what an allowed command does")
	flags.StringVar(&f.budgetingServer, "budgeting-server", "", "have the lineval at this `address` do the runs' paging and distilling")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "serve TLS with this PEM certificate `file`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "and this PEM key `file`")
	flags.IntVar(&f.maxRuns, "max-runs", runs.DefaultMaxRuns, "drive this many runs at once; others queue")
	flags.IntVar(&f.gate, "max-asks", 6, "send this many of Distill's asks at once")
	flags.DurationVar(&f.drain, "drain", 20*time.Second, "how long a shutdown waits for calls in flight")
	f.log.addFlags(cmd)
	flags.BoolVar(&f.exitWithStdin, "exit-with-stdin", false, "shut down when standard input closes, as when a parent process dies")
	f.http.addFlags(cmd)
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
}

// run serves until it is told to stop. useStore sets the store and the driver.
func (f *serveFlags) run(app *app, cmd *cobra.Command, useStore func(context.Context, *setup.Server) error) (err error) {
	ctx, stop := interruptible(cmd)
	defer stop()
	parts := &setup.Server{Served: true, Metrics: f.metricsListen != ""}
	defer func() { err = errors.Join(err, parts.Close()) }()
	if err := f.configure(app, cmd, parts); err != nil {
		return err
	}
	listener, err := openListener("--listen", f.listen, parts.Token)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := f.http.listen("--http", parts.Token); err != nil {
		return err
	}
	metricsAddress, err := serveMetrics(f.metricsListen, parts)
	if err != nil {
		return err
	}
	if err := useStore(ctx, parts); err != nil {
		return err
	}
	s := server.New(parts)
	failed := make(chan error, 1)
	go func() { failed <- s.Serve(listener) }()
	// Programs that start a server on port 0 read its address from this line.
	fmt.Fprintf(cmd.OutOrStdout(), "listening on %s\n", listener.Addr())
	if f.http.address != "" {
		c, err := inprocess.Dial(s, client.WithToken(parts.Token))
		if err != nil {
			s.Close()
			return err
		}
		parts.OnClose(c.Close)
		f.http.showCommand = "lineval show RUN --server " + listener.Addr().String()
		url, stopHTTP := f.http.serve(c, parts.TLS, false)
		parts.OnClose(stopHTTP)
		fmt.Fprintf(cmd.OutOrStdout(), "the viewer and the HTTP API are at %s\n", url)
	}
	if metricsAddress != "" {
		parts.Logger.Info("serving metrics", "address", metricsAddress)
	}
	return f.runUntilStopped(ctx, s, parts, failed)
}

// runUntilStopped waits for a reason to stop, and drains.
func (f *serveFlags) runUntilStopped(ctx context.Context, s *server.Server, parts *setup.Server, failed <-chan error) (err error) {
	stdinClosed := make(chan struct{})
	if f.exitWithStdin {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			close(stdinClosed)
		}()
	}
	select {
	case <-stdinClosed:
	case err = <-failed:
	case <-ctx.Done():
	}
	parts.Logger.Info("shutting down", "drain", f.drain.String())
	grace, cancel := context.WithTimeout(context.Background(), f.drain)
	defer cancel()
	s.Shutdown(grace)
	return err
}

func (f *serveFlags) configure(app *app, cmd *cobra.Command, parts *setup.Server) (err error) {
	switch {
	case app.server != "":
		return usageError("serve takes --listen, not --server")
	case f.maxRuns < 1 || f.gate < 1:
		return usageError("--max-runs and --max-asks are 1 or more")
	}
	if parts.Logger, err = f.log.logger(cmd.ErrOrStderr()); err != nil {
		return err
	}
	if parts.Token, err = app.token(); err != nil {
		return err
	}
	if parts.Commands.Allowed, err = allowedCommands(f.allowed); err != nil {
		return err
	}
	parts.Commands.AllowWorkspace, parts.Commands.AllowedEnv = f.allowWorkspace, f.allowedEnv
	if f.tlsCert != "" {
		certificate, err := tls.LoadX509KeyPair(f.tlsCert, f.tlsKey)
		if err != nil {
			return usageError("--tls-cert and --tls-key: %w", err)
		}
		parts.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	parts.Budgeting = []texts.Option{texts.WithGate(f.gate)}
	if f.budgetingServer != "" {
		remote, err := app.dial(f.budgetingServer)
		if err != nil {
			return err
		}
		parts.Budgeter = texts.Remote(remote)
		parts.OnClose(remote.Close)
	}
	return parts.UseProviders(app.configFile)
}

type logFlags struct{ format, level string }

func (f *logFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "log-format", "text", "text or json")
	cmd.Flags().StringVar(&f.level, "log-level", "info", "debug, info, warn or error")
}

func (f *logFlags) logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.level)); err != nil {
		return nil, usageError("--log-level is debug, info, warn or error, not %q", f.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.format {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, usageError("--log-format is text or json, not %q", f.format)
}

// openListener checks the address that a name stands for, before it binds that.
func openListener(flag, name, token string) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", name)
	if err != nil {
		return nil, usageError("%s: %w", flag, err)
	}
	if token == "" && !address.IP.IsLoopback() {
		return nil, usageError("%s %s can be reached from other machines, so it needs a token: give --token-file, or listen on 127.0.0.1", flag, name)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}
