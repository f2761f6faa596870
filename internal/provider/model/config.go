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
	Providers map[string]ProviderConfig `yaml:"providers"`
}

// ProviderConfig is one OpenAI-compatible endpoint. A zero field has its default.
type ProviderConfig struct {
	// BaseURL is what comes before /chat/completions.
	BaseURL string `yaml:"base_url"`
	// Key is what LoadConfig found in KeyEnv or KeyFile. Empty: none is sent.
	Key     string `yaml:"-"`
	KeyEnv  string `yaml:"api_key_env"`
	KeyFile string `yaml:"api_key_file"`
	// KeyHeader carries the bare key, in place of a bearer token.
	KeyHeader string            `yaml:"api_key_header"`
	Headers   map[string]string `yaml:"headers"`
	// MaxTokensField is max_tokens or max_completion_tokens. Default: what the endpoint takes.
	MaxTokensField string `yaml:"max_tokens_field"`
	// Timeout bounds one attempt, without its wait for the limits below.
	Timeout time.Duration `yaml:"timeout"`
	Retry   RetryConfig   `yaml:"retry"`
	// The limits hold for all calls together. Zero: none.
	MaxConcurrency    int     `yaml:"max_concurrency"`
	RequestsPerMinute float64 `yaml:"requests_per_minute"`
	TokensPerMinute   int     `yaml:"tokens_per_minute"`
	// SkipCutCheck turns off the check for prompts that were silently cut.
	SkipCutCheck bool                `yaml:"skip_cut_check"`
	Models       map[string]Settings `yaml:"models"`
}

// RetryConfig says how long a call is tried for.
type RetryConfig struct {
	// MaxAttempts includes the first, so 1 means no retries.
	MaxAttempts    int           `yaml:"max_attempts"`
	InitialBackoff time.Duration `yaml:"initial_backoff"`
	MaxBackoff     time.Duration `yaml:"max_backoff"`
	// MaxRetryAfter is the longest wait that a provider may ask for.
	MaxRetryAfter time.Duration `yaml:"max_retry_after"`
	// GiveUpAfter is the time spent on attempts and backoff past which none starts.
	GiveUpAfter time.Duration `yaml:"give_up_after"`
}

// Settings are one model's. Those named "*" serve every model without its own.
type Settings struct {
	Window         int    `yaml:"context_window"`
	MaxTokensField string `yaml:"max_tokens_field"`
	// Prices are in US dollars for a million tokens. Cached input defaults to input.
	InputPrice       *float64 `yaml:"input_price"`
	CachedInputPrice *float64 `yaml:"cached_input_price"`
	OutputPrice      *float64 `yaml:"output_price"`
}

// LoadConfig reads a YAML or JSON file, if path isn't empty, and then the keys.
// What the file leaves out of the default provider comes from the environment.
func LoadConfig(path string) (Config, error) {
	var config Config
	var file configFile
	if path != "" {
		if err := file.read(path, &config); err != nil {
			return Config{}, err
		}
	}
	if config.Providers == nil {
		config.Providers = map[string]ProviderConfig{}
	}
	for _, name := range slices.Sorted(maps.Keys(config.Providers)) {
		provider := config.Providers[name]
		if err := cmp.Or(provider.check(name), provider.readKey(filepath.Dir(path))); err != nil {
			return Config{}, file.locate(fault.Under("providers."+name, err))
		}
		config.Providers[name] = provider
	}
	config.Providers[DefaultProvider] = withEnvironment(config.Providers[DefaultProvider])
	return config, nil
}

// withEnvironment reports nothing, so that a stray variable can't stop work that needs no model.
func withEnvironment(p ProviderConfig) ProviderConfig {
	if p.KeyEnv == "" && p.KeyFile == "" {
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
	text, err := readText(path)
	if err != nil {
		// The path stays out of the message, in case it is the key itself.
		return fault.Field("api_key_file", "can't read the file: %v", withoutPath(err))
	}
	if p.Key = strings.TrimSpace(text); p.Key == "" || strings.Contains(p.Key, "\n") {
		return fault.Field("api_key_file", "the file must hold the key and nothing else")
	}
	return nil
}

func (p *ProviderConfig) check(name string) error {
	if p.BaseURL == "" && name != DefaultProvider {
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

func (s Settings) check() error {
	switch {
	case s.InputPrice == nil && (s.OutputPrice != nil || s.CachedInputPrice != nil):
		return fault.Field("input_price", "is required beside another price")
	case s.OutputPrice == nil && s.InputPrice != nil:
		return fault.Field("output_price", "is required beside another price")
	}
	return checkMaxTokensField(s.MaxTokensField)
}

func checkMaxTokensField(name string) error {
	if name != "" && name != maxTokens && name != maxCompletionTokens {
		return fault.Field("max_tokens_field", "must be %s or %s", maxTokens, maxCompletionTokens)
	}
	return nil
}

const baseURLAdvice = "must be an http or https URL, such as http://localhost:11434/v1"

// parseBaseURL also takes the endpoint's whole URL, which people often paste.
func parseBaseURL(text string) (*url.URL, bool) {
	base, err := url.Parse(text)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, false
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/chat/completions")
	return base, true
}

func (p ProviderConfig) withDefaults() ProviderConfig {
	p.Timeout = cmp.Or(p.Timeout, 5*time.Minute)
	// If 30% of replies are faults, 15 attempts fail one call in 70 million.
	// With a provider that is down, their waits come to about half a minute.
	p.Retry.MaxAttempts = cmp.Or(p.Retry.MaxAttempts, 15)
	p.Retry.InitialBackoff = cmp.Or(p.Retry.InitialBackoff, 100*time.Millisecond)
	p.Retry.MaxBackoff = cmp.Or(p.Retry.MaxBackoff, max(4*time.Second, p.Retry.InitialBackoff))
	p.Retry.MaxRetryAfter = cmp.Or(p.Retry.MaxRetryAfter, 2*time.Minute)
	p.Retry.GiveUpAfter = cmp.Or(p.Retry.GiveUpAfter, max(15*time.Minute, 2*p.Timeout))
	return p
}
