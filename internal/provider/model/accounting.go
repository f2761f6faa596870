package model

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func counter() *tokens.Counter {
	c, _ := tokens.Get(tokens.Default) // the default always exists
	return c
}

func countPrompt(messages []*pb.ChatMessage) int {
	perMessage, total := counter().Overhead()
	for _, message := range messages {
		total += counter().Count(message.GetContent()) + perMessage
	}
	return total
}

// usageOf estimates what the provider left out, or limits would never be reached.
func usageOf(reported openai.Usage, messages []*pb.ChatMessage, reply Reply, settings Settings) *pb.Usage {
	input, output := reported.PromptTokens, reported.CompletionTokens
	if input > 0 {
		// Gemini and xAI count reasoning in the total only.
		output = max(output, reported.TotalTokens-input)
	} else {
		input = countPrompt(messages)
	}
	if output <= 0 {
		output = counter().Count(reply.Text) + counter().Count(reply.Reasoning)
	}
	cached := min(cachedTokens(reported), input)
	usage := &pb.Usage{InputTokens: int64(input), OutputTokens: int64(output), CachedInputTokens: int64(cached), ModelCalls: 1}
	usage.CostUsd = settings.Cost(usage)
	return usage
}

func cachedTokens(reported openai.Usage) int {
	if reported.PromptTokensDetails == nil {
		return 0
	}
	return max(reported.PromptTokensDetails.CachedTokens, 0)
}

const (
	// smallestWindow is the count below which reported usage says nothing of a cut.
	smallestWindow = 256
	// Another tokenizer needs at least this share of our tokens for the same text.
	leastShare = 0.75
	// doubtfulShare is low enough for a warning, with no other sign of a cut.
	doubtfulShare      = 0.6
	usualBytesPerToken = 4
)

// checkForCut looks for a prompt that the provider shortened without a word, as
// Ollama does. A low count alone may come from a cache or a gateway's estimate,
// so it is a failure only if the count also sits where a window would put it.
func checkForCut(reported openai.Usage, messages []*pb.ChatMessage, window int) (warning string, cut *failure) {
	read := reported.PromptTokens
	// Some gateways report cached tokens beside the prompt's, and not among them.
	most := float64(read + cachedTokens(reported))
	if read < smallestWindow {
		return "", nil
	}
	// Counting costs more than the rest of a call, so two cheaper estimates come first.
	usual := float64(contentBytes(messages)) / usualBytesPerToken
	if most >= leastShare*usual && !isAtWindow(read) && (window == 0 || read < window/4) ||
		most >= (leastShare+0.1)*samplePrompt(messages) {
		return "", nil
	}
	sent := countPrompt(messages)
	if most >= leastShare*float64(sent) {
		return "", nil
	}
	what := fmt.Sprintf("the provider read %d tokens of a prompt of about %d", read, sent)
	switch {
	case window > 0 && sent > window && read <= window && read >= window/4,
		isAtWindow(read) && (window == 0 || sent > window/2) && !isRoughEstimate(read, messages):
		return "", &failure{reason: ReasonContextTooLong,
			what: what + ", so it cut the rest", advice: tooLongAdvice + ", or raise the server's context length"}
	case most < doubtfulShare*float64(sent) && !isRoughEstimate(read, messages):
		return what + ": it may have cut the prompt to fit its context window", nil
	}
	return "", nil
}

// samplePrompt estimates a prompt's tokens from a few slices, to spare most calls a full count.
func samplePrompt(messages []*pb.ChatMessage) float64 {
	const slices, sliceBytes = 6, 96
	size := contentBytes(messages)
	stride := max(size/slices, sliceBytes)
	counted, sampled, at := 0, 0, stride/2
	for _, message := range messages {
		text := message.GetContent()
		for ; at < len(text); at += stride {
			slice := text[at:min(at+sliceBytes, len(text))]
			counted, sampled = counted+counter().Count(slice), sampled+len(slice)
		}
		at -= len(text)
	}
	return float64(size) * float64(counted) / float64(max(sampled, 1))
}

// isAtWindow reports a count within a few special tokens of a power of two.
func isAtWindow(count int) bool {
	const slack = 2
	return count+slack-1<<(bits.Len(uint(count+slack))-1) <= 2*slack
}

// isRoughEstimate reports a count that looks made from words, or from bytes over four.
func isRoughEstimate(count int, messages []*pb.ChatMessage) bool {
	words := 0
	for _, message := range messages {
		for range strings.FieldsSeq(message.GetContent()) {
			words++
		}
	}
	near := func(estimate int) bool { return max(count-estimate, estimate-count) <= estimate/20+4*len(messages) }
	return near(words) || near(contentBytes(messages)/usualBytesPerToken)
}
