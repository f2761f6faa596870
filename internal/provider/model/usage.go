package model

import (
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func counter() *tokens.Counter {
	c, _ := tokens.Get(tokens.Default) // the default always exists
	return c
}

// countMessages leaves out reasoning and media, which providers count in their own ways.
func (r Request) countMessages() int {
	perMessage, total := counter().Overhead()
	for text := range r.texts() {
		total += counter().Count(text)
	}
	return total + perMessage*len(r.Messages)
}

func (r Request) countPrompt() int {
	total := r.countMessages()
	for _, tool := range r.Tools {
		total += counter().Count(chat.OpenAI.WriteTool(tool))
	}
	return total
}

// usageOf estimates what the provider left out, or limits would never be reached.
func usageOf(reported *pb.Usage, request Request, reply Reply, settings Settings) *pb.Usage {
	usage := &pb.Usage{InputTokens: reported.GetInputTokens(), OutputTokens: reported.GetOutputTokens(), ModelCalls: 1}
	if usage.InputTokens == 0 {
		usage.InputTokens = int64(request.countPrompt())
	}
	if usage.OutputTokens == 0 {
		output := counter().Count(reply.Text) + counter().Count(reply.Reasoning)
		for _, call := range reply.Calls() {
			output += counter().Count(call.Name) + counter().Count(call.Text)
		}
		usage.OutputTokens = int64(output)
	}
	usage.CachedInputTokens = min(reported.GetCachedInputTokens(), usage.InputTokens)
	usage.CacheWriteTokens = min(reported.GetCacheWriteTokens(), usage.InputTokens-usage.CachedInputTokens)
	usage.CostUsd = settings.Cost(usage)
	return usage
}
