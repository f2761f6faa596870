package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
)

// Compressing and distilling have an offline fallback, so they wait less between
// attempts, and for a while after running out of them they make only a few.
const (
	optionalBackoffDivisor = 8
	attemptsDuringOutage   = 2
	outageMemory           = time.Minute
)

// outage names the optional calls that fail together.
type outage struct{ model, purpose string }

// call is one Complete, over all its attempts.
type call struct {
	*provider
	request Request
	dialect dialect
	policy  RetryConfig

	attempts int
	spent    time.Duration // on attempts and backoff, not in the queue
}

func (p *provider) complete(ctx context.Context, request Request) (Reply, error) {
	c := call{provider: p, request: request, dialect: p.dialectOf(request.Model.GetName()), policy: p.Retry}
	purpose := IdentityOf(ctx).Purpose
	if purpose != "compress" && purpose != "distill" {
		return c.run(ctx)
	}
	c.policy.MaxBackoff /= optionalBackoffDivisor
	key := outage{request.Model.GetName(), purpose}
	since, known := p.down.Load(key)
	recent := known && time.Since(since.(time.Time)) < outageMemory
	if recent {
		c.policy.MaxAttempts = min(c.policy.MaxAttempts, attemptsDuringOutage)
	}
	reply, err := c.run(ctx)
	if err == nil {
		p.down.Delete(key)
	} else if !recent && fault.Is(err, ReasonUnavailable) {
		p.down.Store(key, time.Now())
	}
	return reply, err
}

func (c *call) run(ctx context.Context) (Reply, error) {
	name, adapted := c.request.Model.GetName(), false
	for {
		a, err := c.attempt(ctx)
		if err != nil {
			return Reply{}, err
		}
		answer, f := a.read()
		switch {
		case f == nil:
			// A change of dialect is remembered only once it has helped.
			if adapted {
				c.dialects.Store(name, c.dialect)
			}
			return a.finish(answer)
		case ctx.Err() != nil:
			return Reply{}, ctx.Err()
		case f.reason == ReasonRejected && c.adapt(a.body):
			adapted = true
			continue
		}
		var header http.Header
		if a.response != nil {
			header = a.response.Header
		}
		wait, again := c.nextWait(f, header)
		if !again {
			return Reply{}, c.fault(name, f)
		}
		for _, report := range c.onRetry {
			report(ctx, Retry{Provider: c.name, Model: name, Attempt: c.attempts, Cause: f.cause, Wait: wait})
		}
		if err := sleep(ctx, wait); err != nil {
			return Reply{}, err
		}
		c.spent += wait
	}
}

// attempt holds a slot only while its request is out, never during a backoff.
// It fails if ctx ends first, or if the request can't be written.
func (c *call) attempt(ctx context.Context) (*attempt, error) {
	tokens := 0
	if c.TokensPerMinute > 0 {
		tokens = c.request.countPrompt() + int(c.request.Model.GetMaxOutputTokens())
	}
	if err := c.limits.acquire(ctx, tokens); err != nil {
		return nil, err
	}
	defer c.limits.release()
	start := time.Now()
	c.attempts++
	a := c.send(ctx)
	c.spent += time.Since(start)
	if a.err != nil && fault.Of(a.err).Kind == fault.Invalid {
		return nil, a.err
	}
	return a, nil
}

// nextWait says whether to try again, and when. If it gives up, it adds why to f.
func (c *call) nextWait(f *failure, header http.Header) (wait time.Duration, again bool) {
	told := header.Get("X-Should-Retry")
	if told == "false" || f.reason != ReasonUnavailable && (f.reason != ReasonRejected || told != "true") {
		return 0, false
	}
	asked := retryAfter(header, time.Now())
	switch {
	case asked > c.policy.MaxRetryAfter:
		f.advice = fmt.Sprintf("It asks for a wait of %v, more than retry.max_retry_after: resume after that", asked.Round(time.Second))
	case c.attempts >= c.policy.MaxAttempts || c.spent >= c.policy.GiveUpAfter:
		f.advice = fmt.Sprintf("Gave up after attempt %d, in %v. %s; then resume", c.attempts, c.spent.Round(time.Second/10), f.advice)
	default:
		return max(asked, c.backoff(f.status)), true
	}
	return 0, false
}

// backoff doubles up to its cap, less up to a quarter so that callers drift apart.
func (c *call) backoff(status int) time.Duration {
	longest := c.policy.MaxBackoff
	if status == http.StatusTooManyRequests {
		longest *= 2 // so that the default attempts span the minute that rate limits are counted in
	}
	wait := c.policy.InitialBackoff
	for i := 1; i < c.attempts && wait < longest; i++ {
		wait *= 2
	}
	return time.Duration(float64(min(wait, longest)) * (1 - rand.Float64()/4))
}

// retryAfter returns the wait that a reply asks for, or 0.
func retryAfter(header http.Header, now time.Time) time.Duration {
	const forever = 1e15 // nanoseconds; longer would overflow
	for _, form := range []struct {
		name string
		unit time.Duration
	}{{"Retry-After-Ms", time.Millisecond}, {"Retry-After", time.Second}} {
		if n, err := strconv.ParseFloat(header.Get(form.name), 64); err == nil && n >= 0 {
			return time.Duration(min(n*float64(form.unit), forever))
		}
	}
	date, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	return max(date.Sub(now), 0)
}
