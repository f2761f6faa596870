package model

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// limits are one provider's, shared by all its callers. Each is nil if unset.
type limits struct {
	slots            chan struct{}
	requests, tokens *rate.Limiter
}

func newLimits(config ProviderConfig) (l limits) {
	if config.MaxConcurrency > 0 {
		l.slots = make(chan struct{}, config.MaxConcurrency)
	}
	if config.RequestsPerMinute > 0 {
		l.requests = rate.NewLimiter(rate.Limit(config.RequestsPerMinute/60), 1)
	}
	if config.TokensPerMinute > 0 {
		l.tokens = rate.NewLimiter(rate.Limit(config.TokensPerMinute)/60, config.TokensPerMinute)
	}
	return l
}

// acquire waits for an attempt's turn. The slot comes first, so that attempts
// can't use up their rate in its queue and then start all at once.
func (l limits) acquire(ctx context.Context, tokens int) error {
	if l.slots != nil {
		select {
		case l.slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := take(ctx, l.tokens, tokens)
	if err == nil {
		err = take(ctx, l.requests, 1)
	}
	if err != nil {
		l.release()
	}
	return err
}

func (l limits) release() {
	if l.slots != nil {
		<-l.slots
	}
}

// take is Limiter.WaitN, except that it fails only with ctx's own error.
func take(ctx context.Context, limiter *rate.Limiter, n int) error {
	if limiter == nil {
		return nil
	}
	reservation := limiter.ReserveN(time.Now(), min(n, limiter.Burst()))
	err := sleep(ctx, reservation.Delay())
	if err != nil {
		reservation.Cancel()
	}
	return err
}

func sleep(ctx context.Context, wait time.Duration) error {
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
