package agent

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/engine/access"
	"github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const maxWarnings = 10

// admitted leaves out all that the real key could otherwise do to an account, such as to its files.
var admitted = regexp.MustCompile(`^(POST (/v1)?/(chat/completions|responses|messages|messages/count_tokens|embeddings)|GET (/v1)?/models(/\w[\w.:-]*)?)$`)

// gate stands on both sides of an agent's proxy. It admits only the agent, and
// lets its calls out only within the run's limits.
type gate struct {
	spec     *pb.RunSpec
	limits   *pb.Limits
	key      string
	upstream http.RoundTripper
	// stop ends the agent.
	stop context.CancelCauseFunc
	// replied has a value when there is something new to store.
	replied chan struct{}

	mu sync.Mutex
	// calls counts those that were answered, and those in flight.
	calls int32
	used  *pb.Usage
	// longestID names the conversation with the most steps.
	longestID    string
	longestSteps int32
	// refusal is set if the provider didn't answer the last call.
	refusal  error
	warnings []string
}

type limitReached struct {
	reason pb.StopReason
	detail string
}

func (l limitReached) Error() string { return l.detail }

func (g *gate) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys := []string{strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Header.Get("X-Api-Key")}
		switch {
		case !slices.ContainsFunc(keys, access.Token(g.key).Is):
			proxy.Refuse(w, r, http.StatusUnauthorized, "this proxy takes only the key that its agent was given, in OPENAI_API_KEY and ANTHROPIC_API_KEY")
		case !admitted.MatchString(r.Method + " " + r.URL.Path):
			proxy.Refuse(w, r, http.StatusForbidden, "an agent under test may only call models, count tokens, get embeddings and list models")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// RoundTrip sends a request of the proxy's to the provider.
func (g *gate) RoundTrip(r *http.Request) (*http.Response, error) {
	if !proxy.Fits(r) {
		return g.upstream.RoundTrip(r)
	}
	if err := g.beginCall(); err != nil {
		g.stop(err)
		return nil, err
	}
	response, err := g.upstream.RoundTrip(r)
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case err == nil && response.StatusCode == http.StatusOK:
		g.refusal = nil
		return response, nil
	case err == nil:
		g.refusal = refusalOf(response.StatusCode)
	case r.Context().Err() == nil:
		g.refusal = fault.New(fault.Unavailable, model.ReasonUnavailable, "its last model call got no reply: %w", err)
	}
	g.calls--
	return response, err
}

func refusalOf(status int) error {
	reason := model.ReasonRejected
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		reason = model.ReasonBadKey
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		reason = model.ReasonUnavailable
	}
	return fault.New(model.KindOf(reason), reason, "the provider answered its last model call with %d %s", status, http.StatusText(status))
}

// beginCall tests the limits only when the agent asks for more, so that it can act on its last reply.
func (g *gate) beginCall() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if reason, detail := loop.LimitReached(&record.Head{Limits: g.limits, Run: &pb.Run{StepCount: g.calls, Usage: g.used}}); detail != "" {
		return limitReached{reason, detail}
	}
	g.calls++
	return nil
}

func (g *gate) spend(used *pb.Usage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.used = usage.Add(g.used, used); g.limits.GetMaxCostUsd() > 0 && used.GetModelCalls() > 0 && used.CostUsd == nil {
		g.stop(fault.New(fault.Precondition, "SPEC_NOT_RUNNABLE", "it called a model that has no price, so max_cost_usd would not hold; give its price in the config file"))
	}
}

func (g *gate) noteReply(run *pb.Run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if run.GetStepCount() >= g.longestSteps {
		g.longestID, g.longestSteps = run.GetId(), run.GetStepCount()
	}
	select {
	case g.replied <- struct{}{}:
	default:
	}
}

// noteUnfitted stops a run whose strategy or limits a request would escape, since its score would mislead.
func (g *gate) noteUnfitted(cause error) error {
	strategy := g.spec.GetContext()
	if strategy.GetSimple() == nil || g.spec.GetEval().GetAgent().GetModel() != "" ||
		strategy.GetTokenBudget() > 0 || g.limits.GetMaxTokens() > 0 || g.limits.GetMaxCostUsd() > 0 {
		err := fault.New(fault.Precondition, "REQUEST_NOT_FITTED", "a request can't be held to the run's context, model and limits: %w", cause)
		g.stop(err)
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if warning := fmt.Sprint("a model call is missing from the steps and the usage: ", cause); len(g.warnings) < maxWarnings && !slices.Contains(g.warnings, warning) {
		g.warnings = append(g.warnings, warning)
	}
	return nil
}

func (g *gate) longest() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.longestID
}

func (g *gate) usage() *pb.Usage {
	g.mu.Lock()
	defer g.mu.Unlock()
	used := &pb.Usage{}
	proto.Merge(used, g.used)
	return used
}
