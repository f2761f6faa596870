package model

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/provider/model/wire"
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
		what:   fmt.Sprintf("the reply is larger than the limit of %d MiB for one output", limit.MaxOutputBytes>>20),
		advice: "Set max_output_tokens",
	}
}

func (p *provider) fault(model string, f *failure) error {
	return fault.New(KindOf(f.reason), f.reason, "model %.100q at provider %q (%s): %s. %s",
		model, p.name, p.secrets.hide(p.base.String()), strings.TrimRight(p.secrets.quote(f.what), "."), f.advice)
}

// read returns the attempt's reply, or why it has none.
func (a *attempt) read() (wire.Reply, *failure) {
	if a.err != nil {
		return wire.Reply{}, a.connectionFailure()
	}
	if status := a.response.StatusCode; status >= http.StatusMultipleChoices {
		f := a.refusal(status, a.body)
		if location := a.response.Header.Get("Location"); location != "" && status < http.StatusBadRequest {
			f.what = fmt.Sprintf("HTTP %d, a redirect to %s", status, location)
		}
		return wire.Reply{}, f
	}
	if problem := wire.ErrorIn(a.body); problem != "" {
		return wire.Reply{}, a.refusal(a.response.StatusCode, problem)
	}
	reply, err := wire.Read(a.api.format, a.secrets.hide(a.body))
	switch {
	case err != nil:
		return reply, unavailable("bad_reply", fmt.Sprintf("the reply isn't one of the %s API (%v): %s", a.API, err, errorMessage(a.body)),
			"Check the provider's api and its base URL, which often ends in /v1")
	case reply.Stop == wire.Failed:
		return reply, unavailable("bad_reply", "the provider failed midway through its reply", "Check the provider")
	}
	return reply, nil
}

func (a *attempt) connectionFailure() *failure {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](a.err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](a.err)
	switch timedOut := errors.Is(a.err, errTimedOut); {
	case errors.Is(a.err, errBodyTooLarge):
		return tooLarge()
	case errors.Is(a.err, wire.ErrUnfinished):
		return unavailable("bad_reply", a.err.Error(), "Check the provider, or set its stream to false in the configuration")
	case timedOut && time.Now().Before(a.deadline):
		return unavailable("timeout", fmt.Sprintf("the provider sent nothing for %v", a.IdleTimeout),
			"Check the provider, or raise its idle_timeout in the configuration")
	case timedOut:
		return unavailable("timeout", fmt.Sprintf("no reply within %v", a.Timeout),
			"Check the provider, or raise its timeout in the configuration")
	case badCertificate || notTLS:
		return &failure{reason: ReasonRejected, what: a.err.Error(),
			advice: "Check the base URL and the server's certificate"}
	}
	return unavailable("connection", a.err.Error(), "Check that the server is running and that the base URL is right")
}

// refusal reads an error body. The words come first, since providers disagree on statuses.
func (p *provider) refusal(status int, body string) *failure {
	body = body[:min(len(body), maxErrorBodyBytes)]
	what := fmt.Sprintf("HTTP %d: %s", status, cmp.Or(errorMessage(body), http.StatusText(status)))
	details := wire.ReadError(body)
	if status < http.StatusMultipleChoices {
		status = statusWithin(details)
	}
	f := &failure{reason: ReasonRejected, cause: strconv.Itoa(status), status: status, what: what}
	switch {
	case status == http.StatusPaymentRequired || isOutOfQuota(status, details, body):
		f.reason, f.advice = ReasonQuota, "The quota or credit is used up: add to it, then resume"
	case status == http.StatusUnauthorized || status == http.StatusBadRequest && wire.Mentions(body, "api key not valid", "api_key_invalid", "api key expired"):
		f.reason, f.advice = ReasonBadKey, "Check the key in "+p.keySource()+", then resume"
	case wire.IsOverflow(status, body):
		f.reason, f.advice = ReasonContextTooLong, tooLongAdvice
	case wire.IsVoidedSignature(body):
		f.reason, f.advice = ReasonSignatureVoided, "The reasoning in the history no longer holds: send the history without it"
	case status == http.StatusTooManyRequests:
		f.reason = ReasonUnavailable
		f.advice = "Set the provider's max_concurrency, requests_per_minute or tokens_per_minute in the configuration"
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status >= http.StatusInternalServerError:
		f.reason, f.advice = ReasonUnavailable, "Check the provider"
	case status == http.StatusForbidden:
		f.reason, f.advice = ReasonBadKey, "Check that the key in "+p.keySource()+" may use this model"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status < http.StatusBadRequest:
		f.advice = "Check the model's name and the base URL, which often ends in /v1"
	case p.API == APIChat && wire.Mentions(body, "v1/responses", "responses api"):
		f.advice = "Set the provider's api to responses in the configuration"
	default:
		f.advice = "Check the model's settings in the spec"
	}
	return f
}

const tooLongAdvice = "The prompt is too long for the model: lower context.token_budget or max_output_tokens"

// isOutOfQuota goes by codes. Gemini says "exceeded your current quota" of a rate limit too.
func isOutOfQuota(status int, details wire.Error, body string) bool {
	codes := details.Type + " " + details.Code
	if details.Message == "" {
		codes = body
	}
	return wire.Mentions(codes, "insufficient_quota", "credit_balance", "spend_limit", "usage_limit", "billing_") ||
		status == http.StatusBadRequest && wire.Mentions(body, "credit balance is too low")
}

// statusWithin is the status that an error inside a 200 stands for.
func statusWithin(details wire.Error) int {
	if status, err := strconv.Atoi(details.Code); err == nil && status >= 400 && status < 600 {
		return status
	}
	switch {
	case details.Code == "invalid_api_key" || details.Type == "authentication_error":
		return http.StatusUnauthorized
	case details.Code == "rate_limit_exceeded" || details.Type == "rate_limit_error":
		return http.StatusTooManyRequests
	case details.Code == "model_not_found" || strings.HasPrefix(details.Code, "invalid_") || details.Type == "invalid_request_error":
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

func errorMessage(body string) string {
	body = body[:min(len(body), maxErrorBodyBytes)]
	details := wire.ReadError(body)
	if _, err := strconv.Atoi(details.Code); err != nil && details.Code != "" && details.Message != "" {
		return details.Message + " (" + details.Code + ")"
	}
	return cmp.Or(details.Message, strings.TrimSpace(body))
}
