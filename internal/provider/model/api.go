package model

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model/wire"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The values of a provider's API.
const (
	APIChat      = "chat"
	APIResponses = "responses"
	APIAnthropic = "anthropic"
)

// api is what differs between the APIs on the way out. Package wire has the way back.
type api struct {
	format chat.Format
	path   string
	// promptFields are those beside "messages" that hold the prompt.
	promptFields []string
	// send makes one attempt, and fills in its reply.
	send func(*attempt) error
}

var apis = map[string]api{
	APIChat:      {chat.OpenAI, "/chat/completions", nil, (*attempt).sendChat},
	APIResponses: {chat.Responses, "/responses", []string{"input"}, (*attempt).sendResponses},
	APIAnthropic: {chat.Anthropic, "/messages", []string{"system"}, (*attempt).sendAnthropic},
}

// check refuses the settings that this API has no place for.
func (a api) check(model *pb.ModelEval) error {
	if model.Seed != nil && a.format != chat.OpenAI {
		return fault.Field("seed", "can't be set: the %s API has no seed", a.format)
	}
	for _, name := range extraNames(model) {
		if slices.Contains(a.promptFields, name) {
			return fault.Field("extra_body."+name, "can't be set here: %s", madeByContext)
		}
	}
	return nil
}

// dialect is the choices that some endpoints of one API need made otherwise.
type dialect struct {
	completionTokens, unstreamed, noEncryptedReasoning bool
}

// dialectOf starts from what is configured or usual, until a refusal teaches better.
// OpenAI's reasoning models refuse max_tokens, and Ollama silently ignores the other field.
func (p *provider) dialectOf(model string) dialect {
	if learned, ok := p.dialects.Load(model); ok {
		return learned.(dialect)
	}
	field, host := p.maxTokensField(model), p.base.Hostname()
	isOpenAI := host == "api.openai.com" || strings.HasSuffix(host, ".openai.azure.com")
	return dialect{completionTokens: field == maxCompletionTokens || field == "" && isOpenAI, unstreamed: p.Unstreamed}
}

// aboutStreaming must not match "upstream".
var aboutStreaming = regexp.MustCompile(`(?i)\bstream(ing|_options)?\b`)

// adapt changes the call's dialect as a refusal asks, and reports whether there was a change to make.
func (c *call) adapt(refusal string) bool {
	was, name := c.dialect, c.request.Model.GetName()
	switch {
	case !was.completionTokens && c.maxTokensField(name) == "" && c.request.Model.GetMaxOutputTokens() > 0 &&
		c.api.format == chat.OpenAI && strings.Contains(refusal, maxCompletionTokens):
		c.dialect.completionTokens = true
	case c.api.format == chat.Responses && wire.Mentions(refusal, "encrypted content is not supported"):
		c.dialect.noEncryptedReasoning = true
	case aboutStreaming.MatchString(refusal):
		c.dialect.unstreamed = true
	}
	return c.dialect != was
}
