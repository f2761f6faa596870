// Package modeltest is a fake model provider for tests. It speaks OpenAI Chat, OpenAI
// Responses and Anthropic Messages, streamed or not, and answers from a script.
//
// It checks the codecs of package chat, so it must share no code with them.
package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/wirecheck"
)

// Key is the API key in Server.Config.
const Key = "sk-modeltest-5f3a9c1e7b2d4086"

type object = map[string]any

// format is one provider's way of reading a request and writing a reply.
type format interface {
	// read fills in the request's messages, tools, results and blocks.
	read(r *Request)
	// check applies the format's own rules.
	check(s *Server, r *Request) error
	overflow(tokens, window int) apiError
	errorBody(e apiError) object
	errorEvent(e apiError) event
	// reply returns the whole reply, and the same as a stream.
	reply(s *Server, r *Request, response Response, usage Usage) (object, []event)
}

// Server answers until its test ends.
type Server struct {
	// URL is a base URL as for OPENAI_BASE_URL, and Root one as for ANTHROPIC_BASE_URL.
	URL, Root string

	script func(Request) Response
	strict bool
	rules  Rules

	mu       sync.Mutex
	requests []Request
	refusals []string
	billed   []Usage
	cache    map[digest]bool
	links    wirecheck.ReasoningLinks
	reasoned map[string]string // the reasoning of each Chat reply, by its first call's id
}

// New starts a server on loopback that takes any request, and reports only the usage that
// the script gives. Calls to script can be concurrent.
func New(t testing.TB, script func(Request) Response) *Server {
	return start(t, &Server{script: script})
}

// NewStrict starts a server that refuses what real providers refuse, and bills by prefix
// cache. A refused request never reaches script.
func NewStrict(t testing.TB, rules Rules, script func(Request) Response) *Server {
	return start(t, &Server{script: script, strict: true, rules: rules})
}

func start(t testing.TB, s *Server) *Server {
	s.cache, s.links, s.reasoned = map[digest]bool{}, wirecheck.ReasoningLinks{}, map[string]string{}
	routes := http.NewServeMux()
	routes.Handle("POST /v1/chat/completions", s.handler(wirecheck.OpenAI, chatFormat{}))
	routes.Handle("POST /v1/responses", s.handler(wirecheck.Responses, responsesFormat{}))
	routes.Handle("POST /v1/messages", s.handler(wirecheck.Anthropic, anthropicFormat{}))
	routes.HandleFunc("POST /v1/messages/count_tokens", s.countTokens)
	ctx, cancel := context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(routes)
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	t.Cleanup(func() {
		cancel()
		server.Close()
	})
	s.URL, s.Root = server.URL+"/v1", server.URL
	return s
}

// Requests returns those that reached the script, in order.
func (s *Server) Requests() []Request { return snapshot(s, &s.requests) }

// Refusals returns the error message of each refused request, in order.
func (s *Server) Refusals() []string { return snapshot(s, &s.refusals) }

// Billed returns the usage of each reply, in order.
func (s *Server) Billed() []Usage { return snapshot(s, &s.billed) }

func snapshot[T any](s *Server, list *[]T) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(*list)
}

// Config makes the server the default provider, with backoffs of about a millisecond.
func (s *Server) Config() model.Config {
	return model.Config{Providers: map[string]model.ProviderConfig{model.DefaultProvider: {
		BaseURL: s.URL,
		Key:     Key,
		Retry:   model.RetryConfig{InitialBackoff: time.Millisecond, MaxBackoff: time.Millisecond},
	}}}
}

func (s *Server) handler(name string, f format) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := readRequest(r, name, f)
		if refusal := s.admit(f, request, err); refusal != nil {
			if refusal.inStream && request.Stream {
				writeStream(w, r, []event{f.errorEvent(*refusal)}, Response{})
			} else {
				writeJSON(w, refusal.status, f.errorBody(*refusal))
			}
			return
		}
		response := s.script(*request)
		wait(r.Context(), response.Delay)
		if response.Hang {
			<-r.Context().Done()
		}
		if response.Reset || r.Context().Err() != nil {
			panic(http.ErrAbortHandler)
		}
		s.respond(w, r, f, request, response)
	}
}

// admit records a request, as accepted or as refused.
func (s *Server) admit(f format, r *Request, unreadable error) *apiError {
	s.mu.Lock()
	defer s.mu.Unlock()
	refusal := badRequest(unreadable)
	if refusal == nil && s.strict {
		refusal = s.refuse(f, r)
	}
	if refusal != nil {
		s.refusals = append(s.refusals, refusal.message)
		return refusal
	}
	r.Index = len(s.requests)
	s.requests = append(s.requests, *r)
	return nil
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request, f format, request *Request, response Response) {
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), response.Header)
	status := cmp.Or(response.Status, http.StatusOK)
	switch {
	case response.RawBody != "":
		w.WriteHeader(status)
		_, _ = io.WriteString(w, response.RawBody)
		return
	case status >= http.StatusMultipleChoices:
		writeJSON(w, status, f.errorBody(apiError{status: status, message: cmp.Or(response.Text, http.StatusText(status))}))
		return
	}
	response.Calls = slices.Clone(response.Calls)
	for i := range response.Calls {
		call := &response.Calls[i]
		call.ID, call.Arguments = cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", request.Index, i)), cmp.Or(call.Arguments, "{}")
	}
	s.mu.Lock()
	body, events := f.reply(s, request, response, s.bill(request, response))
	s.mu.Unlock()
	if !request.Stream || response.Unstreamed {
		writeJSON(w, status, body)
		return
	}
	if response.StreamError != "" {
		events = append(events[:len(events)/2], f.errorEvent(apiError{status: http.StatusInternalServerError, message: response.StreamError}))
	}
	writeStream(w, r, events, response)
}

func (s *Server) countTokens(w http.ResponseWriter, r *http.Request) {
	f := anthropicFormat{}
	if request, err := readRequest(r, wirecheck.Anthropic, f); err != nil {
		writeJSON(w, http.StatusBadRequest, f.errorBody(*badRequest(err)))
	} else {
		writeJSON(w, http.StatusOK, object{"input_tokens": s.measure(request).tokens()})
	}
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
