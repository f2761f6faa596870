package model

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func load(t *testing.T, text string) (Config, error) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "key.txt"), []byte("\ufefffrom-a-file\r\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "config.yaml"), []byte(text), 0o600))
	return LoadConfig(filepath.Join(folder, "config.yaml"))
}

func setEnvironment(t *testing.T, baseURL, key string) {
	t.Setenv(baseURLVariable, baseURL)
	t.Setenv(keyVariable, key)
}

const example = `
providers:
  default:
    max_concurrency: 8
  local: &local
    base_url: http://localhost:8000/v1
    api_key_file: key.txt
    timeout: 90s
    models:
      llama3.1:8b: {context_window: 8_192, input_price: 0, output_price: 0}
  other:
    <<: *local
    api_key_file:
    api_key_env: OTHER_KEY
    retry: {max_attempts: 1}
`

func TestLoadConfig(t *testing.T) {
	setEnvironment(t, "http://localhost:1/v1", " from-the-environment\n")
	t.Setenv("OTHER_KEY", "other")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(example)
	for _, text := range []string{example, "\ufeff" + example, strings.ReplaceAll(example, "\n", "\r\n"), utf16, "---" + example + "---\n"} {
		config, err := load(t, text)
		require.NoError(t, err)
		models := map[string]Settings{"llama3.1:8b": {Window: 8192, InputPrice: new(0.0), OutputPrice: new(0.0)}}
		assert.Equal(t, map[string]ProviderConfig{
			"default": {BaseURL: "http://localhost:1/v1", Key: "from-the-environment", MaxConcurrency: 8},
			"local":   {BaseURL: "http://localhost:8000/v1", KeyFile: "key.txt", Key: "from-a-file", Timeout: 90 * time.Second, Models: models},
			"other": {BaseURL: "http://localhost:8000/v1", KeyEnv: "OTHER_KEY", Key: "other", Timeout: 90 * time.Second, Models: models,
				Retry: RetryConfig{MaxAttempts: 1}},
		}, config.Providers)
		assert.Equal(t, []string{"OPENAI_API_KEY", "OTHER_KEY"}, config.KeyVariables())
		assert.Equal(t, Info{Window: 8192, Priced: true, Format: chat.OpenAI}, New(config).Describe(&pb.ModelEval{Provider: "local", Name: "llama3.1:8b"}))
	}
	config, err := load(t, `{"providers": {"a": {"base_url": "http://localhost:1", "requests_per_minute": 0.5}}}`)
	require.NoError(t, err)
	assert.Equal(t, 0.5, config.Providers["a"].RequestsPerMinute)
	assert.Empty(t, config.Providers["a"].Key, "the default key goes to no other provider")
}

func TestLooseConfigFilesRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.json")
	for text, want := range map[string]bool{"": false, "# none yet\n": false, `{"providers": {"default": {"timeout": null, skip_cut_check: yes,}}}`: true} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		config, err := LoadConfig(path)
		require.NoError(t, err, text)
		assert.Equal(t, want, config.Providers[DefaultProvider].SkipCutCheck)
	}
}

func TestCostOfCacheWritesAndLongPrompts(t *testing.T) {
	config, err := load(t, `providers: {default: {models: {m: {input_price: 4, cached_input_price: 1, output_price: 10,
  long_context: {above_tokens: 100, input_price: 8, cache_write_price: 16, output_price: 20}}}}}`)
	require.NoError(t, err)
	cost := func(model string, input int64) *float64 {
		return config.Settings(&pb.ModelEval{Name: model}).Cost(&pb.Usage{InputTokens: input, CachedInputTokens: 50, CacheWriteTokens: 40, OutputTokens: 1})
	}
	assert.Equal(t, new((10*4+50*1+40*5+10)/1e6), cost("m", 100))
	assert.Equal(t, new((11*8+50*8+40*16+20)/1e6), cost("m", 101))
	assert.Nil(t, cost("other", 100))
}

func TestConfigErrorsNameLineAndFieldButNoValue(t *testing.T) {
	for line, want := range map[string]string{
		"base-url: x":                                    `: unknown field "base-url"; the fields here are base_url,`,
		"api_key: sk-secret":                             "api_key_env, api_key_file",
		"api_key_env: sk-secret":                         ".api_key_env: must be the bare name",
		"api_key_file: sk-secret":                        ".api_key_file: can't read",
		"headers: {authorization: sk-secret}":            ".headers.authorization: give a key with",
		"headers: sk-secret":                             ".headers: expected fields",
		"base_url: localhost:8000/sk-secret":             ".base_url: must be an http or https URL",
		"timeout: 30":                                    ".timeout: expected a duration",
		"timeout: 0s":                                    ".timeout: must be a time above zero",
		"max_concurrency: 1.5":                           ".max_concurrency: expected a whole number",
		"max_concurrency: -1":                            ".max_concurrency: must be 0 or more",
		"max_concurrency: sk-secret":                     ".max_concurrency: expected a whole number",
		"requests_per_minute: .nan":                      ".requests_per_minute: expected a number",
		"max_tokens_field: tokens":                       ".max_tokens_field: must be max_tokens or",
		"api: gemini":                                    ".api: must be chat, responses or anthropic",
		"models: [a]":                                    ".models: expected fields",
		"models: {a.1: {input_price: 1}}":                ".models.a.1.output_price: is required",
		"models: {a: {input_price: $1}}":                 ".models.a.input_price: expected a number",
		"models: {a: {long_context: {input_price: -1}}}": ".models.a.long_context.input_price: must be 0 or more",
		"models: {a: {input_price: 1, output_price: 1, long_context: {}}}": ".models.a.long_context: needs above_tokens",
		"retry: {}": ".retry: already set on line 3",
	} {
		_, err := load(t, "providers:\n  default:\n    retry: {}\n    "+line+"\n")
		require.ErrorContains(t, err, "config.yaml:4: providers.default")
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "sk-secret")
		assert.Equal(t, fault.Invalid, fault.Of(err).Kind)
	}
	for text, want := range map[string]string{
		"providers:\n  a:\n":                ":2: providers.a.base_url: is required",
		"providers:\n\ta: 1":                "line 2",
		"providers: {}\n---\nproviders: {}": "line 2: a second document",
		"providers: &a\n  <<: *a":           ":2: the file nests too deep",
		"hello":                             ":1: expected fields",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAProviderThatCannotWorkIsRefusedBeforeAnyCall(t *testing.T) {
	for _, c := range []struct{ baseURL, key, file, want string }{
		{"", "", "", "set OPENAI_API_KEY, or OPENAI_BASE_URL"},
		{"localhost:11434", "", "", "OPENAI_BASE_URL must be an http or https URL"},
		{openAIBaseURL, "", "", "has no key: set OPENAI_API_KEY"},
		{"", "a\nb", "", "has a line break"},
		{"", "", "providers: {default: {api_key_env: LINEVAL_UNSET}}", "has no key: set LINEVAL_UNSET"},
		{"", "", "providers: {default: {api_key_env: gsk_secret}}", "set the variable that its api_key_env names"},
	} {
		setEnvironment(t, c.baseURL, c.key)
		config, err := load(t, c.file)
		require.NoError(t, err)
		err = New(config).Check(&pb.ModelEval{Name: "m"})
		assert.ErrorContains(t, err, c.want)
		assert.True(t, fault.Is(err, ReasonNotConfigured))
	}
}

func TestAKeyAloneMeansOpenAI(t *testing.T) {
	setEnvironment(t, "", "sk-key")
	config, err := LoadConfig("")
	require.NoError(t, err)
	provider := New(config).byName[DefaultProvider]
	assert.Equal(t, openAIBaseURL, provider.base.String())
	assert.True(t, provider.dialectOf("gpt-5").completionTokens)
}

func TestOpenAIsKeyDoesNotGoToAnthropic(t *testing.T) {
	setEnvironment(t, "", "sk-key")
	config, err := load(t, "providers: {default: {api: anthropic, base_url: 'https://api.anthropic.com'}}")
	require.NoError(t, err)
	assert.ErrorContains(t, New(config).Check(&pb.ModelEval{Name: "m"}), "has no key: set its api_key_env")
}

func TestDefaultWaits(t *testing.T) {
	for status, want := range map[int][2]time.Duration{500: {28 * time.Second, 39 * time.Second}, 429: {51 * time.Second, 69 * time.Second}} {
		c := call{policy: ProviderConfig{}.withDefaults().Retry}
		var total time.Duration
		for c.attempts = 1; c.attempts < c.policy.MaxAttempts; c.attempts++ {
			total += c.backoff(status)
		}
		assert.True(t, want[0] < total && total < want[1], "%d waits %v", status, total)
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	assert.Equal(t, time.Minute, retryAfter(http.Header{"Retry-After": {now.Add(time.Minute).Format(http.TimeFormat)}}, now))
}
