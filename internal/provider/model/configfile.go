package model

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/provider/model/configpb"
)

// readConfig reads a file, and its providers' keys.
func readConfig(path string) (Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Config{}, invalidConfig("%s: can't read the configuration: %v", path, withoutPath(err))
	}
	file := &configpb.Config{}
	source, err := specfile.DecodeConfig(data, path, file)
	if err != nil {
		return Config{}, invalidConfig("%v", err)
	}
	providers := map[string]ProviderConfig{}
	for _, name := range slices.Sorted(maps.Keys(file.GetProviders())) {
		given := file.GetProviders()[name]
		provider := providerFrom(given)
		err := cmp.Or(checkSigns(given.ProtoReflect()), provider.check(name), provider.readKey(filepath.Dir(path)))
		if err = fault.Under("providers."+name, err); err != nil {
			return Config{}, invalidConfig("%s: %v", source.Place(fault.Of(err).Field), err)
		}
		providers[name] = provider
	}
	for _, name := range slices.Sorted(maps.Keys(file.GetMcpServers())) {
		if at, err := url.Parse(file.GetMcpServers()[name].GetUrl()); err != nil || at.Host == "" || at.Scheme != "http" && at.Scheme != "https" {
			field := "mcp_servers." + name + ".url"
			return Config{}, invalidConfig("%s: %s: must be a URL that starts with http:// or https://", source.Place(field), field)
		}
	}
	return Config{Providers: providers, McpServers: file.GetMcpServers()}, nil
}

func invalidConfig(format string, args ...any) error {
	return fault.New(fault.Invalid, "INVALID_CONFIG", format, args...)
}

// checkSigns refuses a negative number, or a time that isn't above zero, at any depth.
func checkSigns(message protoreflect.Message) (err error) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		err = fault.Under(string(field.Name()), checkSign(value))
		return err == nil
	})
	return err
}

func checkSign(value protoreflect.Value) (err error) {
	negative := false
	switch value := value.Interface().(type) {
	case int64:
		negative = value < 0
	case float64:
		negative = value < 0
	case protoreflect.Map:
		value.Range(func(key protoreflect.MapKey, entry protoreflect.Value) bool {
			err = fault.Under(key.String(), checkSign(entry))
			return err == nil
		})
	case protoreflect.Message:
		if duration, ok := value.Interface().(*durationpb.Duration); ok && duration.AsDuration() <= 0 {
			return errors.New("must be a time above zero, such as 30s or 5m")
		}
		return checkSigns(value)
	}
	if negative {
		return errors.New("must be 0 or more")
	}
	return err
}

func providerFrom(p *configpb.Provider) ProviderConfig {
	retry := p.GetRetry()
	config := ProviderConfig{
		BaseURL: p.GetBaseUrl(), API: p.GetApi(), Headers: p.GetHeaders(), MaxTokensField: p.GetMaxTokensField(),
		KeyEnv: p.GetApiKeyEnv(), KeyFile: p.GetApiKeyFile(), KeyHeader: p.GetApiKeyHeader(),
		Unstreamed: p.Stream != nil && !p.GetStream(), SkipCutCheck: p.GetSkipCutCheck(), KeepThinkTags: p.GetKeepThinkTags(),
		NoCacheBreakpoints: p.CacheBreakpoints != nil && !p.GetCacheBreakpoints(),
		Timeout:            p.GetTimeout().AsDuration(), IdleTimeout: p.GetIdleTimeout().AsDuration(),
		MaxConcurrency: int(p.GetMaxConcurrency()), RequestsPerMinute: p.GetRequestsPerMinute(), TokensPerMinute: int(p.GetTokensPerMinute()),
		Retry: RetryConfig{
			MaxAttempts:    int(retry.GetMaxAttempts()),
			InitialBackoff: retry.GetInitialBackoff().AsDuration(), MaxBackoff: retry.GetMaxBackoff().AsDuration(),
			MaxRetryAfter: retry.GetMaxRetryAfter().AsDuration(), GiveUpAfter: retry.GetGiveUpAfter().AsDuration(),
		},
	}
	if len(p.GetModels()) > 0 {
		config.Models = map[string]Settings{}
	}
	for name, m := range p.GetModels() {
		settings := Settings{
			Window: int(m.GetContextWindow()), MaxTokensField: m.GetMaxTokensField(),
			InputPrice: m.InputPrice, CachedInputPrice: m.CachedInputPrice, CacheWritePrice: m.CacheWritePrice, OutputPrice: m.OutputPrice,
		}
		if long := m.GetLongContext(); long != nil {
			settings.LongContextAbove, settings.LongContext = long.GetAboveTokens(), &Settings{
				InputPrice: long.InputPrice, CachedInputPrice: long.CachedInputPrice, CacheWritePrice: long.CacheWritePrice, OutputPrice: long.OutputPrice,
			}
		}
		config.Models[name] = settings
	}
	return config
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
