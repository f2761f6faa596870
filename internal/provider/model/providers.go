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

	"golang.org/x/net/http/httpguts"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Providers is the Client that calls the configured endpoints.
type Providers struct {
	byName    map[string]*provider
	transport *http.Transport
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
func (p *Providers) Complete(ctx context.Context, request Request) (Reply, error) {
	if err := cmp.Or(p.Check(request.Model), request.checkTools()); err != nil {
		return Reply{}, err
	}
	return p.providerOf(request.Model).complete(ctx, request)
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
	return cmp.Or(provider.unusable, provider.api.check(model))
}

// Describe implements Client.
func (p *Providers) Describe(model *pb.ModelEval) Info {
	provider := p.providerOf(model)
	if provider == nil {
		return Info{}
	}
	settings := provider.settings(model.GetName())
	return Info{Window: settings.Window, Priced: settings.priced(), Format: provider.api.format}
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
	api       api
	transport http.RoundTripper
	limits    limits
	onRetry   []func(context.Context, Retry)

	dialects sync.Map // by model: the dialect that its refusals have taught
	down     sync.Map // by outage: when an optional call last ran out of attempts
}

func (p *Providers) newProvider(name string, config ProviderConfig) *provider {
	made := &provider{
		ProviderConfig: config.withDefaults(), name: name,
		transport: p.transport, limits: newLimits(config), onRetry: p.onRetry,
	}
	made.api = apis[made.API]
	made.unusable = made.prepare()
	return made
}

// prepare checks the configuration, and makes the URL and headers of every request.
func (p *provider) prepare() error {
	base, valid := parseBaseURL(p.BaseURL)
	switch {
	case p.BaseURL == "":
		return notConfigured("no model provider is set up: set %s, or %s for a local server "+
			"(such as http://localhost:11434/v1), or name a provider of a --config file", keyVariable, baseURLVariable)
	case !valid:
		return notConfigured("%s %s", baseURLVariable, baseURLAdvice)
	case p.Key == "" && (p.KeyEnv != "" || base.Hostname() == "api.openai.com" || base.Hostname() == "api.anthropic.com"):
		return notConfigured("provider %q has no key: set %s", p.name, p.keySource())
	case !httpguts.ValidHeaderFieldValue(p.Key):
		return notConfigured("the key of provider %q has a line break or control character: check %s", p.name, p.keySource())
	}
	p.base = &url.URL{Scheme: base.Scheme, Host: base.Host, Path: strings.TrimSuffix(base.Path, p.api.path)}
	p.header = http.Header{"User-Agent": {"lineval"}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if p.API == APIAnthropic {
		// Anthropic's SDKs take the URL without its /v1.
		p.base.Path = cmp.Or(p.base.Path, "/v1")
		p.KeyHeader = cmp.Or(p.KeyHeader, "X-Api-Key")
		p.header.Set("Anthropic-Version", anthropicVersion)
	}
	p.query, p.secrets = base.RawQuery, secretsOf(p.Key, base)
	for name, value := range p.Headers {
		p.header.Set(name, value)
	}
	password, hasPassword := base.User.Password()
	if hasPassword {
		(&http.Request{Header: p.header}).SetBasicAuth(base.User.Username(), password)
	}
	if p.Key != "" && p.KeyHeader != "" {
		p.header.Set(p.KeyHeader, p.Key)
	} else if p.Key != "" && !hasPassword {
		p.header.Set("Authorization", "Bearer "+p.Key)
	}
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
	case p.name == DefaultProvider && p.API != APIAnthropic:
		return keyVariable
	}
	return "its api_key_env or api_key_file"
}

// maxTokensField returns the configured field, or "".
func (p *provider) maxTokensField(model string) string {
	return cmp.Or(p.settings(model).MaxTokensField, p.MaxTokensField)
}
