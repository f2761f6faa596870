package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/api/textfile"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/frontend/inprocess"
	"github.com/lineval/lineval/internal/text/shellwords"
)

// app is what all commands share: their common flags and their client.
type app struct {
	db, server, configFile, tokenFile, tlsCA string
	tls, json                                bool

	started bool
	client  *client.Client
}

func (a *app) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.db, "db", "", "SQLite `file` (default $LINEVAL_DB, or one in the user's data directory)")
	flags.StringVar(&a.server, "server", "", "call the server at this `address` instead of running the engine here")
	flags.StringVar(&a.configFile, "config", os.Getenv("LINEVAL_CONFIG"), "`file` that names providers, or $LINEVAL_CONFIG")
	flags.StringVar(&a.tokenFile, "token-file", "", "`file` with the server's bearer token (default $"+setup.TokenVariable+")")
	flags.BoolVar(&a.tls, "tls", false, "call the server with TLS")
	flags.StringVar(&a.tlsCA, "tls-ca", "", "call the server with TLS, trusting the certificates in this PEM `file`")
	flags.BoolVar(&a.json, "json", false, "print protobuf JSON")
}

// connect returns the client, which is closed after the command. Each of adjust
// may change an embedded engine's parts before it starts.
func (a *app) connect(cmd *cobra.Command, adjust ...func(*setup.Server) error) (*client.Client, error) {
	var err error
	switch {
	case a.client != nil:
	case a.server != "" && (a.db != "" || cmd.Flags().Changed("config")):
		err = usageError("--db and --config are the server's to set, so they can't go with --server")
	case a.server != "":
		a.client, err = a.dial(a.server)
	default:
		a.client, err = a.embed(cmd.Context(), adjust)
	}
	return a.client, err
}

func (a *app) embed(ctx context.Context, adjust []func(*setup.Server) error) (*client.Client, error) {
	parts := &setup.Server{}
	// A local spec is the user's own, so it may run any command.
	parts.Commands.Any = true
	err := parts.UseProviders(a.configFile, reportRetries(os.Stderr))
	if err == nil {
		err = parts.UseSQLite(ctx, a.db, 0)
	}
	for _, change := range adjust {
		if err == nil {
			err = change(parts)
		}
	}
	if err != nil {
		return nil, errors.Join(err, parts.Close())
	}
	return inprocess.Open(parts)
}

func (a *app) dial(address string) (*client.Client, error) {
	token, err := a.token()
	if err != nil {
		return nil, err
	}
	options := []client.Option{client.WithToken(token)}
	if a.tlsCA != "" {
		certificates, err := os.ReadFile(a.tlsCA)
		if err != nil {
			return nil, usageError("--tls-ca: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(certificates) {
			return nil, usageError("--tls-ca: %s holds no PEM certificate", a.tlsCA)
		}
		options = append(options, client.WithTLS(&tls.Config{RootCAs: roots}))
	} else if a.tls {
		options = append(options, client.WithTLS(nil))
	}
	return client.Dial(address, options...)
}

func (a *app) token() (string, error) {
	token, source := os.Getenv(setup.TokenVariable), setup.TokenVariable
	if a.tokenFile != "" {
		var err error
		if token, err = readText(a.tokenFile); err != nil {
			return "", err
		}
		if source = a.tokenFile; strings.TrimSpace(token) == "" {
			return "", usageError("%s is empty, and must hold the token", source)
		}
	}
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", usageError("%s: a token is one line of printable ASCII", source)
	}
	return token, nil
}

func (a *app) close() error {
	if a.client == nil {
		return nil
	}
	return a.client.Close()
}

// again returns a command line that reaches the same engine as this one.
func (a *app) again(words ...string) string {
	line := append([]string{filepath.Base(os.Args[0])}, words...)
	if _, err := exec.LookPath(line[0]); err != nil {
		line[0] = os.Args[0]
	}
	for _, flag := range [][2]string{{"--db", a.db}, {"--server", a.server}, {"--token-file", a.tokenFile}, {"--tls-ca", a.tlsCA}} {
		if flag[1] != "" {
			line = append(line, flag[:]...)
		}
	}
	if a.tls {
		line = append(line, "--tls")
	}
	return shellwords.Join(line)
}

func (a *app) printJSON(cmd *cobra.Command, message proto.Message) error {
	data, err := protojson.Marshal(message)
	if err != nil {
		return err
	}
	// protojson varies its spacing on purpose, and scripts want the same bytes each time.
	var text bytes.Buffer
	if err := json.Indent(&text, data, "", "  "); err != nil {
		return err
	}
	text.WriteByte('\n')
	_, err = text.WriteTo(cmd.OutOrStdout())
	return err
}

// interruptible returns a context that Ctrl-C or SIGTERM ends. A second one kills.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// readFile reads a file that the user named, or standard input for "-".
func readFile(path string) (data []byte, err error) {
	if path == "-" {
		data, err = io.ReadAll(os.Stdin)
	} else {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, usageError("%w", err)
	}
	return data, nil
}

func readText(path string) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", usageError("%s: %w", path, err)
	}
	return text, nil
}
