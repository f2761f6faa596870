//go:build unix

package plainhttp

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type tester struct {
	*Transport
	dials atomic.Int32
}

func newTester(t *testing.T) *tester {
	tr := &tester{}
	tr.Transport = &Transport{Standard: &http.Transport{
		Proxy: http.ProxyURL(nil), IdleConnTimeout: time.Minute,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			tr.dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	t.Cleanup(tr.CloseIdleConnections)
	return tr
}

func (tr *tester) post(ctx context.Context, url, text string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(text))
	if err != nil {
		return "", err
	}
	response, err := tr.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return string(reply), err
}

func (tr *tester) idleConns() (all []*conn) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, conns := range tr.idle {
		all = append(all, conns...)
	}
	return all
}

func serve(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server
}

func echo(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusProcessing)
	_, _ = w.Write(text)
}

func TestAConnectionIsReusedUntilTheServerClosesIt(t *testing.T) {
	tr, server := newTester(t), serve(t, echo)
	for _, text := range []string{"short", strings.Repeat("chunked ", 300_000), "", "short"} {
		reply, err := tr.post(t.Context(), server.URL, text)
		require.NoError(t, err)
		require.True(t, text == reply)
	}
	assert.EqualValues(t, 1, tr.dials.Load())

	server.CloseClientConnections()
	require.Eventually(t, func() bool { return !isQuiet(tr.idleConns()[0].Conn) }, time.Minute, time.Millisecond)
	reply, err := tr.post(t.Context(), server.URL, "again")
	require.NoError(t, err)
	assert.Equal(t, "again", reply)
}

func TestOddRepliesLeaveNoConnectionToReuse(t *testing.T) {
	for raw, want := range map[string]string{
		"HTTP/1.0 200 OK\r\n\r\nto the end":                                   "to the end",
		"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok": "ok",
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok and more":             "ok",
		"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok":                      "unexpected EOF",
		"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", maxHeaderBytes):        "without a reply",
		"":            "without a reply",
		"SSH-2.0\r\n": "malformed",
	} {
		tr, server := newTester(t), serve(t, func(w http.ResponseWriter, _ *http.Request) {
			c, _, _ := http.NewResponseController(w).Hijack()
			defer c.Close()
			_, _ = io.WriteString(c, raw)
		})
		reply, err := tr.post(t.Context(), server.URL, "")
		if err != nil {
			reply = err.Error()
		}
		assert.Contains(t, reply, want)
		assert.Empty(t, tr.idleConns(), want)
	}
}

func TestARefusalOfAnUnreadRequestIsRead(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "too large", http.StatusRequestEntityTooLarge)
	})
	reply, err := newTester(t).post(t.Context(), server.URL, strings.Repeat("x", 32<<20))
	require.NoError(t, err)
	assert.Equal(t, "too large\n", reply)
}

func TestCancellingEndsAReplyThatStalls(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	tr := newTester(t)
	response, err := tr.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, server.URL, http.NoBody))
	require.NoError(t, err)
	lines := bufio.NewReader(response.Body)
	_, err = lines.ReadString('\n')
	require.NoError(t, err)
	cancel()
	_, err = lines.ReadString('\n')
	assert.Error(t, err)
	assert.NoError(t, response.Body.Close())
	assert.Empty(t, tr.idleConns())
}

func TestIdleConnectionsExpire(t *testing.T) {
	tr := newTester(t)
	tr.Standard.IdleConnTimeout = time.Millisecond
	_, err := tr.post(t.Context(), serve(t, echo).URL, "x")
	require.NoError(t, err)
	assert.Eventually(t, func() bool { return len(tr.idleConns()) == 0 }, time.Minute, time.Millisecond)
}

func TestTLSAndProxiesGoToTheStandardTransport(t *testing.T) {
	secure := httptest.NewTLSServer(http.HandlerFunc(echo))
	defer secure.Close()
	tr := newTester(t)
	tr.Standard.TLSClientConfig = secure.Client().Transport.(*http.Transport).TLSClientConfig
	reply, err := tr.post(t.Context(), secure.URL, "secure")
	require.NoError(t, err)
	assert.Equal(t, "secure", reply)

	proxy, err := url.Parse(serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "proxied") }).URL)
	require.NoError(t, err)
	tr.Standard.Proxy = http.ProxyURL(proxy)
	reply, err = tr.post(t.Context(), serve(t, echo).URL, "direct")
	require.NoError(t, err)
	assert.Equal(t, "proxied", reply)
}
