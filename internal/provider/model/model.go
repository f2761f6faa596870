// Package model calls chat models through OpenAI's Chat and Responses APIs and Anthropic's
// Messages, with the retries, limits and accounting that every caller shares.
package model

import (
	"context"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Client is every configured provider.
type Client interface {
	// Complete makes one call, and retries what can succeed.
	// An error is ctx's own, or a fault that says what to do and holds no key.
	// Beside an error, Reply has a Usage only if the call was paid for all the same.
	Complete(ctx context.Context, request Request) (Reply, error)
	// Check refuses, with no call, settings that can't work: no name, an unknown
	// provider, a value out of range. Its field paths are relative to model.
	Check(model *pb.ModelEval) error
	// Describe returns what the configuration says of a model.
	Describe(model *pb.ModelEval) Info
	// Endpoint is for a program that makes its own requests. It refuses as Check does.
	Endpoint(provider string) (Endpoint, error)
}

// ReasonContextTooLong is the reason of the fault for a prompt that a provider
// refused, or silently cut, as too long.
const ReasonContextTooLong = "CONTEXT_TOO_LONG"

// ReasonSignatureVoided is the reason of the fault for signed or encrypted reasoning that a
// provider refused, most often because what came before it was edited. The same request
// without its reasoning (chat.Message.WithoutReasoning) may pass.
const ReasonSignatureVoided = "SIGNATURE_VOIDED"

// The reasons of other faults.
const (
	ReasonNotConfigured = "PROVIDER_NOT_CONFIGURED"
	ReasonBadKey        = "PROVIDER_UNAUTHENTICATED"
	ReasonQuota         = "PROVIDER_QUOTA_EXHAUSTED"
	ReasonRejected      = "PROVIDER_REJECTED"
	ReasonUnavailable   = "PROVIDER_UNAVAILABLE"
	ReasonTooLarge      = "OUTPUT_TOO_LARGE"
)

// KindOf returns the kind of a call's fault that has this reason.
func KindOf(reason string) fault.Kind {
	switch reason {
	case ReasonUnavailable:
		return fault.Unavailable
	case ReasonQuota, ReasonTooLarge:
		return fault.Exhausted
	}
	return fault.Precondition
}

// EmptyReply is the NoAnswer of a model that ended its turn and said nothing.
const EmptyReply = "the model's reply was empty"

// Reply is a model's answer, in valid UTF-8.
type Reply struct {
	Text      string
	Reasoning string
	// Messages are the reply in the provider's format, to be sent back as they are: one message,
	// or in Responses one for each item. They may be none beside a NoAnswer.
	Messages []chat.Message
	// NoAnswer says why, if the model refused, or gave neither text nor a call of the request's tools.
	NoAnswer string
	// Usage is never nil, and counts one call.
	Usage *pb.Usage
	// Warnings are such as a reply that was cut short.
	Warnings []string
	// Model and FinishReason are as the provider gave them, and may be empty.
	Model, FinishReason string
}

// Calls returns the reply's tool calls, in order. Each has an ID, and its arguments in Text.
func (r Reply) Calls() []chat.Part { return chat.PartsOf(chat.ToolCall, r.Messages...) }

// Info is what is configured for a model.
type Info struct {
	// Window is its context window in tokens, or 0 if that is unknown.
	Window int
	// Priced says whether its calls have a cost.
	Priced bool
	// Format is the one that its provider speaks.
	Format chat.Format
}

// Identity says which call this is, for traces and replay.
type Identity struct {
	Run string
	// Labels are the run's. A suite's labels name the same sample every time,
	// while run ids differ.
	Labels map[string]string
	Step   int32
	// Purpose is "eval", "feedback", "judge", "compress", "distill" or "score".
	Purpose string
}

type identityKey struct{}

// WithIdentity names the calls made with the context that it returns.
func WithIdentity(ctx context.Context, id Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, id)
}

// IdentityOf returns what WithIdentity set, or the zero Identity.
func IdentityOf(ctx context.Context) Identity {
	id, _ := ctx.Value(identityKey{}).(Identity)
	return id
}
