package model

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/textfile"
	"github.com/lineval/lineval/internal/provider/model/configpb"
)

// DefaultProvider is the name of the provider that a spec gets by naming none.
const DefaultProvider = "default"

const (
	baseURLVariable = "OPENAI_BASE_URL"
	keyVariable     = "OPENAI_API_KEY"
	openAIBaseURL   = "https://api.openai.com/v1"

	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens"
)

// Config is the configuration file.
type Config struct {
	Providers  map[string]ProviderConfig
	McpServers map[string]*configpb.McpServer
}

// ProviderConfig is one endpoint. A zero field has its default.
type ProviderConfig struct {
	// BaseURL is what comes before /chat/completions, /responses or /messages.
	BaseURL string
	// API is APIChat (the default), APIResponses or APIAnthropic.
	API string
	// Key is what LoadConfig found in KeyEnv or KeyFile. Empty: none is sent.
	Key     string
	KeyEnv  string
	KeyFile string
	// KeyHeader carries the bare key, in place of a bearer token.
	KeyHeader string
	Headers   map[string]string
	// MaxTokensField is max_tokens or max_completion_tokens. Default: what the endpoint takes.
	MaxTokensField string
	// Timeout bounds one attempt, without its wait for the limits below.
	Timeout time.Duration
	// IdleTimeout is the longest that the provider may send nothing.
	IdleTimeout time.Duration
	// Unstreamed asks for each reply whole.
	Unstreamed bool
	Retry      RetryConfig
	// The limits hold for all calls together. Zero: none.
	MaxConcurrency    int
	RequestsPerMinute float64
	TokensPerMinute   int
	// SkipCutCheck turns off the check for prompts that were silently cut.
	SkipCutCheck bool
	// KeepThinkTags leaves <think> and </think> in a reply's text.
	KeepThinkTags bool
	// NoCacheBreakpoints leaves cache_control out of requests to Anthropic.
	NoCacheBreakpoints bool
	Models             map[string]Settings
}

// RetryConfig says how long a call is tried for.
type RetryConfig struct {
	// MaxAttempts includes the first, so 1 means no retries.
	MaxAttempts    int
	InitialBackoff time.Duration
	MaxBackoff     time.Duration
	// MaxRetryAfter is the longest wait that a provider may ask for.
	MaxRetryAfter time.Duration
	// GiveUpAfter is the time spent on attempts and backoff past which none starts.
	GiveUpAfter time.Duration
}

// LoadConfig reads a YAML or JSON file, if path isn't empty, and then the keys.
// What the file leaves out of the default provider comes from the environment.
func LoadConfig(path string) (Config, error) {
	config := Config{Providers: map[string]ProviderConfig{}}
	if path != "" {
		var err error
		if config, err = readConfig(path); err != nil {
			return Config{}, err
		}
	}
	config.Providers[DefaultProvider] = withEnvironment(config.Providers[DefaultProvider])
	return config, nil
}

// withEnvironment reports nothing, so that a stray variable can't stop work that needs no model.
func withEnvironment(p ProviderConfig) ProviderConfig {
	if p.KeyEnv == "" && p.KeyFile == "" && p.API != APIAnthropic {
		p.Key = strings.TrimSpace(os.Getenv(keyVariable))
	}
	p.BaseURL = cmp.Or(p.BaseURL, strings.TrimSpace(os.Getenv(baseURLVariable)))
	if p.BaseURL == "" && (p.Key != "" || p.KeyEnv != "") {
		p.BaseURL = openAIBaseURL
	}
	return p
}

// KeyVariables returns the environment variables that hold keys.
func (c Config) KeyVariables() []string {
	names := []string{keyVariable}
	for _, provider := range c.Providers {
		if provider.KeyEnv != "" {
			names = append(names, provider.KeyEnv)
		}
	}
	for _, server := range c.McpServers {
		if server.GetApiKeyEnv() != "" {
			names = append(names, server.GetApiKeyEnv())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p *ProviderConfig) readKey(folder string) error {
	if p.KeyEnv != "" {
		p.Key = strings.TrimSpace(os.Getenv(p.KeyEnv))
	}
	if p.KeyFile == "" {
		return nil
	}
	path := p.KeyFile
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		// The path stays out of the message, in case it is the key itself.
		return fault.Field("api_key_file", "can't read the file: %v", withoutPath(err))
	}
	text, err := textfile.Decode(data)
	if p.Key = strings.TrimSpace(text); err != nil || p.Key == "" || strings.Contains(p.Key, "\n") {
		return fault.Field("api_key_file", "the file must hold the key and nothing else")
	}
	return nil
}

func (p *ProviderConfig) check(name string) error {
	if _, known := apis[p.API]; !known && p.API != "" {
		return fault.Field("api", "must be %s, %s or %s", APIChat, APIResponses, APIAnthropic)
	}
	if p.BaseURL == "" && (name != DefaultProvider || p.API == APIAnthropic) {
		return fault.Field("base_url", "is required")
	}
	if _, ok := parseBaseURL(p.BaseURL); p.BaseURL != "" && !ok {
		return fault.Field("base_url", baseURLAdvice)
	}
	switch {
	case p.KeyEnv != "" && p.KeyFile != "":
		return fault.Field("api_key_file", "can't be set together with api_key_env")
	case strings.ContainsAny(p.KeyEnv, "-$= {"):
		return fault.Field("api_key_env", "must be the bare name of an environment variable, such as MY_API_KEY")
	case p.KeyHeader != "" && !httpguts.ValidHeaderFieldName(p.KeyHeader):
		return fault.Field("api_key_header", "isn't a valid header name")
	}
	for _, header := range slices.Sorted(maps.Keys(p.Headers)) {
		if !httpguts.ValidHeaderFieldName(header) || !httpguts.ValidHeaderFieldValue(p.Headers[header]) {
			return fault.Field("headers."+header, "isn't a valid header")
		}
		if slices.Contains([]string{"Authorization", "Api-Key", "X-Api-Key"}, http.CanonicalHeaderKey(header)) {
			return fault.Field("headers."+header, "give a key with api_key_env or api_key_file, and its header with api_key_header")
		}
	}
	for _, model := range slices.Sorted(maps.Keys(p.Models)) {
		if err := p.Models[model].check(); err != nil {
			return fault.Under("models."+model, err)
		}
	}
	return checkMaxTokensField(p.MaxTokensField)
}

const baseURLAdvice = "must be an http or https URL, such as http://localhost:11434/v1"

func parseBaseURL(text string) (*url.URL, bool) {
	base, err := url.Parse(text)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, false
	}
	base.Path = strings.TrimRight(base.Path, "/")
	return base, true
}

func (p ProviderConfig) withDefaults() ProviderConfig {
	p.API = cmp.Or(p.API, APIChat)
	p.IdleTimeout = cmp.Or(p.IdleTimeout, p.Timeout, 5*time.Minute)
	p.Timeout = cmp.Or(p.Timeout, max(time.Hour, p.IdleTimeout))
	// If 30% of replies are faults, 15 attempts fail one call in 70 million.
	// With a provider that is down, their waits come to about half a minute.
	p.Retry.MaxAttempts = cmp.Or(p.Retry.MaxAttempts, 15)
	p.Retry.InitialBackoff = cmp.Or(p.Retry.InitialBackoff, 100*time.Millisecond)
	p.Retry.MaxBackoff = cmp.Or(p.Retry.MaxBackoff, max(4*time.Second, p.Retry.InitialBackoff))
	p.Retry.MaxRetryAfter = cmp.Or(p.Retry.MaxRetryAfter, 2*time.Minute)
	p.Retry.GiveUpAfter = cmp.Or(p.Retry.GiveUpAfter, max(15*time.Minute, 2*p.IdleTimeout))
	return p
}
