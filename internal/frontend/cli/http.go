package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/access"
	"github.com/lineval/lineval/internal/frontend/httpapi"
	"github.com/lineval/lineval/internal/frontend/viewer"
)

// httpFlags add the HTTP API and the viewer to a command that serves.
type httpFlags struct {
	address string
	hosts   []string

	// showCommand is what the page suggests for reading a run in a terminal.
	showCommand string
	token       string
	listener    net.Listener
}

func (f *httpFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.address, "http", "", "also serve the viewer, and the API as JSON, on this `address`; beyond loopback it needs the token")
	f.addHostFlag(cmd)
}

func (f *httpFlags) addHostFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.hosts, "allow-host", nil, "answer HTTP requests for this host `name`, beside localhost and the server's own address (repeatable)")
}

// listen binds the address, if one was given, so that a taken port is found before any run is resumed.
func (f *httpFlags) listen(flag, token string) (err error) {
	for _, host := range f.hosts {
		if host == "" || strings.ContainsAny(host, "/*, ") {
			return usageError("--allow-host takes one name, such as evals.example.com, not %q", host)
		}
	}
	if f.token = token; f.address != "" {
		f.listener, err = openListener(flag, f.address, token)
	}
	return err
}

// serve answers on what listen bound, through a client, and returns its URL and what stops it.
func (f *httpFlags) serve(c *client.Client, config *tls.Config, readOnly bool) (url string, stop func() error) {
	api := httpapi.API{Conn: c.Conn(), Token: access.Token(f.token), Hosts: f.hosts, ReadOnly: readOnly}
	if f.token != "" { // Anyone can fetch the page, and the command may name a file.
		f.showCommand = ""
	}
	api.Page = viewer.Handler(f.showCommand)
	if name, _, _ := net.SplitHostPort(f.address); name != "localhost" && net.ParseIP(name) == nil {
		api.Hosts = append(api.Hosts, name)
	}
	return serveHTTP(f.listener, config, api.Handler())
}

// serveHTTP serves in the background, with TLS if there is a config. stop gives the last replies a moment.
func serveHTTP(listener net.Listener, config *tls.Config, handler http.Handler) (url string, stop func() error) {
	url = "http://" + listener.Addr().String()
	if config != nil {
		url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, config)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // Its only error says that it was closed.
	return url, func() error {
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		return server.Close()
	}
}
