package wire

import (
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Reply is a whole reply, in valid UTF-8. Of several choices, it is the first.
type Reply struct {
	// Messages are the reply as the next request must repeat it: one message, or in
	// Responses one for each item. They lack only what the provider would then refuse.
	Messages                 []chat.Message
	Text, Reasoning, Refusal string
	// Model and FinishReason are as the provider gave them.
	Model, FinishReason string
	Stop                Stop
}

// Stop is why a reply ended, in the same terms for every format.
type Stop uint8

// The ways in which a reply ends.
const (
	// Finished includes a reply that waits for the results of its calls.
	Finished Stop = iota
	OutOfTokens
	OutOfWindow
	Filtered
	Failed
)

var stops = map[string]Stop{
	"length": OutOfTokens, "max_tokens": OutOfTokens, "max_output_tokens": OutOfTokens,
	"model_context_window_exceeded": OutOfWindow, "content_filter": Filtered, "refusal": Filtered,
	"error": Failed, "failed": Failed, "cancelled": Failed,
}

// Read reads the body of a reply that holds no error (see ErrorIn).
func Read(format chat.Format, body string) (reply Reply, err error) {
	body = strings.ToValidUTF8(body, "\ufffd")
	if !valid(body) {
		return reply, errors.New("it isn't JSON")
	}
	read := readChat
	switch format {
	case chat.Responses:
		read = readResponses
	case chat.Anthropic:
		read = readAnthropic
	}
	root := gjson.Parse(body)
	messages, err := read(root, &reply)
	if err != nil {
		return reply, err
	}
	reply.Model, reply.Stop = root.Get("model").Str, stops[reply.FinishReason]
	reply.Messages, err = format.ReadEach(messages)
	return reply, err
}

// Usage returns the tokens that a reply's body reports, which are zero if it has none. In
// every format, InputTokens includes what was read from the cache or written to it. A
// gateway that counts those apart shows in their sum being the larger.
func Usage(format chat.Format, body string) *pb.Usage {
	reported := gjson.Get(body, "usage")
	count := func(path string) int64 { return max(reported.Get(path).Int(), 0) }
	input, output := "input_tokens", "output_tokens"
	if format == chat.OpenAI {
		input, output = "prompt_tokens", "completion_tokens"
	}
	usage := &pb.Usage{InputTokens: count(input), OutputTokens: count(output), ModelCalls: 1}
	if format == chat.Anthropic {
		usage.CachedInputTokens, usage.CacheWriteTokens = count("cache_read_input_tokens"), count("cache_creation_input_tokens")
		usage.InputTokens += usage.CachedInputTokens + usage.CacheWriteTokens
		return usage
	}
	// The second name of each is DeepSeek's, and that of gateways to Anthropic.
	usage.CachedInputTokens = max(count(input+"_details.cached_tokens"), count("prompt_cache_hit_tokens"))
	usage.CacheWriteTokens = max(count(input+"_details.cache_write_tokens"), count("cache_creation_input_tokens"))
	if usage.InputTokens > 0 {
		// Gemini and xAI count reasoning in the total only.
		usage.OutputTokens = max(usage.OutputTokens, count("total_tokens")-usage.InputTokens)
	}
	return usage
}
