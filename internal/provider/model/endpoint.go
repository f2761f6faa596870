package model

import (
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Endpoint lets another program's requests reach a provider, without its key.
type Endpoint struct {
	// URL is the base URL, without credentials.
	URL string
	// Transport puts the provider's credentials in place of a request's own, and
	// keeps to its limits. It makes one attempt.
	Transport http.RoundTripper
	// Cost returns the price of a call, or nil if the model has none.
	Cost func(model string, used *pb.Usage) *float64
}

// Endpoint implements Client.
func (p *Providers) Endpoint(name string) (Endpoint, error) {
	model := &pb.ModelEval{Name: "any", Provider: name}
	if err := p.Check(model); err != nil {
		return Endpoint{}, err
	}
	provider := p.providerOf(model)
	cost := func(model string, used *pb.Usage) *float64 { return provider.settings(model).Cost(used) }
	return Endpoint{URL: provider.base.String(), Transport: forwarder{provider}, Cost: cost}, nil
}

type forwarder struct{ *provider }

func (f forwarder) RoundTrip(given *http.Request) (*http.Response, error) {
	request := given.Clone(given.Context())
	// Without Accept-Encoding the transport unpacks the reply, so a key in it can be found.
	for _, name := range []string{"Authorization", "X-Api-Key", "Api-Key", "Accept-Encoding"} {
		request.Header.Del(name)
	}
	own := f.header.Clone()
	for _, name := range []string{"User-Agent", "Content-Type", "Accept", "Anthropic-Version"} {
		if request.Header.Get(name) != "" {
			own.Del(name)
		}
	}
	maps.Copy(request.Header, own)
	request.URL.RawQuery = strings.Trim(f.query+"&"+request.URL.RawQuery, "&")

	const bytesPerToken = 4
	if err := f.limits.acquire(request.Context(), int(max(request.ContentLength, 0)/bytesPerToken)); err != nil {
		return nil, err
	}
	response, err := f.transport.RoundTrip(request)
	if err != nil {
		f.limits.release()
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		response.Body = releasingBody{response.Body, sync.OnceFunc(f.limits.release)}
		return response, nil
	}
	defer f.limits.release()
	defer response.Body.Close()
	// A refusal may quote the key, and a redirect repeat the query that holds it.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	refusal, text := *response, string(body)
	for _, secret := range f.secrets {
		if len(secret) >= realKey {
			text = hideParts(text, secret)
		}
	}
	refusal.Header.Del("Content-Length")
	refusal.Header.Del("Location")
	refusal.Body, refusal.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
	return &refusal, nil
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
