package model

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/lineval/lineval/internal/provider/model/plainhttp"
)

const (
	// maxBodyBytes has room for the largest output with every byte escaped as \u00XX.
	maxBodyBytes      = 6*MaxOutputBytes + 1<<20
	maxErrorBodyBytes = 64 << 10
)

var errBodyTooLarge = errors.New("the reply's body is too large")

func newTransport() *plainhttp.Transport {
	return &plainhttp.Transport{Standard: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, retries would go down the same dead connection.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     90 * time.Second,
	}}
}

// exchange is one request and its reply. As go-openai's HTTPDoer, it puts in the
// request's body and keeps the reply's, for what go-openai's types leave out.
type exchange struct {
	provider *provider
	request  []byte

	status   int // 0 until a whole reply has come
	header   http.Header
	body     []byte
	response openai.ChatCompletionResponse
	err      error
	timedOut bool
}

func (p *provider) send(ctx context.Context, request []byte) *exchange {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	e := &exchange{provider: p, request: request}
	config := p.client
	config.HTTPClient = e
	e.response, e.err = openai.NewClientWithConfig(config).CreateChatCompletion(ctx, openai.ChatCompletionRequest{})
	e.timedOut = e.status == 0 && ctx.Err() != nil
	return e
}

// Do follows no redirect, so a key goes only where it was configured to.
func (e *exchange) Do(request *http.Request) (*http.Response, error) {
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(e.request)), nil }
	request.Body, _ = request.GetBody()
	request.ContentLength = int64(len(e.request))
	request.URL.RawQuery = e.provider.query
	maps.Copy(request.Header, e.provider.header)

	response, err := e.provider.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		// The status says enough, even if the body breaks off.
		e.body, _ = io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	} else if e.body, err = readBody(response); err != nil {
		return nil, err
	}
	e.status, e.header = response.StatusCode, response.Header
	kept := *response
	kept.Body = io.NopCloser(bytes.NewReader(e.body))
	return &kept, nil
}

func readBody(response *http.Response) ([]byte, error) {
	if response.ContentLength > maxBodyBytes {
		return nil, errBodyTooLarge
	}
	if response.ContentLength >= 0 {
		body := make([]byte, response.ContentLength)
		_, err := io.ReadFull(response.Body, body)
		return body, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes+1))
	if len(body) > maxBodyBytes {
		return nil, errBodyTooLarge
	}
	return body, err
}
