// Command mockmodel is the benchmark's OpenAI-compatible server. It prints its
// address, and serves until its standard input closes.
//
// It answers at once, or after a second under /slow. POST /stats returns the
// figures since the last time, and starts the replies from the first again.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

type stats struct{ Calls, RequestBytes, MostAtOnce int }

type server struct {
	replies [][]byte // as JSON strings
	mu      sync.Mutex
	stats   stats
	atOnce  int
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	s := &server{replies: makeReplies()}
	http.HandleFunc("POST /v1/chat/completions", s.answerAfter(0))
	http.HandleFunc("POST /slow/chat/completions", s.answerAfter(time.Second))
	http.HandleFunc("POST /stats", s.report)
	go func() { log.Fatal(http.Serve(listener, nil)) }()
	fmt.Printf("http://%s\n", listener.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func (s *server) answerAfter(delay time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		s.mu.Lock()
		number := s.stats.Calls
		s.atOnce++
		s.stats = stats{number + 1, s.stats.RequestBytes + int(size), max(s.stats.MostAtOnce, s.atOnce)}
		s.mu.Unlock()
		time.Sleep(delay)
		s.mu.Lock()
		s.atOnce--
		s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"chatcmpl-%d","object":"chat.completion","created":1700000000,"model":"instant",`+
			`"choices":[{"index":0,"message":{"role":"assistant","content":%s},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
			number, s.replies[number%len(s.replies)], size/4, replySize/4, size/4+replySize/4)
	}
}

func (s *server) report(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = json.NewEncoder(w).Encode(s.stats)
	s.stats = stats{}
}
