package modeltest

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/lineval/lineval/internal/testkit/wirecheck"
)

// Rules set up a strict server. The zero value has those that all providers of a format share.
type Rules struct {
	// Window is the most input tokens that a request may have. Zero: no limit.
	Window int
	// TokenRatio is how many tokens the server counts for each of o200k_base. Default: 1.
	TokenRatio float64
	// MinCachedTokens is the shortest prefix that is cached. Default: 1,024.
	MinCachedTokens int
	// AnySignature takes every thinking block, as Claude models do that don't check.
	AnySignature bool

	// Mistral refuses a user message after a tool's, and a final assistant message.
	Mistral bool
	// DeepSeek wants each call's reasoning_content back.
	DeepSeek bool
	// Gemini signs the first call of each reply, and wants the signature back.
	Gemini bool
}

// apiError is an error, before a format gives it its shape.
type apiError struct {
	status        int
	code, message string
	// inStream says that a streamed request gets it as an event, after a 200.
	inStream bool
}

func badRequest(err error) *apiError {
	if err == nil {
		return nil
	}
	return &apiError{status: http.StatusBadRequest, message: err.Error()}
}

// refuse returns nil for a request that a real provider would take.
func (s *Server) refuse(f format, r *Request) *apiError {
	r.prompt = s.measure(r)
	if err := cmp.Or(checkSettings(r), f.check(s, r)); err != nil {
		return badRequest(err)
	}
	if tokens := r.prompt.tokens(); s.rules.Window > 0 && tokens > s.rules.Window {
		return new(f.overflow(tokens, s.rules.Window))
	}
	return nil
}

func checkSettings(r *Request) error {
	if r.Model == "" {
		return errors.New("model: field required")
	}
	seen := map[string]bool{}
	for _, name := range r.Tools {
		if err := wirecheck.CheckFunctionName(name); err != nil {
			return err
		}
		if seen[name] {
			return errors.New("tools: tool names must be unique")
		}
		seen[name] = true
	}
	// Codex sends its tool_choice whatever the tools, so Responses allows that.
	if r.Body["tool_choice"] != nil && len(objects(r.Body["tools"])) == 0 && r.Format != wirecheck.Responses {
		return errors.New("tool_choice is only allowed when tools are specified")
	}
	return nil
}
