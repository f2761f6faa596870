package model

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/lineval/lineval/internal/provider/model/wire"
)

const (
	maxErrorBodyBytes = 64 << 10
	// maxStreamBytes is higher than a whole reply's limit, since each token comes in an event of its own.
	maxStreamBytes = 4 * wire.MaxBodyBytes
	// drainTime is how long a body gets to end after its last event, so that its connection is kept.
	drainTime = 100 * time.Millisecond
)

var (
	errBodyTooLarge = errors.New("the reply's body is too large")
	errTimedOut     = errors.New("the attempt timed out")
)

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, retries would go down the same dead connection.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     90 * time.Second,
	}
}

// attempt is one request of a call, and its reply.
type attempt struct {
	*call
	ctx context.Context
	// timer cancels ctx at the deadline, or sooner if the provider goes silent.
	timer    *time.Timer
	deadline time.Time

	response *http.Response
	received int64
	// body is the whole reply. A stream's is assembled from its events.
	body     string
	streamed bool
	deltas   deltaSender
	err      error
}

// send makes one attempt.
func (c *call) send(ctx context.Context) *attempt {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a := &attempt{call: c, ctx: ctx, deadline: time.Now().Add(c.Timeout)}
	a.deltas = deltaSender{send: c.request.OnDelta, secrets: c.secrets, attempt: c.attempts}
	silence := c.IdleTimeout
	if c.dialect.unstreamed {
		silence = c.Timeout // the provider has nothing to send until it is done
	}
	a.timer = time.AfterFunc(min(silence, c.Timeout), func() { cancel(errTimedOut) })
	defer a.timer.Stop()
	if a.err = c.api.send(a); a.err != nil && errors.Is(context.Cause(ctx), errTimedOut) {
		a.err = errTimedOut
	}
	if a.response != nil {
		_ = a.response.Body.Close()
	}
	return a
}

// post sends a request that is made of patches alone.
func (a *attempt) post(body *patches) error {
	request, err := a.newRequest([]byte("{}"), body)
	if err != nil {
		return err
	}
	events, err := a.roundTrip(request)
	if events == nil {
		return err
	}
	return a.assembleEvents(events)
}

func (a *attempt) newRequest(body []byte, extra *patches) (*http.Request, error) {
	body, err := extra.apply(body)
	if err != nil {
		return nil, err
	}
	return http.NewRequestWithContext(a.ctx, http.MethodPost, a.base.String()+a.api.path, bytes.NewReader(body))
}

var startsAsEvents = regexp.MustCompile(`^\s*(data|event|):`)

// roundTrip returns the reply's events if it is a stream, and else reads it into a.body.
// It follows no redirect, so a key goes only where it was configured to.
func (a *attempt) roundTrip(request *http.Request) (events io.Reader, err error) {
	request.URL.RawQuery = a.query
	request.Header = a.header                                         // shared, since a transport only reads it
	if a.response, err = a.transport.RoundTrip(request); err != nil { //nolint:bodyclose // send closes it.
		return nil, err
	}
	switch {
	case a.response.StatusCode >= http.StatusMultipleChoices:
		// The status says enough, even if the body breaks off.
		a.body, _ = a.readAll(maxErrorBodyBytes)
		return nil, nil
	case strings.HasPrefix(a.response.Header.Get("Content-Type"), "text/event-stream"):
		return a, nil
	case a.response.ContentLength > wire.MaxBodyBytes:
		return nil, errBodyTooLarge
	}
	if a.body, err = a.readAll(wire.MaxBodyBytes + 1); len(a.body) > wire.MaxBodyBytes {
		return nil, errBodyTooLarge
	}
	if err == nil && startsAsEvents.MatchString(a.body) {
		return strings.NewReader(a.body), nil // a stream with the wrong Content-Type
	}
	return nil, err
}

func (a *attempt) readAll(most int64) (string, error) {
	var body bytes.Buffer
	body.Grow(int(min(max(a.response.ContentLength, 0), most)) + bytes.MinRead)
	_, err := body.ReadFrom(io.LimitReader(a, most))
	return body.String(), err
}

// Read reads the reply's body. Any bytes, a keep-alive comment too, show that the provider is at work.
func (a *attempt) Read(into []byte) (int, error) {
	a.timer.Reset(min(a.IdleTimeout, time.Until(a.deadline)))
	n, err := a.response.Body.Read(into)
	if a.received += int64(n); a.received > maxStreamBytes {
		return n, errBodyTooLarge
	}
	return n, err
}

func (a *attempt) assembleEvents(events io.Reader) error {
	return a.assemble(func(yield func(string, error) bool) {
		for event, err := range wire.Events(events) {
			if !yield(event.Data, err) {
				return
			}
		}
	})
}

// assemble reads the data of a stream's events into a.body.
func (a *attempt) assemble(events iter.Seq2[string, error]) (err error) {
	a.streamed = true
	assembler := wire.NewAssembler(a.api.format)
	var broken error
	for data, err := range events {
		a.deltas.add(assembler.Add(data))
		if broken = err; err != nil || assembler.Ended() {
			break
		}
	}
	if a.body, err = assembler.Body(); err != nil && broken != nil && !errors.Is(broken, io.EOF) {
		return broken
	}
	a.timer.Reset(drainTime)
	_, _ = io.Copy(io.Discard, a.response.Body)
	return err
}
