// Package proxy keeps an unmodified agent within a budget. It stands between the agent
// and its provider, fits each request's history, and records each conversation as a run.
//
// One request goes through these files in turn: body.go and request.go read it, find.go
// finds its conversation, history.go adds what is new, outgoing.go writes what is sent,
// turn.go calls upstream until there is a reply with more than peeks, and stream.go and
// the splicers give the client those calls as one reply.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/engine/access"
	"github.com/lineval/lineval/internal/engine/recorded"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The proxy's own headers.
const (
	// TokenHeader carries the proxy's token, since Authorization carries the provider's key.
	TokenHeader = "X-Lineval-Token"
	// RunHeader names the run that a reply is recorded in.
	RunHeader = "X-Lineval-Run"
	// NoticeHeader says what the proxy couldn't do, or did beyond fitting.
	NoticeHeader = "X-Lineval-Notice"
)

// Options set up a proxy.
type Options struct {
	// Upstream is the URL that each request's path and query are appended to.
	Upstream string
	// Context may lack its defaults. With allow_peek the proxy offers and answers the peek tool.
	Context *pb.ContextStrategy
	// Observe forwards every request unchanged, and records what would have been cut.
	Observe bool
	Labels  map[string]string
	Token   access.Token
	Hosts   access.Hosts
	// Recorder may have no store, and then conversations are kept only in memory.
	Recorder *recorded.Recorder
	// OnReply, if set, is given a run after each of its replies. It must not keep or change it.
	OnReply func(*pb.Run)
	// OnUnfitted, if set, is told why a request would be forwarded unchanged. An error refuses the request.
	OnUnfitted func(cause error) error
	// Model, if set, replaces that of each request that is fitted.
	Model string
	// Transport, if set, makes the calls upstream.
	Transport http.RoundTripper
	Logger    *slog.Logger
}

// Proxy is an http.Handler.
type Proxy struct {
	Options
	upstream  *url.URL
	transport *http.Transport
	errorLog  *log.Logger
	// scope keeps apart the conversations of proxies that share a database but not their options.
	scope    key
	sessions *sessions
	// strictModels has the names of those that have refused a signature.
	strictModels sync.Map
}

// New opens no connection. An error names an option, in lower case.
func New(options Options) (*Proxy, error) {
	upstream, err := url.Parse(options.Upstream)
	switch {
	case err != nil || upstream.Scheme != "http" && upstream.Scheme != "https" || upstream.Hostname() == "":
		return nil, fault.Field("upstream", "must be an http or https URL, such as https://api.openai.com")
	case upstream.User != nil:
		return nil, fault.Field("upstream", "can't hold a user or a password: the client's own key is what goes there")
	}
	options.Context, options.Logger = conversation.WithDefaults(options.Context), cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if _, err := options.Recorder.New(recorded.Options{Context: options.Context, Labels: options.Labels}); err != nil {
		return nil, err
	}
	if err := options.Recorder.CheckModel(options.Context); err != nil {
		return nil, err
	}
	const idleConnections = 1024
	return &Proxy{
		Options: options, upstream: upstream, scope: scopeOf(options), sessions: newSessions(),
		errorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
		// A model may think for many minutes before its first byte, so only connecting is timed.
		transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext, ForceAttemptHTTP2: true,
			TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 50 * time.Second, MaxIdleConnsPerHost: idleConnections,
		},
	}, nil
}

// Close drops idle connections.
func (p *Proxy) Close() { p.transport.CloseIdleConnections() }

func (p *Proxy) via() http.RoundTripper { return cmp.Or[http.RoundTripper](p.Transport, p.transport) }

// BaseURLs returns the variables that point the usual clients at the proxy, given its own URL.
func (p *Proxy) BaseURLs(own string) []string {
	openAI := own
	if path := strings.TrimSuffix(p.upstream.Path, "/"); path == "" || strings.HasSuffix(path, "/v1") {
		openAI += "/v1"
	}
	return []string{"OPENAI_BASE_URL=" + openAI, "ANTHROPIC_BASE_URL=" + own}
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	format, fitted := routeOf(r)
	switch err := p.Hosts.Check(r); {
	case err != nil:
		writeError(w, format, http.StatusForbidden, err.Error())
	case p.Token != "" && !p.Token.Is(r.Header.Get(TokenHeader)):
		writeError(w, format, http.StatusUnauthorized, "the proxy needs its token in the header "+TokenHeader)
	case r.Method == http.MethodConnect:
		writeError(w, format, http.StatusMethodNotAllowed, "the proxy opens no tunnel; give its URL as the client's base URL")
	case fitted && r.Header.Get("Upgrade") == "websocket":
		// Codex takes this status as the sign to use HTTP, where its history can be read.
		writeError(w, format, http.StatusUpgradeRequired, "the proxy fits conversations over HTTP, not over a WebSocket")
	case fitted && r.Method == http.MethodPost:
		p.serveTurn(w, r, format)
	default:
		p.forward(w, r, format, p.via())
	}
}

// Fits reports whether a request is a model call.
func Fits(r *http.Request) bool {
	_, fitted := routeOf(r)
	return fitted && r.Method == http.MethodPost
}

// Refuse answers a request with an error in its route's format.
func Refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	format, _ := routeOf(r)
	writeError(w, format, status, message)
}

// routeOf returns the format of a request's errors, and whether its path is one that is fitted.
func routeOf(r *http.Request) (format chat.Format, fitted bool) {
	switch path := strings.TrimSuffix(r.URL.Path, "/"); {
	case strings.HasSuffix(path, "/chat/completions"):
		return chat.OpenAI, true
	case strings.HasSuffix(path, "/responses"):
		return chat.Responses, true
	case strings.HasSuffix(path, "/messages"):
		return chat.Anthropic, true
	case r.Header.Get("Anthropic-Version") != "":
		return chat.Anthropic, false
	}
	return chat.OpenAI, false
}

func (p *Proxy) serveTurn(w http.ResponseWriter, r *http.Request, format chat.Format) {
	t := &turn{Proxy: p, ctx: r.Context(), format: format}
	// The reply is recorded before this returns, so a server's shutdown waits for that.
	defer t.wait()
	switch err := t.begin(r); {
	case errors.Is(err, errTooLarge):
		writeError(w, format, http.StatusRequestEntityTooLarge, err.Error())
	case t.refused != nil:
		writeError(w, format, http.StatusBadRequest, t.refused.Error())
	case err != nil:
		writeError(w, format, http.StatusBadRequest, "the request's body was cut short")
	default:
		p.forward(w, r, format, t)
	}
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, format chat.Format, via http.RoundTripper) {
	(&httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: via, ErrorLog: p.errorLog, BufferPool: copyBuffers{},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				p.Logger.Warn("upstream failed", "error", err.Error())
				writeError(w, format, http.StatusBadGateway, p.upstreamFailed(err))
			}
		},
	}).ServeHTTP(w, r)
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	base := *p.upstream
	// Clients differ in whether their base URL holds the version, and no provider wants it twice.
	if path, ends := strings.CutSuffix(strings.TrimSuffix(base.Path, "/"), "/v1"); ends && strings.HasPrefix(r.In.URL.Path, "/v1/") {
		base.Path, base.RawPath = path, ""
	}
	r.Out.URL.RawQuery, r.Out.URL.Opaque = r.In.URL.RawQuery, ""
	r.SetURL(&base)
	r.Out.Header.Del(TokenHeader)
}

// upstreamFailed names only the host, since a URL's query may hold a key.
func (p *Proxy) upstreamFailed(err error) string {
	return "the proxy got no reply from " + p.upstream.Host + ": " + err.Error()
}

// storeTimeout keeps a database that hangs from stalling the agent.
const storeTimeout = 5 * time.Second

// storeContext outlives the client, since what was paid for is recorded even if it has gone.
func storeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
}
