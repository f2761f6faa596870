package model

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// pipes is a listener in memory, so that synctest's clock can run while connections wait.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func TestTimeouts(t *testing.T) {
	for name, c := range map[string]struct {
		config ProviderConfig
		// The provider sends a comment after each gap, and its reply after the last.
		gap      time.Duration
		gaps     int
		says     string
		requests int32
		takes    time.Duration
	}{
		"a long call that shows life": {ProviderConfig{}, 4 * time.Minute, 10, "", 1, 40 * time.Minute},
		"silence":                     {ProviderConfig{}, 6 * time.Minute, 1, "sent nothing for 5m0s", 3, 15 * time.Minute},
		"life without end":            {ProviderConfig{}, time.Minute, 999, "no reply within 1h0m0s", 1, time.Hour},
		"a timeout bounds a stream":   {ProviderConfig{Timeout: 10 * time.Minute}, time.Minute, 11, "no reply within 10m0s", 2, 20 * time.Minute},
		"a timeout allows silence":    {ProviderConfig{Timeout: 10 * time.Minute}, 9 * time.Minute, 1, "", 1, 9 * time.Minute},
		"a long call, unstreamed":     {ProviderConfig{Unstreamed: true}, 20 * time.Minute, 1, "", 1, 20 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			var requests atomic.Int32
			listener := make(pipes)
			server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				for range c.gaps {
					if sleep(r.Context(), c.gap) != nil {
						return
					}
					_, _ = io.WriteString(w, ": working\n\n")
					_ = http.NewResponseController(w).Flush()
				}
				_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"ok"}}]}`+"\n\ndata: [DONE]\n\n")
			})}
			go func() { _ = server.Serve(listener) }()
			defer server.Close()
			c.config.BaseURL = "http://localhost"
			providers := New(Config{Providers: map[string]ProviderConfig{DefaultProvider: c.config}})
			defer providers.Close()
			providers.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
				ours, theirs := net.Pipe()
				listener <- theirs
				return ours, nil
			}

			start := time.Now()
			_, err := providers.Complete(t.Context(), TextRequest(&pb.ModelEval{Name: "m"}, []*pb.ChatMessage{{Role: "user", Content: "hi"}}))
			if c.says == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, c.says, name)
				assert.NotErrorIs(t, err, context.DeadlineExceeded, "only the caller's own deadline may look like one")
			}
			assert.Equal(t, c.requests, requests.Load(), name)
			assert.Equal(t, c.takes, time.Since(start).Truncate(time.Second), name)
		})
	}
}
