package model

import (
	"fmt"
	"math/bits"
	"strings"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	// smallestWindow is the count below which reported usage says nothing of a cut.
	smallestWindow = 256
	// Another tokenizer needs at least this share of our tokens for the same text.
	minTokenRatio = 0.75
	// warningRatio is low enough for a warning, with no other sign of a cut.
	warningRatio       = 0.6
	usualBytesPerToken = 4
)

// checkForCut looks for a prompt that the provider shortened without a word, as
// Ollama does. A low count alone may come from a cache or a gateway's estimate,
// so it is a failure only if the count also sits where a window would put it.
func checkForCut(reported *pb.Usage, request Request, window int) (warning string, cut *failure) {
	read := int(reported.GetInputTokens())
	// Some gateways report cached tokens beside the prompt's, and not among them.
	readOrCached := float64(reported.GetInputTokens() + reported.GetCachedInputTokens())
	if read < smallestWindow {
		return "", nil
	}
	// Counting costs more than the rest of a call, so two cheaper estimates come first.
	usual := float64(contentBytes(request)) / usualBytesPerToken
	if readOrCached >= minTokenRatio*usual && !isNearPowerOfTwo(read) && (window == 0 || read < window/4) ||
		readOrCached >= (minTokenRatio+0.1)*samplePrompt(request) {
		return "", nil
	}
	sent := request.countMessages()
	if readOrCached >= minTokenRatio*float64(sent) {
		return "", nil
	}
	what := fmt.Sprintf("the provider read %d tokens of a prompt of about %d", read, sent)
	switch {
	case window > 0 && sent > window && read <= window && read >= window/4,
		isNearPowerOfTwo(read) && (window == 0 || sent > window/2) && !isRoughEstimate(read, request):
		return "", &failure{reason: ReasonContextTooLong,
			what: what + ", so it cut the rest", advice: tooLongAdvice + ", or raise the server's context length"}
	case readOrCached < warningRatio*float64(sent) && !isRoughEstimate(read, request):
		return what + ": it may have cut the prompt to fit its context window", nil
	}
	return "", nil
}

// samplePrompt estimates a prompt's tokens from a few slices, to spare most calls a full count.
func samplePrompt(request Request) float64 {
	const slices, sliceBytes = 6, 96
	size := contentBytes(request)
	stride := max(size/slices, sliceBytes)
	counted, sampled, at := 0, 0, stride/2
	for text := range request.texts() {
		for ; at < len(text); at += stride {
			slice := text[at:min(at+sliceBytes, len(text))]
			counted, sampled = counted+counter().Count(slice), sampled+len(slice)
		}
		at -= len(text)
	}
	return float64(size) * float64(counted) / float64(max(sampled, 1))
}

// isNearPowerOfTwo reports a count within a few special tokens of a power of two.
func isNearPowerOfTwo(count int) bool {
	const slack = 2
	return count+slack-1<<(bits.Len(uint(count+slack))-1) <= 2*slack
}

// isRoughEstimate reports a count that looks made from words, or from bytes over four.
func isRoughEstimate(count int, request Request) bool {
	words := 0
	for text := range request.texts() {
		for range strings.FieldsSeq(text) {
			words++
		}
	}
	near := func(estimate int) bool {
		return max(count-estimate, estimate-count) <= estimate/20+4*len(request.Messages)
	}
	return near(words) || near(contentBytes(request)/usualBytesPerToken)
}

func contentBytes(request Request) (size int) {
	for text := range request.texts() {
		size += len(text)
	}
	return size
}
