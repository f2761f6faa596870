// Package model calls chat models behind OpenAI-compatible endpoints, with the
// retries, limits and accounting that every caller shares.
package model

import (
	"context"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Client is every configured provider.
type Client interface {
	// Complete sends exactly these messages, with model's settings; its system
	// and prompt templates are the caller's to fill. It retries what can succeed.
	// An error is ctx's own, or a fault that says what to do and holds no key.
	// Beside an error, Reply has a Usage only if the call was paid for all the same.
	Complete(ctx context.Context, model *pb.ModelEval, messages []*pb.ChatMessage) (Reply, error)
	// Check refuses, with no call, settings that can't work: no name, an unknown
	// provider, a value out of range. Its field paths are relative to model.
	Check(model *pb.ModelEval) error
	// Describe returns what the configuration says of a model.
	Describe(model *pb.ModelEval) Info
}

// ReasonContextTooLong is the reason of the fault for a prompt that a provider
// refused, or silently cut, as too long.
const ReasonContextTooLong = "CONTEXT_TOO_LONG"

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

// MaxOutputBytes is the most that a reply's text, or its reasoning, may hold.
const MaxOutputBytes = 16 << 20

// EmptyReply is the NoAnswer of a model that ended its turn and said nothing.
const EmptyReply = "the model's reply was empty"

// Reply is a model's answer, in valid UTF-8.
type Reply struct {
	Text      string
	Reasoning string
	// NoAnswer says why, if the model refused or gave no content.
	NoAnswer string
	// Usage is never nil, and counts one call.
	Usage *pb.Usage
	// Warnings are such as a reply that was cut short.
	Warnings []string
	// Model and FinishReason are as the provider gave them, and may be empty.
	Model, FinishReason string
}

// Info is what is configured for a model.
type Info struct {
	// Window is its context window in tokens, or 0 if that is unknown.
	Window int
	// Priced says whether its calls have a cost.
	Priced bool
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
