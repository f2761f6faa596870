// Package plainhttp sends unencrypted HTTP/1.1 requests, as local model servers
// take them, on the caller's goroutine.
//
// net/http's own transport keeps two goroutines for each connection. With
// thousands of calls waiting they are a third of the process's memory, and with a
// quick server the handovers between them cost more than the call. Requests are
// still written, and replies parsed, by net/http.
package plainhttp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const maxHeaderBytes = 1 << 20

// Transport is an http.RoundTripper.
type Transport struct {
	// Standard takes what this transport doesn't: TLS, and requests for a proxy.
	// Its Proxy, DialContext and IdleConnTimeout must be set, and hold for both.
	Standard *http.Transport

	mu      sync.Mutex
	idle    map[string][]*conn // by host, the longest idle first
	sweeper *time.Timer        // nil unless there may be idle connections
}

type conn struct {
	net.Conn
	host      string
	limit     io.LimitedReader
	reader    *bufio.Reader
	idleSince time.Time
}

// Most requests fit, and so go in one write. A writer is held only while writing.
var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// RoundTrip never sends a request twice.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if proxy, err := t.Standard.Proxy(request); !supported || request.URL.Scheme != "http" || proxy != nil || err != nil {
		return t.Standard.RoundTrip(request)
	}
	ctx := request.Context()
	c, err := t.connect(request)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	// A server may refuse a request before it has read it all, and its reply says why.
	writeErr := c.write(request)
	response, err := c.read(request)
	if err != nil {
		stop()
		_ = c.Close()
		return nil, cmp.Or(ctx.Err(), writeErr, err)
	}
	reusable := writeErr == nil && !response.Close
	response.Body = &body{Reader: response.Body, release: func(whole bool) {
		if stop() && whole && reusable && c.reader.Buffered() == 0 {
			t.keep(c)
		} else {
			_ = c.Close()
		}
	}}
	return response, nil
}

func (c *conn) write(request *http.Request) error {
	writer := writers.Get().(*bufio.Writer)
	defer writers.Put(writer)
	writer.Reset(struct{ io.Writer }{c.Conn}) // without ReadFrom, which would allocate a buffer of its own
	if err := request.Write(writer); err != nil {
		_ = c.SetReadDeadline(time.Now().Add(time.Second))
		return err
	}
	return writer.Flush()
}

func (c *conn) read(request *http.Request) (*http.Response, error) {
	c.limit.N = maxHeaderBytes
	defer func() { c.limit.N = math.MaxInt64 }()
	for {
		response, err := http.ReadResponse(c.reader, request)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errors.New("the server closed the connection without a reply")
		}
		if err != nil || response.StatusCode >= http.StatusOK { // 1xx comes before the reply
			return response, err
		}
	}
}

// body gives up its connection when it is closed.
type body struct {
	io.Reader
	release func(whole bool)
	whole   bool
}

func (b *body) Read(into []byte) (int, error) {
	n, err := b.Reader.Read(into)
	b.whole = err == io.EOF
	return n, err
}

func (b *body) Close() error {
	if b.release != nil {
		b.release(b.whole)
		b.Reader, b.release = http.NoBody, nil
	}
	return nil
}

func (t *Transport) connect(request *http.Request) (*conn, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	url := request.URL
	for c := t.take(url.Host); c != nil; c = t.take(url.Host) {
		if isQuiet(c.Conn) {
			return c, nil
		}
		_ = c.Close()
	}
	dialed, err := t.Standard.DialContext(request.Context(), "tcp", net.JoinHostPort(url.Hostname(), cmp.Or(url.Port(), "80")))
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: dialed, host: url.Host, limit: io.LimitedReader{R: dialed}}
	c.reader = bufio.NewReader(&c.limit)
	return c, nil
}

func (t *Transport) take(host string) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := len(t.idle[host]) - 1
	if last < 0 {
		return nil
	}
	c := t.idle[host][last]
	t.idle[host] = slices.Delete(t.idle[host], last, last+1)
	return c
}

func (t *Transport) keep(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.idle == nil {
		t.idle = map[string][]*conn{}
	}
	c.idleSince = time.Now()
	t.idle[c.host] = append(t.idle[c.host], c)
	if t.sweeper == nil {
		t.sweeper = time.AfterFunc(t.Standard.IdleConnTimeout, func() { t.closeIdle(t.Standard.IdleConnTimeout) })
	}
}

// CloseIdleConnections leaves those in use open.
func (t *Transport) CloseIdleConnections() {
	t.closeIdle(0)
	t.Standard.CloseIdleConnections()
}

func (t *Transport) closeIdle(atLeast time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for host, conns := range t.idle {
		t.idle[host] = slices.DeleteFunc(conns, func(c *conn) bool {
			old := time.Since(c.idleSince) >= atLeast
			if old {
				_ = c.Close()
			}
			return old
		})
		if len(t.idle[host]) == 0 {
			delete(t.idle, host)
		}
	}
	switch {
	case t.sweeper == nil:
	case len(t.idle) > 0:
		t.sweeper.Reset(t.Standard.IdleConnTimeout)
	default:
		t.sweeper.Stop()
		t.sweeper = nil
	}
}
