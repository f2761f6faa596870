package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/engine/access"
	"github.com/lineval/lineval/internal/engine/fit"
	"github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/engine/recorded"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/frontend/inprocess"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/server"
)

type proxyFlags struct {
	upstream, listen, context string
	budget                    int32
	noPeek, observe           bool
	labels                    []string
	drain                     time.Duration
	log                       logFlags
	http                      httpFlags
}

// proxyMemory holds all that the proxy caches. Without it, garbage could double that.
const proxyMemory = 896 << 20

// useStore gives a server its database.
type useStore func(context.Context, *setup.Server) error

func newProxyCommand(app *app) *cobra.Command {
	flags := &proxyFlags{}
	cmd := flags.command(app, func(ctx context.Context, parts *setup.Server) error { return parts.UseSQLite(ctx, app.db, 0) })
	flags.http.addFlags(cmd)
	return cmd
}

func (f *proxyFlags) command(app *app, use useStore) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy --upstream URL --budget N [-- COMMAND...]",
		Short: "Keep an unmodified agent within a budget, and record its conversations",
		Long: `Stand between an agent and its provider. Requests in OpenAI's Chat and Responses
formats and in Anthropic's are fitted to the budget and recorded as runs. All
else passes through.

With a command, its OPENAI_BASE_URL and ANTHROPIC_BASE_URL point at the proxy,
and its exit code becomes lineval's.`,
		Example: `  lineval proxy --upstream https://api.anthropic.com --budget 60000 -- claude
  lineval proxy --upstream https://api.openai.com --budget 32000 --listen 127.0.0.1:8787`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash != 0 && len(args) > 0 || dash == 0 && len(args) == 0 {
				return usageError("a command must follow --, as in: proxy --upstream URL --budget N -- claude")
			}
			return f.run(app, cmd, args, use)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.upstream, "upstream", "", "the provider's `URL`, which each request's path and query are appended to")
	flags.Int32Var(&f.budget, "budget", 0, "keep each whole request within `N` tokens")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8787", "the `address` to serve on, or with a command any free port; beyond loopback it needs a token")
	flags.StringVar(&f.context, "context", "", "the `strategy`: a name, YAML as under a spec's context, or a file of that (default distance, with recall)")
	flags.BoolVar(&f.noPeek, "no-peek", false, "don't offer the model the tool that reads what was cut")
	flags.BoolVar(&f.observe, "observe", false, "forward every request unchanged, and record what would have been cut")
	flags.StringArrayVar(&f.labels, "label", nil, "give each run this label, as `name=value` (repeatable)")
	flags.DurationVar(&f.drain, "drain", 20*time.Second, "how long a shutdown waits for replies in flight")
	f.log.addFlags(cmd)
	_ = cmd.MarkFlagRequired("upstream") // It fails only for a flag that isn't there.
	return cmd
}

func (f *proxyFlags) strategy() (*pb.ContextStrategy, error) {
	strategy := &pb.ContextStrategy{}
	var err error
	switch info, missing := os.Stat(f.context); {
	case f.context == "" || f.context == "distance":
	case slices.Contains([]string{"linear", "simple", "window", "mask", "summary"}, f.context):
		_, err = specfile.Decode([]byte(f.context+": {}"), "--context", strategy)
	case missing == nil && !info.IsDir():
		_, err = readMessage(f.context, strategy)
	case !strings.Contains(f.context, ":"):
		err = usageError("--context: %q is no strategy and no file; give distance, window or mask, or YAML such as '{distance: {keep: ERROR}}'", f.context)
	default:
		_, err = specfile.Decode([]byte(f.context), "--context", strategy)
	}
	if f.budget != 0 {
		strategy.TokenBudget = f.budget
	}
	if err == nil && strategy.GetTokenBudget() < 1 {
		err = usageError("--budget must be at least 1 token")
	}
	if strategy.GetKind() == nil {
		strategy.Kind = &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{Recall: true}}
	}
	if distance := strategy.GetDistance(); distance != nil {
		distance.AllowPeek = !f.noPeek
	}
	return strategy, err
}

func (f *proxyFlags) run(app *app, cmd *cobra.Command, argv []string, use useStore) (err error) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(proxyMemory)
	}
	parts := &setup.Server{}
	defer func() { err = errors.Join(err, parts.Close()) }()
	options, err := f.configure(app, cmd, parts, len(argv) > 0)
	if err != nil {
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
	if options.Recorder, err = f.openRecorder(cmd, parts, options.Context, use); err != nil {
		return err
	}
	seen := &conversations{}
	if len(argv) > 0 {
		// A command can't be told to send the token, and needs none on loopback.
		if options.OnReply = seen.note; listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			options.Token = ""
		}
	}
	p, err := proxy.New(options)
	if wrong := fault.Of(err); err != nil && wrong.Field == "upstream" {
		return usageError("--%v", err)
	} else if err != nil {
		return err
	}
	defer p.Close()
	front := &http.Server{Handler: p, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = front.Serve(listener) }() // Its only error says that it was closed.
	if len(argv) > 0 {
		err = runBehindProxy(cmd, argv, p.BaseURLs("http://"+listener.Addr().String()))
		shutDown(front, time.Second)
		seen.print(app, cmd.ErrOrStderr())
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	// Programs that start a proxy on port 0 read its address from this line.
	fmt.Fprintf(cmd.OutOrStdout(), "listening on %s\n", listener.Addr())
	fmt.Fprintf(cmd.ErrOrStderr(), "Point a client at it with %s\n", strings.Join(p.BaseURLs("http://"+listener.Addr().String()), " or "))
	<-ctx.Done()
	shutDown(front, f.drain)
	return nil
}

func (f *proxyFlags) configure(app *app, cmd *cobra.Command, parts *setup.Server, hasCommand bool) (options proxy.Options, err error) {
	if app.server != "" {
		return options, usageError("proxy takes --listen and --db, not --server")
	}
	if hasCommand && !cmd.Flags().Changed("listen") {
		f.listen = "127.0.0.1:0"
	}
	if hasCommand && !cmd.Flags().Changed("log-level") {
		// The terminal is the command's.
		f.log.level = "warn"
	}
	options = proxy.Options{Upstream: f.upstream, Observe: f.observe, Hosts: f.http.hosts}
	if name, _, _ := net.SplitHostPort(f.listen); name != "" && net.ParseIP(name) == nil {
		options.Hosts = append(options.Hosts, name)
	}
	if options.Context, err = f.strategy(); err != nil {
		return options, err
	}
	if err := setPairs(&options.Labels, "--label", f.labels); err != nil {
		return options, err
	}
	if parts.Logger, err = f.log.logger(cmd.ErrOrStderr()); err != nil {
		return options, err
	}
	if parts.Token, err = app.token(); err != nil {
		return options, err
	}
	options.Logger, options.Token = parts.Logger, access.Token(parts.Token)
	return options, parts.UseProviders(app.configFile)
}

// openRecorder also starts the viewer, if it was asked for.
func (f *proxyFlags) openRecorder(cmd *cobra.Command, parts *setup.Server, strategy *pb.ContextStrategy, use useStore) (*recorded.Recorder, error) {
	err := use(cmd.Context(), parts)
	if _, model := compact.Model(strategy); fault.Is(err, store.ReasonDiskFull) && model == nil {
		parts.Logger.Warn("the database can't be opened, so nothing is recorded until the proxy is started again", "error", err.Error())
		return &recorded.Recorder{Cost: parts.Cost}, nil
	} else if err != nil {
		return nil, err
	}
	if f.http.address != "" {
		s := server.New(parts)
		c, err := inprocess.Dial(s, client.WithToken(parts.Token), client.OnClose(func() error {
			s.Close()
			return nil
		}))
		if err != nil {
			s.Close()
			return nil, err
		}
		parts.OnClose(c.Close)
		url, stop := f.http.serve(c, nil, false)
		parts.OnClose(stop)
		fmt.Fprintf(cmd.ErrOrStderr(), "the viewer and the HTTP API are at %s\n", url)
	}
	supplier := fit.Supplier{Budgeter: texts.New(parts.Store, parts.Models), Models: parts.Models}
	return &recorded.Recorder{Store: parts.Store, Supplier: supplier, Cost: parts.Cost}, nil
}

func shutDown(front *http.Server, drain time.Duration) {
	grace, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	if front.Shutdown(grace) != nil {
		_ = front.Close()
	}
}

// runBehindProxy runs a command on lineval's own terminal, as env does.
func runBehindProxy(cmd *cobra.Command, argv, variables []string) error {
	child := exec.Command(argv[0], argv[1:]...)
	child.Stdin, child.Stdout, child.Stderr, child.Env = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr(), append(os.Environ(), variables...)
	command.EndWithParent(child)
	signals := make(chan os.Signal, 4)
	notifyOfEnding(signals)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return notStarted(cmd, err)
	}
	if code := awaitCommand(child, signals, isTerminalStream(cmd.InOrStdin()) || isTerminalStream(cmd.ErrOrStderr())); code != 0 {
		return exitError{code: code}
	}
	return nil
}

// conversations keeps the last state of each run, to say at the end what the budget did.
type conversations struct {
	mu   sync.Mutex
	runs []*pb.Run
}

func (c *conversations) note(run *pb.Run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs = append(slices.DeleteFunc(c.runs, func(other *pb.Run) bool { return other.GetId() == run.GetId() }), proto.CloneOf(run))
}

func (c *conversations) print(app *app, out io.Writer) {
	const mostShown = 5
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.runs) == 0 {
		fmt.Fprintln(out, "lineval: no conversation came through the proxy")
		return
	}
	slices.SortStableFunc(c.runs, func(a, b *pb.Run) int { return int(b.GetStepCount() - a.GetStepCount()) })
	for _, run := range c.runs[:min(len(c.runs), mostShown)] {
		fmt.Fprintf(out, "lineval: run %s, %s\n%s", run.GetId(), counted(run.GetStepCount(), "step"), describeSavings(run.GetSavings()))
	}
	if more := len(c.runs) - mostShown; more > 0 {
		fmt.Fprintf(out, "lineval: and %s, which %s lists\n", counted(more, "shorter run"), app.again("runs"))
	}
	fmt.Fprintf(out, "See its steps with: %s\n", app.again("show", c.runs[0].GetId()))
}
