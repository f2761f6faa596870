package wire

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// ErrorIn returns the JSON of the error that a reply or an event holds despite its good
// status, or "".
func ErrorIn(body string) string {
	// Inside a JSON string the quote would be escaped, so most bodies need no parsing.
	if !strings.Contains(body, `error"`) || !valid(body) {
		return ""
	}
	for _, path := range []string{"error", "response.error", "choices.0.error"} {
		if found := gjson.Get(body, path).Raw; !slices.Contains([]string{"", "null", "false", `""`, "{}"}, found) {
			return found
		}
	}
	if gjson.Get(body, "type").Str == "error" || gjson.Get(body, "object").Str == "error" {
		return body
	}
	return ""
}

// Error is what an error's body says. Code may be a number, as text.
type Error struct{ Type, Code, Message string }

// ReadError finds the error object: wrapped, bare (older vLLM), in an array (Gemini) or only
// a string (Ollama). It returns the zero Error if there is none.
func ReadError(body string) Error {
	if !valid(body) {
		return Error{}
	}
	found := gjson.Parse(body)
	if found.IsArray() {
		found = found.Get("0")
	}
	if inner := ErrorIn(found.Raw); inner != "" {
		found = gjson.Parse(inner)
	}
	if found.Type == gjson.String {
		return Error{Message: found.Str}
	}
	return Error{Type: found.Get("type").Str, Code: found.Get("code").String(), Message: found.Get("message").String()}
}

var overflowPhrases = []string{
	"context_length_exceeded", "maximum context length", "exceed the configured limit", "exceeds the context window", // OpenAI
	"prompt is too long", "exceed context limit", // Anthropic
	"exceed_context_size_error", "exceeds the available context size", // llama.cpp
	"maximum model length",                 // vLLM
	"exceeds the maximum number of tokens", // Gemini
	"maximum prompt length is",             // xAI
	"greater than the context length",      // LM Studio
	"reduce the length of the messages",    // Groq
	"exceeds the context length", "input is too long", "contextwindowexceedederror",
}

// IsOverflow reports whether an error says that the prompt is too long. For an error inside a
// reply or a stream, status is 200. A reply that fills the window has the Stop OutOfWindow.
func IsOverflow(status int, body string) bool {
	if status == http.StatusTooManyRequests {
		// One request above the limit for a minute's tokens can never pass.
		return Mentions(body, "request too large")
	}
	return status == http.StatusRequestEntityTooLarge || Mentions(body, overflowPhrases...)
}

// IsVoidedSignature reports whether an error refuses signed or encrypted reasoning. The same
// request without its reasoning may pass.
func IsVoidedSignature(body string) bool {
	return Mentions(body, "bound to a different conversation", "invalid `signature` in `thinking` block",
		"invalid `data` in `redacted_thinking` block", "invalid_encrypted_content")
}

// Mentions reports whether a text has any of the lower-case phrases, in any case.
func Mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
