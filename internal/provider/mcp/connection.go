// Package mcp calls the tools of MCP servers, over stdio or streamable HTTP.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/provider/command"
)

// Endpoint is a server that the configuration names.
type Endpoint struct {
	URL string
	// Key, if set, is sent as a bearer token.
	Key     string
	Headers map[string]string
}

// RoundTrip adds the endpoint's headers.
func (e Endpoint) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range e.Headers {
		request.Header.Set(name, value)
	}
	if e.Key != "" {
		request.Header.Set("Authorization", "Bearer "+e.Key)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// Server says how to reach one server, and which of its tools to offer.
type Server struct {
	Name string
	// Command is started if it has an Argv. Otherwise Endpoint is called.
	Command  command.Call
	Endpoint Endpoint
	Timeout  time.Duration
	Only     []string
	Prefix   string
}

// connection is one session with a server.
type connection struct {
	session *sdk.ClientSession
	// process is nil over HTTP.
	process *command.Process
	// ended is closed when the session has ended.
	ended chan struct{}
}

func (s Server) connect(ctx context.Context, policy command.Policy) (*connection, error) {
	c := &connection{ended: make(chan struct{})}
	// A redirect would take the key to another host.
	client := &http.Client{Transport: s.Endpoint, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	var transport sdk.Transport = &sdk.StreamableClientTransport{Endpoint: s.Endpoint.URL, HTTPClient: client, DisableStandaloneSSE: true}
	if len(s.Command.Argv) > 0 {
		var err error
		if c.process, err = policy.Start(s.Command); err != nil {
			return nil, fault.New(fault.Of(err).Kind, fault.Of(err).Reason, "the MCP server %q: %w", s.Name, err)
		}
		transport = &sdk.IOTransport{Reader: c.process.Stdout, Writer: c.process.Stdin}
	}
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	// With no roots offered, a server keeps to the folders that its own arguments name.
	options := &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}}
	var err error
	if c.session, err = sdk.NewClient(&sdk.Implementation{Name: "lineval", Version: "1"}, options).Connect(limited, transport, nil); err != nil {
		return nil, s.errUnavailable(limited, c.close(), err)
	}
	go func() {
		defer close(c.ended)
		// The calls in flight report the same error.
		_ = c.session.Wait()
	}()
	return c, nil
}

func (c *connection) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// close says how the server's process ended, if it has one.
func (c *connection) close() (ending string) {
	if c.process != nil {
		ending = c.process.Stop()
	}
	if c.session != nil {
		// Nothing more is asked of the server, so its last error is of no use.
		_ = c.session.Close()
	}
	return ending
}

func (s Server) errUnavailable(ctx context.Context, ending string, cause error) error {
	why := s.describe(cause)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		why = fmt.Sprintf("it didn't answer within %s; raise its timeout if it needs longer", s.Timeout)
	case ending != "":
		why += "; it " + ending
	}
	return fault.New(fault.Precondition, "MCP_UNAVAILABLE", "the MCP server %q can't be used: %s", s.Name, why)
}

// describe leaves out the URL and the key, since a URL can hold one too.
func (s Server) describe(err error) string {
	text := err.Error()
	if failed, ok := errors.AsType[*url.Error](err); ok {
		text = failed.Err.Error()
	}
	for _, secret := range []string{s.Endpoint.URL, s.Endpoint.Key} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	return text
}
