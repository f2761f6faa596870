package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
)

const (
	// anthropicVersion still takes a temperature. A provider's headers can name another.
	anthropicVersion = "2023-06-01"
	// anthropicMaxTokens is for a model without max_output_tokens, since the API has no default.
	anthropicMaxTokens = 8192
	cacheMark          = `{"type":"ephemeral"}`
)

func (a *attempt) sendAnthropic() error {
	var body patches
	r := a.request
	body.set("model", r.Model.GetName())
	body.set("stream", !a.dialect.unstreamed)
	body.set(maxTokens, cmp.Or(r.Model.GetMaxOutputTokens(), anthropicMaxTokens))
	if r.namesTool() {
		body.set("tool_choice", map[string]string{"type": "tool", "name": r.ToolChoice})
	} else if r.ToolChoice != "" && len(r.Tools) > 0 {
		body.set("tool_choice.type", strings.Replace(r.ToolChoice, "required", "any", 1))
	}
	body.setShared(chat.Anthropic, r)

	system, messages := splitSystem(chat.Anthropic.Convert(r.Messages))
	if !a.NoCacheBreakpoints && !placesBreakpoints(r) {
		if len(system) > 0 {
			system[len(system)-1] = system[len(system)-1].WithCacheMark(cacheMark)
		}
		markConversation(messages, len(r.Tools) > 0)
	}
	if len(system) > 0 {
		body.setRaw("system", systemBlocks(system))
	}
	body.setRaw("messages", chat.Anthropic.Write(messages))
	return a.post(&body)
}

// splitSystem takes the leading system messages off a list. What is left must start with the user.
func splitSystem(all []chat.Message) (system, messages []chat.Message) {
	count := 0
	for count < len(all) && all[count].Role == chat.System {
		count++
	}
	system, messages = all[:count], all[count:]
	if len(messages) == 0 || messages[0].Role != chat.User {
		messages = chat.Anthropic.Convert(append([]chat.Message{chat.NewText(chat.User, chat.Empty)}, messages...))
	}
	return system, messages
}

func systemBlocks(system []chat.Message) []byte {
	var blocks []string
	for _, m := range system {
		for _, block := range gjson.Get(m.Raw, "content").Array() {
			if block.IsObject() {
				blocks = append(blocks, block.Raw)
			} else {
				blocks = append(blocks, `{"type":"text","text":`+block.Raw+`}`)
			}
		}
	}
	return []byte("[" + strings.Join(blocks, ",") + "]")
}

// placesBreakpoints reports whether the caller has placed any. More might pass the limit of four.
func placesBreakpoints(r Request) bool {
	return r.Model.GetExtraBody().GetFields()["cache_control"] != nil ||
		slices.ContainsFunc(r.Messages, func(m chat.Message) bool { return m.Format == chat.Anthropic && m.CacheMark() != "" })
}

// markConversation puts a breakpoint at the end of this request, for the next one to read, and
// at the end of the last one, which may lie further back than the 20 blocks that are searched.
// A lone question gets none: a write costs more than plain input, and nothing would read it.
func markConversation(messages []chat.Message, hasTools bool) {
	if !hasTools && !slices.ContainsFunc(messages, func(m chat.Message) bool { return m.Role == chat.Assistant }) {
		return
	}
	marked := 0
	for i := len(messages) - 1; i >= 0 && marked < 2; i-- {
		if messages[i].Role == chat.User && (marked == 0 || messages[i+1].Role == chat.Assistant) {
			messages[i] = messages[i].WithCacheMark(cacheMark)
			marked++
		}
	}
}
