// Package modeltest is a fake OpenAI-compatible server for tests.
package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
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
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Key is the API key in Server.Config.
const Key = "sk-modeltest-5f3a9c1e7b2d4086"

// Request is what the server received.
type Request struct {
	Model    string
	Messages []*pb.ChatMessage
	Body     map[string]any
	Header   http.Header
	// Index counts requests from 0, retries included.
	Index int
	// Context ends when the caller hangs up or the test ends.
	Context context.Context
}

// Response is what the server does with a request.
type Response struct {
	Text, Reasoning string
	// Status defaults to 200. With an error status, Text is the error's message.
	Status int
	Header http.Header
	// RawBody, if set, is the whole body.
	RawBody string
	// If both are zero, the reply has no usage and the client estimates it.
	InputTokens, OutputTokens int
	// Reset breaks the connection, and Hang never answers.
	Reset, Hang bool
	Delay       time.Duration
}

// HoldAt answers as answer does, but holds the request of one index until it is
// given up or released.
func HoldAt(index int, answer func(Request) Response) (reply func(Request) Response, held, release chan struct{}) {
	held, release = make(chan struct{}), make(chan struct{})
	return func(req Request) Response {
		if req.Index == index {
			close(held)
			select {
			case <-release:
			case <-req.Context.Done():
			}
		}
		return answer(req)
	}, held, release
}

// Server answers chat completions until its test ends.
type Server struct {
	// URL is a base URL, as for OPENAI_BASE_URL.
	URL string

	reply    func(Request) Response
	mu       sync.Mutex
	requests []Request
}

// New starts a server on loopback. Calls to reply can be concurrent.
func New(t testing.TB, reply func(Request) Response) *Server {
	s := &Server{reply: reply}
	ctx, cancel := context.WithCancel(context.Background())
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", s.serve)
	server := httptest.NewUnstartedServer(routes)
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	t.Cleanup(func() {
		cancel()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Requests returns those received so far, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Config makes the server the default provider, with backoffs of about a millisecond.
func (s *Server) Config() model.Config {
	return model.Config{Providers: map[string]model.ProviderConfig{model.DefaultProvider: {
		BaseURL: s.URL,
		Key:     Key,
		Retry:   model.RetryConfig{InitialBackoff: time.Millisecond, MaxBackoff: time.Millisecond},
	}}}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	request.Index = len(s.requests)
	s.requests = append(s.requests, request)
	s.mu.Unlock()

	response := s.reply(request)
	if response.Delay > 0 {
		select {
		case <-time.After(response.Delay):
		case <-r.Context().Done():
		}
	}
	if response.Hang {
		<-r.Context().Done()
	}
	if response.Reset || r.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(cmp.Or(response.Status, http.StatusOK))
	if response.RawBody != "" {
		_, _ = io.WriteString(w, response.RawBody)
		return
	}
	_ = json.NewEncoder(w).Encode(response.body(request.Model))
}

func readRequest(r *http.Request) (Request, error) {
	request := Request{Header: r.Header, Context: r.Context()}
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return request, err
	}
	if err := json.Unmarshal(data, &request.Body); err != nil {
		return request, err
	}
	request.Model, _ = request.Body["model"].(string)
	messages, _ := request.Body["messages"].([]any)
	for _, message := range messages {
		fields, _ := message.(map[string]any)
		role, _ := fields["role"].(string)
		content, _ := fields["content"].(string)
		request.Messages = append(request.Messages, &pb.ChatMessage{Role: role, Content: content})
	}
	return request, nil
}

func (r Response) body(model string) map[string]any {
	type object = map[string]any
	if r.Status >= http.StatusBadRequest {
		return object{"error": object{"message": cmp.Or(r.Text, http.StatusText(r.Status))}}
	}
	message := object{"role": "assistant", "content": r.Text}
	if r.Reasoning != "" {
		message["reasoning_content"] = r.Reasoning
	}
	body := object{"object": "chat.completion", "model": model, "choices": []object{{"message": message, "finish_reason": "stop"}}}
	if r.InputTokens != 0 || r.OutputTokens != 0 {
		body["usage"] = object{"prompt_tokens": r.InputTokens, "completion_tokens": r.OutputTokens}
	}
	return body
}
