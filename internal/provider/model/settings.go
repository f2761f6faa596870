package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// cacheWriteFactor is what OpenAI and Anthropic charge for a write to their default caches,
// as a multiple of the input price. Models that write for free report no writes.
const cacheWriteFactor = 1.25

// Settings are one model's. Those named "*" serve every model without its own.
type Settings struct {
	Window         int
	MaxTokensField string
	// Prices are in US dollars for a million tokens. Cached input defaults to the
	// input price, and a cache write to 1.25 times that.
	InputPrice, CachedInputPrice, CacheWritePrice, OutputPrice *float64
	// LongContext, if set, has the prices of a call with more than LongContextAbove input tokens.
	LongContext      *Settings
	LongContextAbove int64
}

// Settings returns what is configured for a model, or the zero Settings.
func (c Config) Settings(model *pb.ModelEval) Settings {
	return c.Providers[cmp.Or(model.GetProvider(), DefaultProvider)].settings(model.GetName())
}

// Cost prices a call that a client made itself. The model is looked for by its name in
// each provider, the default one first, and else is that one's "*".
func (c Config) Cost(model string, usage *pb.Usage) *float64 {
	for _, provider := range append([]string{DefaultProvider}, slices.Sorted(maps.Keys(c.Providers))...) {
		if settings, named := c.Providers[provider].Models[model]; named {
			return settings.Cost(usage)
		}
	}
	return c.Providers[DefaultProvider].settings(model).Cost(usage)
}

func (p ProviderConfig) settings(model string) Settings {
	if settings, ok := p.Models[model]; ok {
		return settings
	}
	return p.Models["*"]
}

func (s Settings) priced() bool { return s.InputPrice != nil && s.OutputPrice != nil }

// Cost returns the price of one call in US dollars, or nil if the model has no prices.
func (s Settings) Cost(usage *pb.Usage) *float64 {
	if s.LongContext != nil && usage.GetInputTokens() > s.LongContextAbove {
		s = *s.LongContext
	}
	if !s.priced() {
		return nil
	}
	// The outer conversion stops a fused multiply-add, so every machine gives the same cost.
	price := func(tokens int64, each *float64) float64 { return float64(float64(tokens) * *each) }
	read, written := usage.GetCachedInputTokens(), usage.GetCacheWriteTokens()
	return new((price(usage.GetInputTokens()-read-written, s.InputPrice) +
		price(read, cmp.Or(s.CachedInputPrice, s.InputPrice)) +
		price(written, cmp.Or(s.CacheWritePrice, new(cacheWriteFactor**s.InputPrice))) +
		price(usage.GetOutputTokens(), s.OutputPrice)) / 1e6)
}

func (s Settings) check() error {
	switch {
	case s.InputPrice == nil && (cmp.Or(s.OutputPrice, s.CachedInputPrice, s.CacheWritePrice) != nil || s.LongContext != nil):
		return fault.Field("input_price", "is required beside another price")
	case s.OutputPrice == nil && s.InputPrice != nil:
		return fault.Field("output_price", "is required beside another price")
	case s.LongContext != nil && (s.LongContextAbove == 0 || !s.LongContext.priced()):
		return fault.Field("long_context", "needs above_tokens, input_price and output_price")
	}
	return checkMaxTokensField(s.MaxTokensField)
}

func checkMaxTokensField(name string) error {
	if name != "" && name != maxTokens && name != maxCompletionTokens {
		return fault.Field("max_tokens_field", "must be %s or %s", maxTokens, maxCompletionTokens)
	}
	return nil
}
