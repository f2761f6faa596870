package model

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/lineval/lineval/internal/api/fault"
)

// failure is why an attempt gave no reply.
type failure struct {
	reason string // only ReasonUnavailable can succeed later
	cause  string // as in Retry
	status int
	what   string // may hold the provider's words, and so its key
	advice string
}

func unavailable(cause, what, advice string) *failure {
	return &failure{reason: ReasonUnavailable, cause: cause, what: what, advice: advice}
}

func tooLarge() *failure {
	return &failure{
		reason: ReasonTooLarge,
		what:   fmt.Sprintf("the reply is larger than the limit of %d MiB for one output", MaxOutputBytes>>20),
		advice: "Set max_output_tokens",
	}
}

func (p *provider) fault(model string, f *failure) error {
	return fault.New(KindOf(f.reason), f.reason, "model %.100q at provider %q (%s): %s. %s",
		model, p.name, p.secrets.hide(p.base.String()), strings.TrimRight(p.secrets.quote(f.what), "."), f.advice)
}

// failure returns nil if the exchange has a choice to read.
func (e *exchange) failure(extra extras) *failure {
	switch {
	case e.status == 0:
		return e.connectionFailure()
	case e.status >= http.StatusMultipleChoices:
		f := e.provider.refusal(e.status, e.body)
		if location := e.header.Get("Location"); location != "" && e.status < http.StatusBadRequest {
			f.what = fmt.Sprintf("HTTP %d, a redirect to %s", e.status, location)
		}
		return f
	}
	choices := e.response.Choices
	if problem := extra.problem(); problem != nil {
		return e.provider.refusal(e.status, problem)
	}
	switch {
	case e.err != nil && !isHarmless(e.err):
		return unavailable("bad_reply", fmt.Sprintf("the reply isn't a chat completion (%v): %s", e.err, e.body[:min(len(e.body), maxErrorBodyBytes)]),
			"Check that the base URL is an OpenAI-compatible API's; it often ends in /v1")
	case len(choices) == 0:
		return unavailable("bad_reply", "the reply has no choices: "+errorMessage(e.body), "Check the provider")
	case choices[0].FinishReason == "error":
		return unavailable("bad_reply", "the provider failed midway through its reply", "Check the provider")
	}
	return nil
}

// isHarmless reports a wrong type in a field that the answer doesn't depend on.
// The decoder carries on past those.
func isHarmless(err error) bool {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	return ok && mismatch.Field != "" && mismatch.Field != "choices" && !strings.HasPrefix(mismatch.Field, "choices.message")
}

func (e *exchange) connectionFailure() *failure {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](e.err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](e.err)
	switch {
	case errors.Is(e.err, errBodyTooLarge):
		return tooLarge()
	case e.timedOut:
		return unavailable("timeout", fmt.Sprintf("no reply within %v", e.provider.Timeout),
			"Check the provider, or raise its timeout in the configuration")
	case badCertificate || notTLS:
		return &failure{reason: ReasonRejected, what: e.err.Error(),
			advice: "Check the base URL and the server's certificate"}
	}
	return unavailable("connection", e.err.Error(), "Check that the server is running and that the base URL is right")
}

// refusal reads an error body. The words come first, since providers disagree on statuses.
func (p *provider) refusal(status int, body []byte) *failure {
	body = body[:min(len(body), maxErrorBodyBytes)]
	what := fmt.Sprintf("HTTP %d: %s", status, cmp.Or(errorMessage(body), http.StatusText(status)))
	details := parseError(body)
	if status < http.StatusMultipleChoices {
		status = statusWithin(details)
	}
	f := &failure{reason: ReasonRejected, cause: strconv.Itoa(status), status: status, what: what}
	words := strings.ToLower(string(body))
	switch {
	case status == http.StatusPaymentRequired || isOutOfQuota(status, details, words):
		f.reason, f.advice = ReasonQuota, "The quota or credit is used up: add to it, then resume"
	case status == http.StatusUnauthorized || status == http.StatusBadRequest && containsAny(words, "api key not valid", "api_key_invalid", "api key expired"):
		f.reason, f.advice = ReasonBadKey, "Check the key in "+p.keySource()+", then resume"
	case status == http.StatusRequestEntityTooLarge || isTooLong(status, words):
		f.reason, f.advice = ReasonContextTooLong, tooLongAdvice
	case status == http.StatusTooManyRequests:
		f.reason = ReasonUnavailable
		f.advice = "Set the provider's max_concurrency, requests_per_minute or tokens_per_minute in the configuration"
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status >= http.StatusInternalServerError:
		f.reason, f.advice = ReasonUnavailable, "Check the provider"
	case status == http.StatusForbidden:
		f.reason, f.advice = ReasonBadKey, "Check that the key in "+p.keySource()+" may use this model"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status < http.StatusBadRequest:
		f.advice = "Check the model's name and the base URL, which often ends in /v1"
	default:
		f.advice = "Check the model's settings in the spec"
	}
	return f
}

const tooLongAdvice = "The prompt is too long for the model: lower context.token_budget or max_output_tokens"

func isTooLong(status int, words string) bool {
	if status == http.StatusTooManyRequests {
		// One request above the limit for a minute's tokens can never pass.
		return strings.Contains(words, "request too large")
	}
	return containsAny(words, "context_length_exceeded", "maximum context length", "exceed the configured limit",
		"maximum model length", "exceed_context_size_error", "exceeds the available context size", "prompt is too long",
		"exceeds the maximum number of tokens", "exceeds the context window", "exceeds the context length",
		"exceed context limit", "input is too long", "contextwindowexceedederror")
}

// isOutOfQuota goes by codes. Gemini says "exceeded your current quota" of a rate limit too.
func isOutOfQuota(status int, details *openai.APIError, words string) bool {
	codes := strings.ToLower(fmt.Sprint(details.Type, " ", details.Code))
	if details.Message == "" {
		codes = words
	}
	return containsAny(codes, "insufficient_quota", "credit_balance", "spend_limit", "usage_limit", "billing_") ||
		status == http.StatusBadRequest && strings.Contains(words, "credit balance is too low")
}

// statusWithin is the status that an error inside a 200 stands for.
func statusWithin(details *openai.APIError) int {
	code := fmt.Sprint(details.Code)
	if status, err := strconv.Atoi(code); err == nil && status >= 400 && status < 600 {
		return status
	}
	switch {
	case code == "invalid_api_key" || details.Type == "authentication_error":
		return http.StatusUnauthorized
	case code == "model_not_found" || details.Type == "invalid_request_error":
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

// parseError finds the error object: wrapped, bare (older vLLM), in an array
// (Gemini) or only a string (Ollama). It returns an empty one if there is none.
func parseError(body []byte) *openai.APIError {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var wrapper struct{ Error json.RawMessage }
	if json.Unmarshal(body, &wrapper) == nil && isSet(wrapper.Error) {
		body = wrapper.Error
	}
	details := &openai.APIError{}
	if json.Unmarshal(body, &details.Message) != nil {
		_ = json.Unmarshal(body, details) // whatever was read is of use
	}
	return details
}

func errorMessage(body []byte) string {
	body = body[:min(len(body), maxErrorBodyBytes)]
	details := parseError(body)
	if code, ok := details.Code.(string); ok && code != "" && details.Message != "" {
		return details.Message + " (" + code + ")"
	}
	return cmp.Or(details.Message, strings.TrimSpace(string(body)))
}

func containsAny(text string, phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
