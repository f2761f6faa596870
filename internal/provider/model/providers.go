package model

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sashabaranov/go-openai"
	"golang.org/x/net/http/httpguts"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/provider/model/plainhttp"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Providers is the Client that calls the configured endpoints.
type Providers struct {
	byName    map[string]*provider
	transport *plainhttp.Transport
	onRetry   []func(context.Context, Retry)
}

// Retry is an attempt that failed and will be made again. It holds none of the
// provider's words, which might quote a prompt.
type Retry struct {
	Provider, Model string
	Attempt         int
	// Cause is an HTTP status, "timeout", "connection" or "bad_reply".
	Cause string
	Wait  time.Duration
}

// Routine reports a retry that is over too soon to be worth a person's attention.
func (r Retry) Routine() bool {
	return r.Attempt <= 3 && r.Wait < 5*time.Second && r.Cause != "timeout"
}

// Option changes what New makes.
type Option func(*Providers)

// OnRetry calls report before each wait between attempts.
func OnRetry(report func(context.Context, Retry)) Option {
	return func(p *Providers) { p.onRetry = append(p.onRetry, report) }
}

// New opens no connection. A provider that can't work says so when it is first named.
func New(c Config, opts ...Option) *Providers {
	p := &Providers{byName: map[string]*provider{}, transport: newTransport()}
	for _, apply := range opts {
		apply(p)
	}
	p.byName[DefaultProvider] = p.newProvider(DefaultProvider, ProviderConfig{})
	for name, config := range c.Providers {
		p.byName[name] = p.newProvider(name, config)
	}
	return p
}

// Close drops idle connections.
func (p *Providers) Close() { p.transport.CloseIdleConnections() }

// Complete implements Client.
func (p *Providers) Complete(ctx context.Context, model *pb.ModelEval, messages []*pb.ChatMessage) (Reply, error) {
	if err := p.Check(model); err != nil {
		return Reply{}, err
	}
	return p.providerOf(model).complete(ctx, model, messages)
}

// Check implements Client.
func (p *Providers) Check(model *pb.ModelEval) error {
	if err := CheckSettings(model); err != nil {
		return err
	}
	provider := p.providerOf(model)
	if provider == nil {
		return fault.Field("provider", "no provider is named %.100q; the configuration (--config) has: %s",
			model.GetProvider(), strings.Join(slices.Sorted(maps.Keys(p.byName)), ", "))
	}
	return provider.unusable
}

// Describe implements Client.
func (p *Providers) Describe(model *pb.ModelEval) Info {
	provider := p.providerOf(model)
	if provider == nil {
		return Info{}
	}
	settings := provider.settings(model.GetName())
	return Info{Window: settings.Window, Priced: settings.priced()}
}

func (p *Providers) providerOf(model *pb.ModelEval) *provider {
	return p.byName[cmp.Or(model.GetProvider(), DefaultProvider)]
}

// provider is one endpoint, and what all calls to it share.
type provider struct {
	ProviderConfig
	name      string
	unusable  error
	base      *url.URL // without credentials or query, so fit to show
	query     string
	header    http.Header
	secrets   secrets
	client    openai.ClientConfig
	transport http.RoundTripper
	limits    limits
	onRetry   []func(context.Context, Retry)

	wantsCompletionTokens sync.Map // names of models that refused max_tokens
	down                  sync.Map // by outage: when an optional call last ran out of attempts
}

func (p *Providers) newProvider(name string, config ProviderConfig) *provider {
	made := &provider{
		ProviderConfig: config.withDefaults(), name: name,
		transport: p.transport, limits: newLimits(config), onRetry: p.onRetry,
	}
	made.unusable = made.connect()
	return made
}

func (p *provider) connect() error {
	base, valid := parseBaseURL(p.BaseURL)
	switch {
	case p.BaseURL == "":
		return notConfigured("no model provider is set up: set %s, or %s for a local server "+
			"(such as http://localhost:11434/v1), or name a provider of a --config file", keyVariable, baseURLVariable)
	case !valid:
		return notConfigured("%s %s", baseURLVariable, baseURLAdvice)
	case p.Key == "" && (p.KeyEnv != "" || base.Hostname() == "api.openai.com"):
		return notConfigured("provider %q has no key: set %s", p.name, p.keySource())
	case !httpguts.ValidHeaderFieldValue(p.Key):
		return notConfigured("the key of provider %q has a line break or control character: check %s", p.name, p.keySource())
	}
	p.base = &url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}
	p.query, p.secrets = base.RawQuery, secretsOf(p.Key, base)
	p.header = http.Header{"User-Agent": {"lineval"}}
	for name, value := range p.Headers {
		p.header.Set(name, value)
	}
	if password, ok := base.User.Password(); ok {
		(&http.Request{Header: p.header}).SetBasicAuth(base.User.Username(), password)
	}
	bearer := p.Key
	if p.KeyHeader != "" {
		p.header.Set(p.KeyHeader, p.Key)
		bearer = ""
	}
	p.client = openai.DefaultConfig(bearer)
	p.client.BaseURL = p.base.String()
	return nil
}

func notConfigured(format string, args ...any) error {
	return fault.New(fault.Precondition, ReasonNotConfigured, format, args...)
}

// keySource says where the key comes from. A name in small letters may be the key itself.
func (p *provider) keySource() string {
	switch {
	case p.KeyFile != "":
		return "its api_key_file"
	case p.KeyEnv != strings.ToUpper(p.KeyEnv):
		return "the variable that its api_key_env names"
	case p.KeyEnv != "":
		return p.KeyEnv
	case p.name == DefaultProvider:
		return keyVariable
	}
	return "its api_key_env or api_key_file"
}

// maxTokensField is the configured field, or else a guess: OpenAI's reasoning
// models refuse max_tokens, and Ollama silently ignores the other.
func (p *provider) maxTokensField(model string) (field string, guessed bool) {
	if field := cmp.Or(p.settings(model).MaxTokensField, p.MaxTokensField); field != "" {
		return field, false
	}
	_, refused := p.wantsCompletionTokens.Load(model)
	if host := p.base.Hostname(); refused || host == "api.openai.com" || strings.HasSuffix(host, ".openai.azure.com") {
		return maxCompletionTokens, true
	}
	return maxTokens, true
}
